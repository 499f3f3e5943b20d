import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Thread } from '#appwire/threads';
import { type Client, mutation, says, test, waitFor } from './fixture.ts';

const enqueue = (client: Client, thread: Thread, command: string, id?: string) =>
  client.call('turn/queue', { ...mutation(thread, id), input: says(command) });

const statusOf = async (client: Client, thread: Thread) =>
  (await client.read(thread)).thread.status.type;

test('queued turns run in order, and once each', async ({ host, client }) => {
  const thread = await host.startThread(client, waitFor('go'));
  const sender = await host.dial();
  for (const word of ['a', 'b', 'c']) await enqueue(sender, thread, `echo ${word} >>ran`, word);
  await client.call('ping');
  expect(client.paramsOf('thread/queueChanged').at(-1).queue).toMatchObject({
    depth: 3,
    ids: ['q1', 'q2', 'q3'],
    clientMutationIds: ['a', 'b', 'c'],
    texts: ['echo a >>ran', 'echo b >>ran', 'echo c >>ran'],
  });

  const cancel = { ...mutation(thread), index: 1, expectedEntryId: 'q2' };
  for (const disposition of ['applied', 'replayed']) {
    expect(await sender.call('turn/cancelQueued', cancel)).toMatchObject({
      removedText: 'echo b >>ran',
      receipt: { disposition, projectionState: 'removed' },
    });
  }
  expect(sender.heard).toEqual([]);
  const refusals: [string, object, object][] = [
    ['turn/cancelQueued', { index: 1, expectedEntryId: 'q2' }, { code: -32013 }],
    ['thread/clear', {}, { code: -32013, mutationOutcome: 'notAccepted' }],
    ['turn/start', { clientMutationId: 'a', input: says('true') }, { code: -32600 }],
    ['turn/steer', { input: says('true') }, { code: -32014, retryDisposition: 'none' }],
  ];
  for (const [method, params, error] of refusals) {
    expect(await sender.refusal(method, { ...mutation(thread), ...params })).toMatchObject(error);
  }

  host.release('go');
  await expect.poll(() => statusOf(client, thread)).toBe('idle');
  const retries = ['a', 'b'].map((word) => enqueue(sender, thread, `echo ${word} >>ran`, word));
  expect((await Promise.all(retries)).map(({ receipt }) => receipt)).toMatchObject([
    { disposition: 'replayed', projectionState: 'reflected', queueEntryIds: ['q1'] },
    { disposition: 'replayed', projectionState: 'removed', queueEntryIds: ['q2'] },
  ]);
  await enqueue(sender, thread, 'cat ran');
  expect((await client.outcome(thread)).output).toBe('a\nc\n');
  const revisions = client.paramsOf('thread/queueChanged').map(({ queue }) => queue.revision);
  expect(revisions).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
});

test('a bounded queue outlives its process and waits for a resume', async ({ host, client }) => {
  const thread = await host.startThread(client, waitFor('never'));
  const { ref } = thread.evener;
  const large = `: ${'x'.repeat(60_000)}`;
  for (const command of [large, large, 'echo last']) await enqueue(client, thread, command);
  expect(
    await client.refusal('turn/queue', { ...mutation(thread), input: says(large) }),
  ).toMatchObject({ message: expect.stringContaining('128 KiB'), mutationOutcome: 'notAccepted' });

  process.kill(host.sessionPid(thread), 'SIGKILL');
  await host.stop();
  await host.start();
  const later = await host.dial();
  expect((await later.read(thread)).thread.evener.queue).toMatchObject({ depth: 3 });
  await later.call('turn/cancelQueued', { ...mutation(thread), index: 0, expectedEntryId: 'q1' });
  expect((await later.read(thread)).thread.evener).toMatchObject({
    turnCount: 1,
    queue: { ids: ['q2', 'q3'] },
  });

  await later.call('thread/resume', { ref });
  await expect.poll(() => statusOf(later, thread)).toBe('idle');
  expect(await later.lastTurn(thread)).toMatchObject({
    id: 'turn_m3',
    items: [{}, { output: 'last\n' }],
  });
});

test('an interrupt that names its turn leaves the next one alone', async ({ host, client }) => {
  const thread = await host.startThread(client, waitFor('never'));
  await enqueue(client, thread, `${waitFor('go')}; echo next`);
  const interrupt = { ...mutation(thread), expectedTurnId: 'turn_m1' };
  for (const disposition of ['applied', 'replayed']) {
    const { receipt } = await client.call('turn/interrupt', interrupt);
    expect(receipt).toMatchObject({ disposition, turnId: 'turn_m1' });
  }
  const late = await client.refusal('turn/interrupt', { ...interrupt, ...mutation(thread) });
  expect(late).toMatchObject({ code: -32013, mutationOutcome: 'notAccepted' });
  host.release('go');
  expect((await client.outcome(thread)).output).toBe('next\n');
});

test.for([
  ['a stop', 'thread/shutdown', false],
  ['a force stop', 'evener/thread/forceStop', false],
  ['a stop of a dead process', 'thread/shutdown', true],
] as const)('%s drops the queue, and says so', async ([, method, isDead], { host, client }) => {
  const thread = await host.startThread(client, waitFor('never'));
  const { ref } = thread.evener;
  await enqueue(client, thread, 'echo stale >>ran', 'stale');
  if (isDead) process.kill(host.sessionPid(thread), 'SIGKILL');
  await client.call(method, { ref });
  expect((await client.read(thread)).thread.evener.queue).toEqual({ revision: 2 });

  const later = await host.dial();
  await later.call('thread/resume', { ref });
  const { receipt } = await enqueue(later, thread, 'echo stale >>ran', 'stale');
  expect(receipt).toMatchObject({ disposition: 'replayed', projectionState: 'removed' });
  await enqueue(later, thread, 'echo fresh >>ran; cat ran');
  expect((await later.outcome(thread)).output).toBe('fresh\n');
  const items = (await later.read(thread)).thread.turns!.flatMap((turn) => turn.items!);
  expect(items.filter(({ eventKind }) => eventKind === 'warning')).toMatchObject([
    { text: expect.stringMatching(/did not run: echo stale >>ran$/) },
  ]);
});

test('a prompt does not run again when the lines of its turn are damaged', async ({
  host,
  client,
}) => {
  const thread = await host.startThread(client);
  const { ref } = thread.evener;
  const sent = { ...mutation(thread), input: says('echo sent >>ran') };
  await client.call('turn/start', sent);
  await client.outcome(thread);
  await enqueue(client, thread, 'echo queued >>ran');
  await client.outcome(thread);
  await client.call('thread/shutdown', { ref });
  const path = join(host.sessionDirectory(thread), 'transcript.jsonl');
  const lines = readFileSync(path, 'utf8').split('\n');
  const isDamaged = (line: string, index: number) => index === 0 || line.includes('turn_m2');
  writeFileSync(
    path,
    lines.map((line, index) => (isDamaged(line, index) ? `\0${line}` : line)).join('\n'),
  );

  await client.call('thread/resume', { ref });
  expect((await client.call('turn/start', sent)).receipt.disposition).toBe('replayed');
  expect((await client.run(thread, 'cat ran')).output).toBe('sent\nqueued\n');
});
