// Starting, driving, finding and sharing sessions in the console.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Rest } from '#test/support/clients';
import { expectPresentable, useBrowser } from '#test/support/console';
import {
  agentHost,
  gate,
  MARKUP,
  send,
  startAgent,
  toolCall,
  transcriptOf,
} from '#test/support/console-sessions';
import { sessionPid, useFleet } from '#test/support/fleet';
import { script, update } from '#test/support/scripted-agent';

const fleet = useFleet();
const browser = useBrowser();
let host: SshHost;
beforeAll(async () => void (host = await agentHost(fleet, 'build')));

const EDIT = {
  type: 'diff',
  path: 'src/invoice.ts',
  oldText: 'export function total(lines) {\n  return sum(lines.map(round));\n}\n',
  newText: 'export function total(lines) {\n  return round(sum(lines));\n}\n',
};
const REPLY = `\n\n## Fixed the rounding

Each line was rounded **before** the sum, so \`total\` drifted.

| Invoice | Before | After |
| --- | --- | --- |
| 1042 | 19.98 | 19.99 |

- [x] Round once
- [ ] Reissue [the old invoices](https://example.com/invoices)
`;

const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });

async function attachPicture(page: Page) {
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 216, height: 160 } });
  await page
    .locator('input[type=file]')
    .setInputFiles({ name: 'shot.png', mimeType: 'image/png', buffer });
  await button(page, 'Remove shot.png').waitFor();
}

function expectPicture(page: Page) {
  const width = () => page.getByAltText('shot.png').evaluate((image: any) => image.naturalWidth);
  return expect.poll(width).toBe(216);
}

test('starts a session, shows its work, and answers its requests for approval', async () => {
  const page = await browser.open(fleet.api, '/sessions');
  await page.getByText('No sessions yet').waitFor();
  await button(page, 'New session').first().click();
  await page.getByLabel('Harness').selectOption('scripted');
  await page.getByRole('combobox', { name: 'Directory' }).fill('~/src/');
  await page.getByRole('option', { name: /website$/ }).waitFor();
  await page.keyboard.press('ArrowDown');
  await expectPresentable(page, 'session-start');
  await page.keyboard.press('Enter');
  await page.keyboard.press('Escape');
  await page.getByLabel('Name').fill('Fix the invoice totals');
  await page.getByLabel('First message').fill('hello');
  await button(page, 'Start session').click();
  await transcriptOf(page).getByText('You said hello').waitFor();
  const { sessions } = await fleet.api.get('/v1/sessions');
  expect(sessions).toMatchObject([{ cwd: join(host.home, 'src/billing') }]);

  await send(
    page,
    script(
      update('agent_thought_chunk', { content: { type: 'text', text: 'The sum looks suspect.' } }),
      toolCall('read', 'src/invoice.ts', 'the whole file'),
      toolCall(
        'execute',
        'npm test',
        '\x1b[31mFAIL\x1b[0m invoice.test.ts\n  expected 19.99\n',
        'failed',
      ),
      { ask: { kind: 'edit', title: 'Edit src/invoice.ts', content: [EDIT] } },
      update('tool_call_update', { toolCallId: 'asked', status: 'completed' }),
      { say: REPLY },
      { ask: { toolCallId: 'push', kind: 'execute', title: 'git push --force' } },
    ),
  );
  const request = page.getByRole('region', { name: 'Request for approval' });
  await request.getByText('+  return round(sum(lines));').waitFor();
  await expectPresentable(page, 'session-approval');
  await button(page, 'Approve').click();
  await request.getByText('git push --force').waitFor();
  await button(page, 'Deny').click();

  const transcript = transcriptOf(page);
  await transcript.getByText('the-reject_once').waitFor();
  await request.waitFor({ state: 'detached' });
  expect(await transcript.textContent()).toMatch(/FAIL invoice.*the-allow_once.*the-reject_once/s);
  expect(await transcript.getByRole('cell').allTextContents()).toEqual(['1042', '19.98', '19.99']);
  expect(await transcript.locator('[data-kind=removed]').textContent()).toContain('map(round)');
  await expectPresentable(page, 'session');
  await expect.poll(() => button(page, 'Jump to latest').count()).toBe(0);
  await transcript.getByRole('button', { name: /^read/ }).click();
  await transcript.getByText('the whole file', { exact: true }).waitFor();
});

