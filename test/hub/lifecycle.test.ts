import { existsSync } from 'node:fs';
import { expect } from 'vitest';
import { isRunning, mutation, says, test, waitFor } from './fixture.ts';

test('a clear keeps the ref, the note and the subscribers', async ({ host, client }) => {
  const old = await host.startThread(client, 'echo before');
  const { ref } = old.evener;
  await client.outcome(old);
  const { olderCursor: cursor } = await client.read(old, { itemLimit: 1 });
  const note = { ...mutation(old), note: ' <b>keep</b>\nthis ' };
  for (const disposition of ['applied', 'replayed']) {
    const result = await client.call('notes/human/set', note);
    expect(result).toMatchObject({ note: '<b>keep</b>\nthis', receipt: { disposition } });
  }
  expect(client.paramsOf('evener/notes/updated')).toMatchObject([{ humanNote: note.note.trim() }]);

  const clear = mutation(old);
  const { thread, receipt } = await client.call('thread/clear', clear);
  expect(thread.id).not.toBe(old.id);
  expect(thread).toMatchObject({ preview: '', evener: { ref, instanceId: thread.id } });
  expect(client.paramsOf('evener/thread/resync')).toEqual([{ ref, threadId: thread.id }]);
  expect(
    await client.refusal('turn/start', { ...mutation(old), input: says('true') }),
  ).toMatchObject({ code: -32013, mutationOutcome: 'notAccepted' });
  expect(await client.refusal('thread/turns/list', { ref, cursor })).toMatchObject({
    evenerErrorInfo: 'transcriptItemCursorStale',
  });
  await client.run(thread, 'echo after');
  expect(client.streamed).toMatch(/after\n$/);

  await client.call('thread/shutdown', { ref });
  const saved = await client.call('thread/read', { threadId: thread.id, includeTurns: true });
  expect(saved.thread).toMatchObject({
    evener: { ref, humanNote: note.note.trim() },
    turns: [{ id: 'turn_m1', items: [{ text: 'echo after' }, {}] }],
  });
  expect((await client.call('thread/clear', clear)).receipt).toEqual({
    ...receipt,
    disposition: 'replayed',
  });
  expect((await client.read(thread)).thread.turns).toHaveLength(1);
});

test('a fork has the history before its source; only saved sessions are deleted', async ({
  host,
  client,
}) => {
  const parent = await host.startThread(client, 'echo one');
  const { ref } = parent.evener;
  await client.outcome(parent);
  await client.send(parent, waitFor('never'));
  const sourceItemKey = (await client.lastTurn(parent))!.items![0]!.transcriptKey;
  const fork = (params: object) => client.call('thread/fork', { ref, ...params });
  const commandsOf = async ({ thread }: any) =>
    (await client.read(thread)).thread.turns!.map(({ items }) => items![0]!.text);

  const edited = await fork({ sourceItemKey, editedInput: 'echo two', label: 'Second try' });
  expect(edited.thread).toMatchObject({ name: 'Second try', forkedFromId: parent.id });
  expect((await client.outcome(edited.thread)).output).toBe('two\n');
  expect(await commandsOf(edited)).toEqual(['echo one', 'echo two']);
  const deferred = await fork({ sourceItemKey, deferInput: true });
  expect(deferred).toMatchObject({
    originalInput: waitFor('never'),
    thread: { preview: 'echo one', evener: { turnCount: 1 } },
  });
  const aside = await fork({ aside: true });
  expect(await commandsOf(aside)).toEqual(['echo one']);
  expect(await commandsOf({ thread: parent })).toEqual(['echo one', waitFor('never')]);
  for (const params of [{ sourceItemKey }, { deferInput: true }, { aside: true, sourceItemKey }]) {
    expect(await client.refusal('thread/fork', { ref, ...params })).toMatchObject({ code: -32602 });
  }

  const remove = ({ evener }: any) => client.call('evener/session/delete', { ref: evener.ref });
  expect(await remove(parent)).toMatchObject({ deleted: [], skipped: [{ id: parent.id }] });
  expect(await remove(aside.thread)).toMatchObject({ deleted: [aside.thread.id], skipped: [] });
  expect(await remove(aside.thread)).toMatchObject({ deleted: [], skipped: [] });
  expect(existsSync(host.sessionDirectory(aside.thread))).toBe(false);
  expect(
    await client.refusal('turn/start', { ...mutation(aside.thread), input: says('true') }),
  ).toMatchObject({ code: -32014, mutationOutcome: 'targetDeleted' });

  const project = { key: aside.thread.projectId, workingDir: host.home };
  const elsewhere = { ...project, workingDir: '/' };
  expect(await client.refusal('evener/project/delete', elsewhere)).toMatchObject({ code: -32602 });
  expect(await client.call('evener/project/delete', project)).toMatchObject({
    deleted: [deferred.thread.id],
    skipped: [{}, {}],
  });
  expect(existsSync(host.executable)).toBe(true);
});

