import { appendFileSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { isRunning, mutation, says, test, waitFor } from './fixture.ts';

test('a turn outlives the killing and replacing of its hub', async ({ host }) => {
  await host.start();
  const before = await host.bridge();
  const command = `echo one; ${waitFor('down')}; echo two; ${waitFor('up')}; echo three`;
  const thread = await host.startThread(before, command);
  await expect.poll(() => before.streamed).toBe('one\n');

  await host.stop('SIGKILL');
  host.release('down');
  expect(await host.endpoint()).toMatchObject({ state: 'stopped' });
  host.install('2.0.0');
  await host.start();

  const after = await host.bridge();
  expect((await after.call('thread/list')).data).toMatchObject([{ status: { type: 'active' } }]);
  await expect
    .poll(async () => (await after.read(thread)).overlay?.[0]?.item.output)
    .toMatch('two');
  expect(await after.read(thread, { subscribe: true })).toMatchObject({
    bootGeneration: '1',
    overlay: [{ item: { output: 'one\ntwo\n' } }],
  });
  host.release('up');
  expect(await after.outcome(thread)).toMatchObject({ exitCode: 0, output: 'one\ntwo\nthree\n' });
  expect(after.streamed).toBe('three\n');
});

test('a killed session ends its command and its turn', async ({ host, client }) => {
  const thread = await host.startThread(client, 'echo $$; exec sleep 600');
  await expect.poll(() => client.streamed).toMatch(/^\d+\n$/);
  const command = Number(client.streamed);

  process.kill(host.sessionPid(thread), 'SIGKILL');
  await expect.poll(() => client.paramsOf('thread/closed')).toHaveLength(1);
  expect(client.paramsOf('evener/thread/resync')).toHaveLength(1);
  await expect.poll(() => isRunning(command)).toBe(false);
  appendFileSync(join(host.sessionDirectory(thread), 'transcript.jsonl'), '{"turn":{"id');
  const abandoned = await client.lastTurn(thread);
  expect(abandoned).toMatchObject({
    status: 'interrupted',
    items: [{}, { status: 'interrupted', output: `${command}\n` }],
  });

  expect((await client.run(thread, 'echo again')).output).toBe('again\n');
  expect((await client.read(thread)).bootGeneration).toBe('2');
  await client.call('thread/shutdown', { ref: thread.evener.ref });
  expect((await client.read(thread)).thread.turns).toMatchObject([abandoned, { id: 'turn_m2' }]);
});

test('shutdown interrupts the turn, and resume subscribes only its caller', async ({
  host,
  client,
}) => {
  const thread = await host.startThread(client, 'echo started; sleep 600');
  const { ref } = thread.evener;
  await expect.poll(() => client.streamed).toBe('started\n');
  await client.call('thread/shutdown', { ref });
  await client.call('thread/shutdown', { ref });
  expect(client.heard.at(-1)?.method).toBe('thread/closed');

  const reader = await host.dial();
  expect(await reader.read(thread, { subscribe: true })).toMatchObject({
    authoritative: true,
    thread: { status: { type: 'notLoaded' }, turns: [{ status: 'interrupted' }] },
  });
  const resumed = await Promise.all(
    [client, await host.dial()].map((each) => each.call('thread/resume', { ref })),
  );
  expect(resumed.map((result) => result.thread.status.type)).toEqual(['idle', 'idle']);
  expect(isRunning(host.sessionPid(thread))).toBe(true);
  await client.run(thread, 'true');
  await reader.call('ping');
  expect(reader.heard).toEqual([]);
});

test('an idle session exits and frees its place', async ({ host }) => {
  host.configure('session_idle_seconds = 1\nmax_live_sessions = 2');
  await host.start();
  const client = await host.dial();
  const busy = await host.startThread(client, waitFor('go'));
  const idle = await host.startThread(client);
  expect((await client.refusal('thread/start', { cwd: '/' })).message).toContain(
    'max_live_sessions',
  );

  await expect.poll(() => client.paramsOf('thread/closed')).toMatchObject([{ threadId: idle.id }]);
  expect((await client.read(busy)).thread.status.type).toBe('active');
  expect((await client.run(idle, 'echo awake')).output).toBe('awake\n');
});

test('deleting its directory ends a session and its command', async ({ host, client }) => {
  const thread = await host.startThread(client, 'echo $$; exec sleep 600');
  await expect.poll(() => client.streamed).toMatch(/^\d+\n$/);
  const pids = [host.sessionPid(thread), Number(client.streamed)];
  rmSync(host.sessionDirectory(thread), { recursive: true });
  await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  expect((await client.call('thread/list')).data).toEqual([]);
});

test('a session from another protocol version needs a restart', async ({ host, client }) => {
  const thread = await host.startThread(client);
  await host.stop();
  host.install('2.0.0', (source) => source.replace(/SESSION_PROTOCOL = \d+/, '$&0'));
  await host.start();
  const bridge = await host.bridge();
  const health = () =>
    bridge.call('evener/host/running', { fencingEpoch: { bootId: 'a', opSeq: 1 } });

  expect((await bridge.call('thread/list')).data[0].status.type).toBe('restartRequired');
  expect((await health()).healthy).toBe(false);
  expect(
    await bridge.refusal('turn/start', { ...mutation(thread), input: says('true') }),
  ).toMatchObject({ evenerErrorInfo: 'actionUnavailable' });

  await bridge.call('thread/shutdown', { ref: thread.evener.ref });
  expect((await bridge.run(thread, 'echo new')).output).toBe('new\n');
  expect((await health()).healthy).toBe(true);
});

test('a session that cannot start says why and leaves nothing', async ({ host, client }) => {
  host.install('broken', () => 'console.error("out of order"); process.exit(7)');
  expect(await client.refusal('thread/start', { cwd: host.home })).toMatchObject({
    evenerErrorInfo: 'hubLaunch',
    message: expect.stringContaining('status 7. out of order'),
  });
  expect(readdirSync(join(host.stateRoot, 'sessions'))).toEqual([]);
});