test('queues, takes back and interrupts, and gives back a message that is refused', async () => {
  const ref = await startAgent(
    fleet,
    host,
    'Upgrade the SDK',
    { say: 'Begun.' },
    gate(host, 'never').step,
  );
  const page = await browser.open(fleet.api, `/sessions/${ref}`);
  await button(page, 'Interrupt').waitFor();
  await send(page, 'never mind');
  await send(page, 'afterwards');
  const queued = page.getByRole('list', { name: 'Queue' }).getByRole('listitem');
  await expect
    .poll(() => queued.allTextContents())
    .toEqual(['Queuednever mind', 'Queuedafterwards']);
  const tooLong = 'word '.repeat(14_000);
  await send(page, tooLong);
  await page.getByRole('alert').getByText('over 64 KiB').waitFor();
  await expectPresentable(page, 'session-queue');
  await button(page, 'Edit').click();

  // A draft outlasts a visit to another page.
  await page.getByRole('link', { name: 'Tokens' }).click();
  await page.goBack();
  expect(await page.getByRole('textbox', { name: 'Message' }).inputValue()).toBe(tooLong);

  await button(page, 'Remove from the queue').first().click();
  await expect.poll(() => queued.count()).toBe(1);
  await button(page, 'Interrupt').click();
  await transcriptOf(page)
    .getByText(/^Interrupted/)
    .waitFor();
  await send(page, 'go on');
  await transcriptOf(page).getByText('You said go on').waitFor();
  const { turns } = await fleet.api.get(`/v1/sessions/${ref}`);
  expect(
    turns
      .slice(1)
      .map(({ input }: any) => input)
      .sort(),
  ).toEqual(['afterwards', 'go on']);
});

test('markup in a title, a message, output and a request stays text, on every page', async () => {
  const links =
    '[run](javascript:alert(3)) [sign in](/auth/drv_x) ![pixel](https://example.com/p.png)';
  const ref = await startAgent(
    fleet,
    host,
    MARKUP,
    toolCall('execute', 'cat page.html', MARKUP),
    { say: `Found a marmoset: ${MARKUP}\n\n${links}` },
    { ask: { kind: 'execute', title: `echo ${MARKUP}` } },
  );
  const page = await browser.open(fleet.api, `/sessions/${ref}`);
  const expectText = async (place: string) => {
    await page.locator(place).getByText(MARKUP).first().waitFor();
    expect(await page.locator('main :is(img, script)').count()).toBe(0);
  };
  for (const place of ['h1', '.tool', '.markdown', '.approval']) await expectText(place);
  const hrefs = await transcriptOf(page)
    .getByRole('link')
    .evaluateAll((all: any[]) => all.map(({ href }) => href));
  expect(hrefs).toEqual(['https://example.com/p.png']);

  await page.goto('/sessions');
  await expectText('table');
  await page.getByRole('row', { name: /onerror.*Needs approval/ }).waitFor();
  await expectPresentable(page, 'sessions');
  await page.goto('/inbox');
  await expectText('.need-text');
  await button(page, 'Review').click();
  await button(page, 'Deny').click();
  await page.getByText('Nothing needs you').waitFor();

  await page.goto('/sessions');
  await page.getByRole('searchbox').fill('marmos');
  await page.locator('mark').first().waitFor();
  await expectText('.listed');
  await expectPresentable(page, 'session-search');
  await page.getByRole('link', { name: /^Found a marmoset/ }).click();
  await page.locator('[data-found]').getByText('Found a marmoset').waitFor();
});

