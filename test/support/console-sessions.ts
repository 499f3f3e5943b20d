import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import type { SshHost } from '#embedded/sshd';
import type { TestFleet } from './fleet.ts';
import { agentTable, script, toolText, update } from './scripted-agent.ts';

export const MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script>';

/** A host whose hub has the scripted agent, and two projects. */
export async function agentHost(fleet: TestFleet, name: string) {
  const host = await fleet.attachHost(name);
  const table = agentTable('scripted', host.home, ['models', 'images']);
  await appendFile(join(host.home, '.config/evener/hub.toml'), table);
  for (const project of ['billing', 'website'])
    await mkdir(join(host.home, 'src', project), { recursive: true });
  return host;
}

export async function startAgent(
  fleet: TestFleet,
  host: SshHost,
  name: string,
  ...steps: object[]
) {
  const cwd = join(host.home, 'src/billing');
  const text = steps.length > 0 ? script(...steps) : undefined;
  const body = { host: host.name, harness: 'scripted', cwd, name, text };
  return (await fleet.api.post('/v1/sessions', body)).ref as string;
}

/** A step at which the agent waits until the test opens it. */
export function gate({ home }: SshHost, name: string) {
  const file = join(home, `gate-${name}`);
  return { step: { waitFor: file }, open: () => writeFile(file, '') };
}

export function toolCall(kind: string, title: string, output: string, status = 'completed') {
  return update('tool_call', { toolCallId: title, kind, title, status, content: toolText(output) });
}

export function transcriptOf(page: Page) {
  return page.getByRole('region', { name: 'Transcript' });
}

export async function send(page: Page, text: string) {
  await page.getByRole('textbox', { name: 'Message' }).fill(text);
  await page.keyboard.press('Enter');
}

/** The text of each row that is drawn, by its number. */
export function drawnRows(page: Page): Promise<[number, string][]> {
  return transcriptOf(page)
    .locator('[data-item-index]')
    .evaluateAll((rows: any[]) =>
      rows.map((row) => [Number(row.dataset.itemIndex), row.textContent]),
    );
}

async function leaveTheEnd(page: Page) {
  await transcriptOf(page).hover();
  await page.mouse.wheel(0, -100);
  await page.getByRole('button', { name: 'Jump to latest' }).waitFor();
}

/** Reads every row, or at least the last `count`, by scrolling up from the end. */
export async function readUpward(page: Page, count = Infinity) {
  await leaveTheEnd(page);
  const rows = new Map<number, string>();
  const scrollUp = (list: any) =>
    new Promise<boolean>((resolve) => {
      const { requestAnimationFrame: nextFrame } = list.ownerDocument.defaultView;
      const wasAtStart = list.scrollTop === 0 && list.textContent.includes('Start of the session');
      list.scrollBy(0, -list.clientHeight);
      nextFrame(() => nextFrame(() => resolve(wasAtStart)));
    });
  for (let isDone = false; !isDone && rows.size < count;) {
    for (const [index, text] of await drawnRows(page)) rows.set(index, text);
    isDone = await transcriptOf(page).evaluate(scrollUp);
  }
  for (const [index, text] of await drawnRows(page)) rows.set(index, text);
  return [...rows].sort(([a], [b]) => a - b).map(([, text]) => text);
}
