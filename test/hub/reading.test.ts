import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import type { Turn } from '#appwire/threads';
import { type Client, mutation, says, test, waitFor } from './fixture.ts';

const NO_CONTENT = {
  includeConversation: false,
  includeThinking: false,
  includeToolCalls: false,
  includeToolCallIntents: false,
  includeSystemMessages: false,
  includeDiagnostics: false,
};

const itemsOf = (turns: Turn[] = []) => turns.flatMap((turn) => turn.items ?? []);

test('joining in mid-stream misses nothing and repeats nothing', async ({ host, client }) => {
  const joiners = await Promise.all(Array.from({ length: 8 }, () => host.dial()));
  const counter = 'i=0; until [ -e go ]; do i=$((i+1)); echo $i; sleep 0.003; done';
  const thread = await host.startThread(client, counter);
  const starts: string[] = [];
  for (const joiner of joiners) {
    const seen = client.streamed.length;
    await expect.poll(() => client.streamed.length, { interval: 7 }).toBeGreaterThan(seen);
    const { overlay } = await joiner.read(thread, { subscribe: true });
    starts.push(overlay![0]!.item.output!);
  }
  host.release('go');
  const { output } = await client.outcome(thread);
  for (const [index, joiner] of joiners.entries()) {
    await expect.poll(() => starts[index] + joiner.streamed).toBe(output);
  }
});

test('only subscribers hear of a thread, each in its own selection', async ({ host, client }) => {
  const thread = await host.startThread(client);
  const dial = () => host.dial();
  const [reader, leaver, watcher, skimmer] = await Promise.all([dial(), dial(), dial(), dial()]);
  await reader.call('thread/list');
  await leaver.read(thread, { subscribe: true });
  await leaver.call('thread/unsubscribe', { ref: thread.evener.ref });
  const { snapshot } = await watcher.read(thread, { subscribe: true, ...NO_CONTENT });
  await skimmer.read(thread, { subscribe: true, includeToolCalls: false });

  await client.run(thread, 'expr 600 + 66');
  await Promise.all([reader, leaver, watcher, skimmer].map((each) => each.call('ping')));

  expect([...reader.heard, ...leaver.heard]).toEqual([]);
  expect(snapshot!.incarnation).toMatch(/^content1:3f:/);
  expect(watcher.paramsOf('thread/status/changed')).toHaveLength(2);
  expect(watcher.paramsOf('history/updated').at(-1)).toMatchObject({
    snapshot: { incarnation: snapshot!.incarnation },
    turns: [{ status: 'completed' }],
  });
  expect(JSON.stringify(watcher.heard)).not.toMatch(/expr|666\\n/);
  expect(skimmer.paramsOf('overlay/upserted')[0].item.item.description).toBe('expr 600 + 66');
  expect(JSON.stringify(skimmer.heard)).not.toMatch(/argumentsJson|666\\n/);
});

test('history pages backwards, live or saved', async ({ host, client }) => {
  const thread = await host.startThread(client);
  const { ref } = thread.evener;
  for (const word of ['one', 'two', 'three']) await client.run(thread, `echo ${word}`);
  const whole = await client.read(thread);
  const latest = await client.read(thread, { itemLimit: 3, requestGeneration: 9 });
  expect(latest).toMatchObject({ bootGeneration: '1', requestGeneration: 9 });
  expect(latest.thread.turns![0]).toMatchObject({ id: 'turn_m2', hasEarlierItems: true });

  await client.call('thread/shutdown', { ref });
  const cursor = latest.olderCursor;
  const older = await client.call('thread/turns/list', { ref, cursor });
  expect(older).toMatchObject({ bootGeneration: 'daemonless', snapshot: whole.snapshot });
  expect(older.nextCursor).toBeUndefined();
  expect(itemsOf([...older.data, ...latest.thread.turns!])).toEqual(itemsOf(whole.thread.turns));

  const talk = { ref, includeToolCalls: false, includeToolCallIntents: false };
  const page = await client.call('thread/turns/list', { ...talk, before: { entry: 9, item: 0 } });
  expect(itemsOf(page.data).map(({ text }) => text)).toEqual(['echo one', 'echo two']);
  expect(await client.refusal('thread/turns/list', { ...talk, cursor })).toMatchObject({
    evenerErrorInfo: 'transcriptItemCursorStale',
  });
});

test('a page stays under 1 MiB', async ({ host, client }) => {
  const thread = await host.startThread(client);
  for (let turn = 0; turn < 5; turn++) await client.run(thread, "printf '%0250000d' 0");
  const page = await client.read(thread);
  expect(itemsOf(page.thread.turns).filter(({ output }) => output)).toHaveLength(4);
  expect(page.olderCursor).toBeDefined();
});