test('the inbox lists what waits, and a reader can see it but answer nothing', async () => {
  const page = await browser.open(fleet.api, '/inbox');
  await startAgent(fleet, host, 'Nightly dependency bump', { fail: 'The model is overloaded' });
  const ask = { kind: 'execute', title: 'npm run migrate -- --env production' };
  const ref = await startAgent(fleet, host, 'Migrate the ledger', { ask });
  await page.getByRole('link', { name: 'Inbox 2' }).waitFor();
  await expectPresentable(page, 'inbox');

  const reader = await browser.open(await fleet.api.withToken(['read']), `/sessions/${ref}`);
  expect(await button(reader, 'Approve').isDisabled()).toBe(true);
  expect(await button(reader, 'Share').isDisabled()).toBe(true);
  expect(await reader.getByRole('textbox').count()).toBe(0);

  await button(page, 'Review').click();
  await button(page, 'Approve').waitFor();
  await expectPresentable(page, 'inbox-review');
  await button(page, 'Approve').click();
  await page.getByRole('link', { name: 'Inbox 1' }).waitFor();
  await transcriptOf(reader).getByText('the-allow_once', { exact: true }).waitFor();
  await page.getByRole('link', { name: 'Open' }).click();
  await transcriptOf(page).getByText('The turn failed.').waitFor();
  await expectPresentable(page, 'session-failed');
  await reader.goto('/sessions/build:missing');
  await reader.getByText('The session cannot be read.').waitFor();
});

test('a long request is read whole before Approve, and a question has no Approve', async () => {
  const ref = await startAgent(
    fleet,
    host,
    'Rewrite the table',
    { ask: { title: 'Rewrite', rewriteLines: 45_000 } },
    { ask: { toolCallId: 'which', title: 'Empty which?', choices: ['production', 'staging'] } },
  );
  const page = await browser.open(fleet.api, `/sessions/${ref}`);
  const request = page.getByRole('region', { name: 'Request for approval' });
  await button(page, 'Approve').waitFor();
  expect(await request.textContent()).toContain('+new line 44999');
  await button(page, 'Approve').click();

  await request.getByText('approving would not say which').waitFor();
  expect(await request.textContent()).toContain('staging');
  expect(await button(page, 'Approve').count()).toBe(0);
  await expectPresentable(page, 'session-question');
  await button(page, 'Deny').click();
  await transcriptOf(page).getByText('the-reject_once').waitFor();
});

test('a share link shows the live transcript with its images, read-only, until it is revoked', async () => {
  const ref = await startAgent(fleet, host, 'Review the sidebar');
  const owner = await browser.open(fleet.api, `/sessions/${ref}`);
  await owner.getByText('Nothing has been said yet').waitFor();
  await attachPicture(owner);
  await send(owner, 'Is this too tight?');
  await expectPicture(owner);
  await button(owner, 'Share').click();
  await owner.getByLabel('For whom').fill('Design review');
  await button(owner, 'Create link').click();
  const link = (await owner.locator('.copyable code').textContent())!;
  await expectPresentable(owner, 'session-share');

  await fleet.sql('update shares set suspended = true');
  await owner.reload();
  await button(owner, 'Share').click();
  await button(owner, 'Reinstate').waitFor();
  await expectPresentable(owner, 'session-share-suspended');
  await button(owner, 'Reinstate').click();
  await button(owner, 'Reinstate').waitFor({ state: 'detached' });

  const guest = await browser.open({ url: fleet.api.url }, link);
  await transcriptOf(guest).getByText('You said Is this too tight?').waitFor();
  await expectPicture(guest);
  const text = script(
    { say: 'It is, a little.' },
    { ask: { kind: 'edit', title: 'Edit', content: [EDIT] } },
  );
  await fleet.api.post(`/v1/sessions/${ref}/turns`, { text });
  await guest.getByText('Waiting for approval').waitFor();
  expect(await guest.getByRole('button', { name: /Approve|Send|Interrupt|Share/ }).count()).toBe(0);
  await expectPresentable(guest, 'share');
  const [download] = await Promise.all([
    guest.waitForEvent('download'),
    button(guest, 'Export').click(),
  ]);
  expect(await readFile(await download.path(), 'utf8')).toContain('You said Is this too tight?');
  expect(await guest.context().cookies()).toEqual([]);

  await button(owner, 'Revoke').click();
  await guest.getByText('Ask whoever sent it').waitFor();
  expect(await guest.locator('main').textContent()).not.toContain('too tight');
  await expectPresentable(guest, 'share-ended');
  await guest.goto('/share');
  await guest.getByText('This link is incomplete').waitFor();
});

