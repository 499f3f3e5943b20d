import { mkdirSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { isRunning, mutation, says, test, waitFor } from './fixture.ts';

test('a turn streams its output through the bridge and records it', async ({ host }) => {
  await host.start();
  const client = await host.bridge();
  const thread = await host.startThread(client);
  const command = `printf 'caf\\303'; ${waitFor('go')}; printf '\\251 '; pwd >/dev/stderr; exit 3`;
  const { turn, receipt } = await client.send(thread, command, 'first');
  expect(turn).toMatchObject({ id: 'turn_m1', status: 'inProgress' });
  expect(receipt).toMatchObject({ disposition: 'applied', turnId: 'turn_m1', threadId: thread.id });
  await expect.poll(() => client.streamed).toBe('caf');
  host.release('go');

  const output = `café ${host.home}\n`;
  expect(await client.outcome(thread)).toMatchObject({ status: 'failed', exitCode: 3, output });
  expect(client.streamed).toBe(output);
  expect(await client.lastTurn(thread)).toMatchObject({
    status: 'completed',
    items: [
      { type: 'userMessage', text: command, clientMutationId: 'first', version: 1 },
      { type: 'commandExecution', transcriptKey: 'apptranscript-item-v2:turn_m1:1:0', version: 3 },
    ],
  });
  expect(client.heard.map(({ method }) => method).filter((m) => m !== 'overlay/delta')).toEqual([
    'thread/started',
    'history/updated',
    'thread/status/changed',
    'history/updated',
    'overlay/upserted',
    'overlay/upserted',
    'history/updated',
    'overlay/end',
    'history/updated',
    'thread/status/changed',
  ]);
  expect(client.paramsOf('thread/status/changed')).toMatchObject([
    { ref: `local:${thread.id}`, status: { type: 'active' }, capabilities: { send: false } },
    { ref: `local:${thread.id}`, status: { type: 'idle' }, capabilities: { send: true } },
  ]);
});

test('an item carries the end of long output, cut at a whole character', async ({
  host,
  client,
}) => {
  const thread = await host.startThread(client, 'yes €€€ | head -n 500000; echo end');
  const { output = '' } = await client.outcome(thread);
  expect(Buffer.byteLength(output)).toBeLessThanOrEqual(256 * 1024);
  expect(Buffer.byteLength(output)).toBeGreaterThan(190 * 1024);
  expect(output).toMatch(/^\[earlier output not shown\]\n[€\n]+end\n$/);
});

test('endless output leaves the session able to answer and to stop', async ({ host, client }) => {
  const thread = await host.startThread(client, 'while :; do seq 50000; done');
  await expect.poll(() => client.paramsOf('overlay/upserted').length).toBeGreaterThan(3);
  const { overlay } = await client.read(thread);
  expect(overlay![0]!.item.output!.length).toBeLessThanOrEqual(256 * 1024);
  await client.call('turn/interrupt', mutation(thread));
  expect(await client.outcome(thread)).toMatchObject({ status: 'interrupted', exitCode: 143 });
});

test('a command that cannot run or kills its own group still ends', async ({ host, client }) => {
  const thread = await host.startThread(client);
  const exitCodes = { 'echo "open': 2, '-x': 127, 'kill -KILL 0': 137, cat: 0 };
  for (const [command, exitCode] of Object.entries(exitCodes)) {
    expect(await client.run(thread, command)).toMatchObject({ exitCode });
  }
});

test('an interrupt asks first, then kills what refuses', async ({ host, client }) => {
  const stubborn = `sh -c 'trap "" TERM; echo $$; exec sleep 600'`;
  const command = `trap 'echo bye; exit 1' TERM; ${stubborn} & wait`;
  const thread = await host.startThread(client, command);
  await expect.poll(() => client.streamed).toMatch(/^\d+\n$/);
  const child = Number(client.streamed);

  const interrupt = mutation(thread);
  const { receipt } = await client.call('turn/interrupt', interrupt);
  expect(receipt).toMatchObject({ turnId: 'turn_m1', projectionState: 'reflected' });
  expect(await client.lastTurn(thread)).toMatchObject({
    status: 'interrupted',
    items: [{}, { status: 'interrupted', output: `${child}\nbye\n` }],
  });
  await expect.poll(() => isRunning(child)).toBe(false);

  expect((await client.call('turn/interrupt', interrupt)).receipt.disposition).toBe('replayed');
  expect(await client.refusal('turn/interrupt', mutation(thread))).toMatchObject({ code: -32013 });
});

test('a background job neither holds its turn open nor outlives it', async ({ host, client }) => {
  const item = await client.outcome(await host.startThread(client, 'sleep 600 & echo $!'));
  expect(item).toMatchObject({
    status: 'completed',
    exitCode: 0,
    output: expect.stringMatching(/^\d+\n$/),
  });
  await expect.poll(() => isRunning(Number(item.output))).toBe(false);
});

test('a retried mutation runs once, even in a later process', async ({ host, client }) => {
  const thread = await host.startThread(client);
  const command = `echo ran >>runs; ${waitFor('go')}`;
  const both = await Promise.all(
    [client, await host.dial()].map((sender) => sender.send(thread, command, 'once')),
  );
  expect(both.map(({ receipt }) => receipt.disposition)).toEqual(
    expect.arrayContaining(['applied', 'replayed']),
  );
  expect(
    await client.refusal('turn/start', { ...mutation(thread, 'busy'), input: says('true') }),
  ).toMatchObject({ code: -32013, clientMutationId: 'busy', mutationOutcome: 'notAccepted' });
  host.release('go');
  await client.outcome(thread);
  await client.call('thread/shutdown', { ref: thread.evener.ref });

  expect(await client.send(thread, command, 'once')).toMatchObject({
    turn: { id: 'turn_m1', status: 'completed' },
    receipt: { disposition: 'replayed' },
  });
  expect(
    await client.refusal('turn/start', { ...mutation(thread, 'once'), input: says('true') }),
  ).toMatchObject({ code: -32600 });
  expect((await client.run(thread, 'cat runs')).output).toBe('ran\n');
});

test('a turn fails when its directory has gone', async ({ host, client }) => {
  const cwd = join(host.home, 'project');
  mkdirSync(cwd);
  const { thread } = await client.call('thread/start', { cwd, harness: 'evener' });
  rmdirSync(cwd);
  await client.run(thread, 'true');
  expect(await client.lastTurn(thread)).toMatchObject({
    status: 'failed',
    error: { message: expect.stringContaining(`${cwd} no longer exists`) },
  });
});

test('bad requests name their fault and start nothing', async ({ host, client }) => {
  const thread = await host.startThread(client);
  const { ref } = thread.evener;
  const cwd = host.home;
  const turn = { ...mutation(thread), input: says('true') };
  const cases: [string, object, number, string][] = [
    ['thread/start', { cwd: 'relative' }, -32602, 'absolute path'],
    ['thread/start', {}, -32602, 'cwd'],
    ['thread/start', { cwd, harness: 'other' }, -32014, 'no harness "other"'],
    ['thread/start', { cwd, source: 'other' }, -32014, 'only the source "local"'],
    ['thread/start', { cwd, input: [{ type: 'image' }] }, -32602, 'text input only'],
    ['turn/start', { ...turn, input: says('x'.repeat(70_000)) }, -32602, '64 KiB'],
    ['turn/start', { ...turn, input: says(' ') }, -32602, 'some text'],
    ['turn/start', { ...turn, clientMutationId: undefined }, -32602, 'clientMutationId'],
    ['turn/start', { ...turn, expectedInstanceId: 'old' }, -32013, 'expectedInstanceId'],
    ['thread/read', { ref, colour: 'red' }, -32602, 'colour is not a parameter'],
    ['thread/read', { ref, itemLimit: 41 }, -32602, 'itemLimit'],
    ['thread/read', { ref: `other:${thread.id}` }, -32602, 'local:<id>'],
    ['thread/read', { threadId: '..' }, -32602, 'no session'],
    ['thread/turns/list', { ref }, -32602, 'cursor or before'],
    ['thread/turns/list', { ref, cursor: '7' }, -32602, 'cursor must be'],
  ];
  for (const [method, params, code, cause] of cases) {
    const message = expect.stringContaining(cause);
    expect(await client.refusal(method, params)).toMatchObject({ code, message });
  }
  expect((await client.call('thread/list')).data).toMatchObject([{ evener: { turnCount: 0 } }]);
});