test('a list has the newest hundred sessions, live ones among them', async ({ host, client }) => {
  const live = await host.startThread(client, waitFor('go'));
  await client.call('evener/thread/name/set', { ref: live.evener.ref, name: 'Nightly Build' });
  for (let age = 0; age < 106; age++) {
    const directory = join(host.stateRoot, 'sessions', randomUUID());
    const record = { format: 1, harness: 'shell', cwd: '/', createdAt: (1000 - age) * 1000 };
    mkdirSync(directory);
    writeFileSync(join(directory, 'session.json'), age < 105 ? JSON.stringify(record) : 'damaged');
  }
  const list = async (params: object) => (await client.call('thread/list', params)).data;

  const all = await list({ sourceIds: ['local'] });
  expect(all).toHaveLength(100);
  expect(all[0]).toMatchObject({ id: live.id, name: 'Nightly Build', preview: waitFor('go') });
  expect(all[99]).toMatchObject({ createdAt: 902, status: { type: 'notLoaded' } });
  expect(await list({ limit: 200 })).toHaveLength(106);
  expect(await list({ statuses: ['ACTIVE'] })).toMatchObject([{ id: live.id }]);
  expect(await list({ searchTerm: 'nightly' })).toMatchObject([{ id: live.id }]);
  expect(await client.call('evener/harnesses/list')).toMatchObject({ data: [{ id: 'shell' }] });
  expect(client.paramsOf('evener/thread/name/changed')).toMatchObject([{ name: 'Nightly Build' }]);
});

test('a slow mutation delays lists and mutations, but not reads', async ({ host, client }) => {
  const [stuck, other] = [await host.startThread(client), await host.startThread(client)];
  const pid = host.sessionPid(stuck);
  const answered: string[] = [];
  const waiting = [];
  process.kill(pid, 'SIGSTOP');
  try {
    waiting.push(client.send(stuck, 'true').then(() => answered.push('turn')));
    for (let count = 0; count < 40; count++) {
      waiting.push(client.call('thread/list').then(() => answered.push('list')));
    }
    expect(
      await client.refusal('turn/start', { ...mutation(other), input: says('true') }),
    ).toMatchObject({ evenerErrorInfo: 'connectionBackpressure', retryDisposition: 'automatic' });
    await client.read(other);
    expect(answered).toEqual([]);
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  await Promise.all(waiting);
  expect(answered[0]).toBe('turn');
});

test('a plain read subscribes, and only one with turns changes the selection', async ({
  host,
  client,
}) => {
  const thread = await host.startThread(client);
  const { ref } = thread.evener;
  const reader = await host.dial();
  await reader.read(thread, NO_CONTENT);
  await reader.call('thread/read', { ref, subscribe: true });
  await client.run(thread, 'echo hidden');
  await reader.read(thread);
  await client.run(thread, 'echo shown');
  await reader.call('ping');
  expect(reader.paramsOf('thread/status/changed')).toHaveLength(4);
  expect(reader.streamed).toBe('shown\n');

  await client.call('thread/shutdown', { ref });
  const heldSnapshot = client.paramsOf('history/updated')[3].snapshot;
  const since = (held: object) => reader.read(thread, { itemLimit: 1, heldSnapshot: held });
  expect(await since(heldSnapshot)).toMatchObject({
    changes: { turns: [], items: [{ text: 'echo shown' }] },
  });
  expect(await since({ ...heldSnapshot, incarnation: 'other' })).not.toHaveProperty('changes');
});

test('overlapping subscribing reads lose the events between their cuts', async ({
  host,
  client,
}) => {
  const thread = await host.startThread(client);
  const pid = host.sessionPid(thread);
  const reader = await host.dial();
  const setNote = (note: string) => reader.call('notes/human/set', { ...mutation(thread), note });
  const subscribe = () => reader.read(thread, { subscribe: true });
  const calls = [];
  process.kill(pid, 'SIGSTOP');
  try {
    for (const call of [subscribe, () => setNote('between'), subscribe]) {
      calls.push(call());
      await reader.call('ping');
    }
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  await Promise.all(calls);
  await setNote('after');
  await client.call('ping');

  const notesOf = (each: Client) => each.paramsOf('evener/notes/updated').map((p) => p.humanNote);
  expect(notesOf(client)).toEqual(['between', 'after']);
  expect(notesOf(reader)).toEqual(['after']);
});