test('renames and stops a session, which a message starts again', async () => {
  const { ref } = await fleet.api.post('/v1/sessions', {
    host: 'build',
    harness: 'shell',
    text: 'seq 30',
  });
  const page = await browser.open(fleet.api, `/sessions/${encodeURIComponent(ref)}`);
  await button(page, 'Show 20 earlier lines').waitFor();
  await button(page, 'More actions').click();
  await page.getByRole('menuitem', { name: 'Rename' }).click();
  await page.getByRole('textbox', { name: 'Name' }).fill('Counting');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'Counting' }).waitFor();
  await button(page, 'More actions').click();
  await page.getByRole('menuitem', { name: 'Stop session' }).click();
  await button(page, 'Stop session').click();
  await page.getByText('Ended', { exact: true }).waitFor();
  // Until the dialog has closed, the page behind it takes no typing.
  await page.getByRole('dialog').waitFor({ state: 'hidden' });
  await send(page, 'echo $((6 * 7))');
  const outputs = () => page.getByRole('group', { name: 'Output' }).allTextContents();
  await expect.poll(outputs).toEqual([expect.stringMatching(/^21\n.*30$/s), '42']);
});

test('a session without a name takes its title from the first prompt', async () => {
  const { ref } = await fleet.api.post('/v1/sessions', { host: 'build', harness: 'shell' });
  const page = await browser.open(fleet.api, `/sessions/${encodeURIComponent(ref)}`);
  await page.getByRole('heading', { name: 'Untitled session' }).waitFor();
  await send(page, 'echo first');
  await expect.poll(() => page.getByRole('heading').allTextContents()).toContain('echo first');
});

test('shows a lost turn, and stops the sessions of a revoked token', async () => {
  const made = await fleet.api.post('/v1/tokens', { name: 'ci', scopes: ['sessions:write'] });
  const ci = new Rest(fleet.api.url, made.token);
  const start = (name: string, text: string) =>
    ci.post('/v1/sessions', { host: 'build', name, text });
  const running = await start('Soak', 'sleep 600');
  const { ref } = await start('Package', 'sleep 600');
  process.kill(await sessionPid(host, ref), 'SIGKILL');

  const page = await browser.open(fleet.api, '/sessions');
  await page.getByRole('row', { name: /^Package.*Turn lost Lost ci/ }).waitFor();
  await page.goto(`/sessions/${ref}`);
  await transcriptOf(page).getByText('The turn was lost.').waitFor();
  await page.goto('/inbox');
  const item = page.getByRole('listitem').filter({ hasText: 'Its last turn was lost' });
  await item.getByRole('button', { name: 'Stop' }).click();
  await item.waitFor({ state: 'detached' });

  await page.goto('/tokens');
  await button(page, 'Actions for ci').click();
  await page.getByRole('menuitem', { name: 'Revoke' }).click();
  await button(page, 'Revoke token').click();
  const named = page.getByRole('list', { name: 'Its sessions' });
  expect(await named.getByRole('link').textContent()).toBe(running.ref);
  await expectPresentable(page, 'token-sessions');
  await button(page, 'Stop sessions').click();
  await named.waitFor({ state: 'detached' });
  expect(await fleet.api.get(`/v1/sessions/${running.ref}`)).toMatchObject({ status: 'notLoaded' });
});
