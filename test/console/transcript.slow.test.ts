// The live transcript when its replica dies, and when it is long.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { expectWindowedScroll, useBrowser } from '#test/support/console';
import {
  agentHost,
  drawnRows,
  gate,
  send,
  startAgent,
  toolCall,
  transcriptOf,
  readUpward,
} from '#test/support/console-sessions';
import { useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import type { Replica } from '#test/support/replica';
import { saveSession } from '#test/support/saved-session';
import { script } from '#test/support/scripted-agent';
import { ScriptedHub } from '#test/support/scripted-hub';

const fleet = useFleet();
const browser = useBrowser();

const portOf = ({ url }: Replica) => Number(new URL(url).port);
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

test('ends with the exact transcript when its replica is killed in mid-stream, twice', async () => {
  const host = await agentHost(fleet, 'build');
  const [first, second] = await Promise.all([
    fleet.startReplica({}, 'relay'),
    fleet.startReplica({}, 'relay'),
  ]);
  const balancer = await Proxy.start(portOf(first));
  onTestFinished(() => balancer.close());
  const ref = await startAgent(fleet, host, 'Count');
  const page = await browser.open(
    { url: `http://${balancer.address}`, token: fleet.token },
    `/sessions/${ref}`,
  );

  const words = range(90).map((index) => `w${index}`);
  const say = (from: number, to: number) =>
    words.slice(from, to).map((word) => ({ say: `${word} ` }));
  const [unseen, resumed, burst] = [
    gate(host, 'unseen'),
    gate(host, 'resumed'),
    gate(host, 'burst'),
  ];
  // More than two pages of history go by while nothing is connected.
  const calls = range(100).map((index) => toolCall('execute', `step ${index}`, `out ${index}`));
  const prompt = script(
    ...say(0, 30),
    unseen.step,
    ...say(30, 60),
    resumed.step,
    ...say(60, 80),
    burst.step,
    ...say(80, 90),
    ...calls,
    { say: 'Done.' },
  );
  const streamed = async () => (await page.locator('.markdown').allTextContents()).join();
  const onHost = async () => (await fleet.api.get(`/v1/sessions/${ref}`)).turns.at(-1);
  const paused = page.getByText('The transcript is paused');
  await send(page, prompt);
  await expect.poll(streamed).toBe(words.slice(0, 30).join(' '));

  const [firstIndex] = (await drawnRows(page))[0]!;
  await first.kill();
  await paused.waitFor();
  await unseen.open();
  await expect.poll(async () => (await onHost()).message).toContain('w59');
  balancer.targetPort = portOf(second);
  await expect.poll(streamed).toBe(words.slice(0, 60).join(' '));
  await resumed.open();
  await expect.poll(streamed).toBe(words.slice(0, 80).join(' '));

  await second.kill();
  await paused.waitFor();
  await send(page, 'while it was down');
  await burst.open();
  await expect.poll(async () => (await onHost()).status, { timeout: 60_000 }).toBe('completed');
  balancer.targetPort = portOf(fleet.live[0]!);
  await transcriptOf(page).getByText('You said while it was down').waitFor();

  await expect.poll(async () => (await drawnRows(page)).at(-1)![0] - firstIndex).toBe(106);
  const rows = await readUpward(page);
  expect(rows).toEqual([
    `Prompt: ${prompt}`,
    words.join(' '),
    ...range(100).map((index) => expect.stringMatching(`^executestep ${index}.*out ${index}$`)),
    'Done.',
    // This agent reports no usage.
    expect.stringMatching(/tokens unknown$/),
    'Prompt: while it was down',
    'You said while it was down',
    expect.stringMatching(/tokens unknown$/),
  ]);
  expect(await paused.count()).toBe(0);
}, 240_000);

test('waits for a host that is away, and follows its session through a restart of the hub', async () => {
  const host = await agentHost(fleet, 'flaky');
  const pause = gate(host, 'pause');
  const ref = await startAgent(fleet, host, 'Wait', { say: 'Before, ' }, pause.step, {
    say: 'after.',
  });
  await fleet.api.post('/v1/hosts/flaky/detach');
  const page = await browser.open(fleet.api, `/sessions/${ref}`);
  await page.getByText('Waiting for the host').waitFor();
  await fleet.api.post('/v1/hosts/flaky/attach');
  const replies = () => page.locator('.markdown').allTextContents();
  await expect.poll(replies).toEqual(['Before,']);

  await fleet.api.finished(await fleet.api.post('/v1/hosts/flaky/restart', {}));
  await pause.open();
  await expect.poll(replies).toEqual(['Before, after.']);
  await page.getByText('Idle', { exact: true }).waitFor();
});

test('pages back through 10,000 items with few rows drawn, and keeps its place', async () => {
  const host = await fleet.addHost('archive');
  const id = saveSession(
    { home: host.home, stateRoot: join(host.home, '.local/state/evener') },
    5000,
    Date.now(),
  );
  await fleet.api.post('/v1/hosts/archive/attach');
  await fleet.api.post('/v1/rpc', { method: 'thread/resume', params: { ref: `archive:${id}` } });
  const page = await browser.open(fleet.api, `/sessions/archive:${id}`);
  const transcript = transcriptOf(page);
  const topOf = async (text: string) =>
    (await transcript.locator('.prompt').getByText(text, { exact: true }).boundingBox())!.y;
  await transcript.getByRole('button', { name: 'echo 4999' }).waitFor();
  const [lastIndex] = (await drawnRows(page)).at(-1)!;

  // A view that jumped when a page was added above it would skip rows.
  const latest = range(75).flatMap((index) => [
    `Prompt: echo ${4925 + index}`,
    `toolecho ${4925 + index}`,
  ]);
  expect((await readUpward(page, 150)).slice(-150)).toEqual(latest);

  const toStart = (list: any) =>
    new Promise<number>((resolve) => {
      let mostDrawn = 0;
      const step = () => {
        mostDrawn = Math.max(mostDrawn, list.querySelectorAll('[data-item-index]').length);
        if (list.scrollTop === 0 && list.textContent.includes('Start of the session'))
          return resolve(mostDrawn);
        list.scrollTop = 0;
        list.ownerDocument.defaultView.requestAnimationFrame(step);
      };
      step();
    });
  expect(await transcript.evaluate(toStart)).toBeLessThan(100);
  await expect
    .poll(async () => (await drawnRows(page))[0])
    .toEqual([lastIndex - 9999, 'Prompt: echo 0']);

  const heightOf = () => transcript.evaluate((list: any) => list.scrollHeight);
  const [before, height] = [await topOf('echo 1'), await heightOf()];
  const { turnId } = await fleet.api.post(`/v1/sessions/archive:${id}/turns`, {
    text: 'echo news',
  });
  await fleet.api.get(`/v1/sessions/archive:${id}/turns/${turnId}?waitSec=30`);
  await expect.poll(heightOf).toBeGreaterThan(height);
  expect(await topOf('echo 1')).toBe(before);

  await expectWindowedScroll(transcript, '10,000 items');

  await page.getByRole('button', { name: 'Jump to latest' }).click();
  await transcript.getByText('news', { exact: true }).waitFor();
  expect((await drawnRows(page)).at(-1)![0]).toBe(lastIndex + 2);

  await page.goto(`/sessions/archive:${id}?at=${4 * 4900 + 1}.0`);
  await page.locator('[data-found]').getByText('echo 4900').waitFor();
}, 400_000);

test("shows Evener's commands, edits and events, and offers to interrupt only a running turn", async () => {
  const hub = await ScriptedHub.attach(fleet, 'evener');
  const call = (toolName: string, given: object, fields: object) => {
    return { type: 'commandExecution', toolName, argumentsJson: JSON.stringify(given), ...fields };
  };
  const patch = '*** Begin Patch\n*** Update File: b.ts\n@@\n-before\n+after\n*** End Patch';
  const items = [
    call('shell', { command: 'make test' }, { output: '1 failed', exitCode: 1 }),
    call(
      'edit_file',
      { file_path: 'a.ts', old_string: 'old', new_string: 'new' },
      { output: 'ok' },
    ),
    call('apply_patch', { patch }, { output: 'ok' }),
    { type: 'systemMessage', eventKind: 'plugin_loaded', description: 'Loaded plugin lint' },
  ].map((item, entry) => {
    const position = { entry, item: 0 };
    return { ...item, id: `i${entry}`, turnId: 't1', status: 'completed', position };
  });
  const capabilities = { send: true, interrupt: true };
  const evener = { ref: 'local:s', capabilities, queue: { revision: 0 } };
  const turns = [{ id: 't1', status: 'completed', items }];
  hub.on('thread/read', (request) =>
    hub.read(request, { preview: 'Fix it', cwd: '/', evener, turns }),
  );

  const page = await browser.open(fleet.api, '/sessions/evener:s');
  await expect
    .poll(async () => (await drawnRows(page)).map(([, text]) => text))
    .toEqual([
      'shellmake testExit 11 failed',
      'edit_filea.ts+1 −1-old+new',
      'apply_patchb.ts+1 −1Update File: b.ts@@-before+after',
      'Loaded plugin lint',
    ]);
  const interrupt = page.getByRole('button', { name: 'Interrupt' });
  expect(await interrupt.count()).toBe(0);
  hub.notify('local:s', 'thread/status/changed', {
    status: { type: 'active' },
    activeTurnId: 't2',
  });
  await interrupt.waitFor();
});
