import { expect } from 'vitest';
import type { Turn } from '#appwire/threads';
import { saveSession } from '#test/support/saved-session';
import { type Client, test } from './fixture.ts';

/** Every item, oldest first, and the median time that a page took. */
async function pageThrough(client: Client, ref: string, selection: object = {}) {
  const latest = await client.call('thread/read', { ref, includeTurns: true, ...selection });
  const turns: Turn[] = latest.thread.turns;
  const times: number[] = [];
  for (let cursor = latest.olderCursor; cursor;) {
    const start = performance.now();
    const page = await client.call('thread/turns/list', { ref, cursor, ...selection });
    times.push(performance.now() - start);
    turns.unshift(...page.data);
    cursor = page.nextCursor;
  }
  const pageMs = times.sort((a, b) => a - b)[times.length >> 1]!;
  return { items: turns.flatMap((turn) => turn.items!), pageMs };
}

test('500 saved sessions list quickly', async ({ host }) => {
  const ids = Array.from({ length: 500 }, (_, i) => saveSession(host, 1, i * 1000, `/p${i % 20}`));
  await host.start();
  const client = await host.dial();
  const times: number[] = [];
  for (let round = 0; round < 5; round++) {
    const start = performance.now();
    const { data } = await client.call('thread/list', { limit: 500 });
    times.push(performance.now() - start);
    expect(data.map(({ id }: any) => id)).toEqual(ids.toReversed());
  }
  expect(Math.min(...times)).toBeLessThan(500);
  expect((await client.call('thread/list')).data).toHaveLength(100);
  const { data: recent } = await client.call('evener/projects/recent');
  expect(recent).toEqual(Array.from({ length: 15 }, (_, i) => `/p${19 - i}`));
});

test('10,000 items from the first build open whole and page quickly', async ({ host, client }) => {
  const id = saveSession(host, 5000, 1);
  const ref = `local:${id}`;
  const commands = Array.from({ length: 5000 }, (_, i) => `echo ${i}`);

  const saved = await pageThrough(client, ref);
  expect(saved.items.map(({ text, output }) => text ?? output)).toEqual(
    commands.flatMap((command, i) => [command, `${i}\n`]),
  );
  expect(saved.pageMs).toBeLessThan(50);

  const { thread } = await client.call('thread/resume', { ref });
  expect(thread).toMatchObject({ id, preview: 'echo 0', evener: { instanceId: id } });
  expect((await client.run(thread, 'echo new')).turnId).toBe('turn_m5001');
  const talk = { includeToolCalls: false, includeToolCallIntents: false };
  const live = await pageThrough(client, ref, talk);
  expect(live.items.map(({ text }) => text)).toEqual([...commands, 'echo new']);
  expect(live.pageMs).toBeLessThan(50);

  // The first read of the saved session is still cached, and must not hide the new turn.
  await client.call('thread/shutdown', { ref });
  expect((await client.lastTurn(thread))!.id).toBe('turn_m5001');
});