test('a force stop ends a frozen process and bars older connections', async ({ host, client }) => {
  const thread = await host.startThread(client, 'echo $$; exec sleep 600');
  const { ref } = thread.evener;
  await expect.poll(() => client.streamed).toMatch(/^\d+\n$/);
  const pids = [host.sessionPid(thread), Number(client.streamed)];
  const [{ identity }] = (await client.call('evener/daemon/list')).daemons;
  const another = { ref, expectedDaemon: { ...identity, generation: '7' } };
  expect(await client.refusal('evener/thread/forceStop', another)).toMatchObject({ code: -32013 });

  const turn = { ...mutation(thread), input: says('true') };
  process.kill(pids[0]!, 'SIGSTOP');
  const stuck = client.refusal('turn/queue', turn);
  try {
    await client.call('evener/thread/forceStop', { ref, expectedDaemon: identity });
  } finally {
    if (isRunning(pids[0]!)) process.kill(pids[0]!, 'SIGCONT');
  }
  expect(client.paramsOf('thread/closed')).toHaveLength(1);
  expect(await stuck).toMatchObject({ code: -32014 });
  await expect.poll(() => pids.filter(isRunning)).toEqual([]);

  const fresh = await host.dial();
  expect((await client.read(thread)).thread.evener).toMatchObject({ resumeRequired: true });
  expect((await client.refusal('thread/resume', { ref })).message).toContain('new connection');
  expect((await fresh.refusal('turn/start', turn)).message).toContain('thread/resume');
  await fresh.call('thread/resume', { ref });
  expect((await fresh.run(thread, 'echo back')).output).toBe('back\n');
  expect(await client.refusal('turn/start', turn)).toMatchObject({ code: -32014 });
});

test('a process reports its activity, and retires only when idle', async ({ host, client }) => {
  const command = `echo started; ${waitFor('go')}`;
  const thread = await host.startThread(client, command);
  const { ref } = thread.evener;
  await expect.poll(() => client.streamed).toBe('started\n');
  expect((await client.call('evener/activity/read')).sessions).toMatchObject([
    { ref, minutes: [0, 0, 0, 0, 0, 0, 4], latestIntent: command, quietForMs: expect.any(Number) },
  ]);
  expect(await client.call('evener/activity/read', { refs: ['local:x'] })).toEqual({
    sessions: [],
  });

  const { daemons } = await client.call('evener/daemon/list');
  const pid = host.sessionPid(thread);
  expect(daemons).toMatchObject([{ identity: { ref, pid }, canRetire: false }]);
  const retire = () => client.call('evener/daemon/retire', { identity: daemons[0].identity });
  expect(await retire()).toMatchObject({ accepted: false, lifecycle: { blockers: [{}] } });
  host.release('go');
  await client.outcome(thread);
  expect(await retire()).toMatchObject({ accepted: true });
  await expect.poll(() => isRunning(pid)).toBe(false);
  await expect.poll(() => client.call('evener/daemon/list')).toMatchObject({ daemons: [] });
});
