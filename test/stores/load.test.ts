// What a replica asks of Postgres when it is idle, and how it shares it out when it is not.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { SYSTEM } from '#api/actor';
import { START } from '#events/cursor';
import { selectEvents } from '#events/read';
import { EventTail } from '#events/tail';
import { openDatabase } from '#store/database';
import { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { ScriptedHub } from '#test/support/scripted-hub';

const fleet = useFleet({ replicas: 0, release: null, ownPostgres: true });
const queryLog = () => join(fleet.dir, 'queries');

beforeAll(async () => {
  const preload = new URL('../support/fixtures/log-queries.mjs', import.meta.url);
  await fleet.startReplica({ NODE_OPTIONS: `--import=${preload.href}`, QUERY_LOG: queryLog() });
});

/** Makes every search wait in Postgres, until the returned function is called. */
async function blockSearches() {
  const blocker = new pg.Client(fleet.postgres.url);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query('begin; lock table search_sessions');
  return () => blocker.query('rollback');
}

const blocked = async () =>
  (
    await fleet.sql(`select from pg_stat_activity
      where datname = current_database() and wait_event_type = 'Lock'`)
  ).length;
const times = <Item>(length: number, make: (n: number) => Item) =>
  Array.from({ length }, (_, n) => make(n));

test("one token's searches, over both doors and from tokens it made, leave room for others", async () => {
  const greedy = await fleet.api.withToken(['read']);
  const child = await greedy.withToken(['read']);
  const socket = await Rpc.connect(child.url, child.token);
  onTestFinished(() => socket.client.close());
  const unblock = await blockSearches();

  const overRest = times(20, () => greedy.send('GET', '/v1/search?q=word'));
  const overRpc = times(20, () => socket.call('evener/search', { query: 'word' }));

  await expect.poll(blocked).toBeGreaterThanOrEqual(4);
  expect(await fleet.api.send('GET', '/v1/hosts')).toMatchObject({ status: 200 });
  expect(await blocked()).toBeLessThan(8);
  await unblock();
  expect((await Promise.all(overRest)).map(({ status }) => status)).toEqual(times(20, () => 200));
  await Promise.all(overRpc);
});

test('calls that wait end with their token, and do not run', async () => {
  const greedy = await fleet.api.withToken(['read']);
  const unblock = await blockSearches();
  const statuses: number[] = [];
  const calls = times(20, async () => {
    statuses.push((await greedy.send('GET', '/v1/search?q=word')).status);
  });
  await expect.poll(blocked).toBeGreaterThanOrEqual(3);

  await fleet.api.ok('DELETE', `/v1/tokens/${greedy.id}`);

  await expect.poll(() => statuses.slice(0, 12)).toEqual(times(12, () => 401));
  await unblock();
  await Promise.all(calls);
});

test('a replica renews its lease and runs its timers while callers hold all their connections', async () => {
  const callers = await Promise.all(times(16, () => fleet.api.withToken(['read'])));
  const unblock = await blockSearches();
  const calls = callers.map((caller) => caller.send('GET', '/v1/search?q=word'));
  await expect.poll(blocked).toBeGreaterThanOrEqual(7);

  await fleet.sql('update replicas set version = null');
  await fleet.sql('update installation set scrub_due_at = now()');

  await expect
    .poll(() => fleet.sql('select version, scrub_due_at from replicas, installation'))
    .toEqual([{ version: expect.any(String), scrub_due_at: null }]);
  expect(await blocked()).toBeLessThanOrEqual(8);
  await unblock();
  await Promise.all(calls);
});

test("an event stream does not wait behind another token's, and streams that are alike share a read", async () => {
  let queries = 0;
  const db = openDatabase(fleet.postgres.url).withPlugin({
    transformQuery: ({ node }) => node,
    transformResult: async ({ result }) => (queries++, result),
  });
  onTestFinished(() => db.destroy());
  const tail = new EventTail(db);
  const served: string[] = [];
  const follow = async (id: string, by: string) => {
    const actor = { ...SYSTEM, token: { id, generation: 1, rateKey: id } };
    const matching = selectEvents(db, actor, { actor: by });
    await tail.follow(actor, matching, START, new AbortController().signal).next();
    served.push(id);
  };

  await Promise.all([...times(50, (n) => follow('greedy', `a${n}`)), follow('other', 'a')]);
  expect(served.indexOf('other')).toBe(1);

  queries = 0;
  await Promise.all(times(500, () => follow('greedy', 'a')));
  expect(queries).toBeLessThan(10);
});

test('with a host and a client that do nothing, a replica only polls and renews its lease', async () => {
  await ScriptedHub.attach(fleet, 'idle');
  await fleet.rpc();
  const isPoll = (query: string) => query.startsWith('select * from (');
  const others = () =>
    readFileSync(queryLog(), 'utf8')
      .split('\n')
      .slice(-8, -1)
      .filter((query) => !isPoll(query) && !query.startsWith('insert into "replicas"'));

  await expect.poll(others).toEqual([]);
});

test("a replica whose clock is off writes the database's times, and the doctor names it", async () => {
  const clocks = async () =>
    (await fleet.api.get('/v1/doctor')).checks.find(({ name }: any) => name === 'clocks');
  expect(await clocks()).toMatchObject({ status: 'ok' });
  const preload = new URL('../support/fixtures/wrong-clock.mjs', import.meta.url);

  const wrong = await fleet.startReplica({ NODE_OPTIONS: `--import=${preload.href}` }, 'relay');

  await expect.poll(clocks).toMatchObject({
    status: 'warning',
    detail: expect.stringMatching(/replica-2 is 259\d{4} s ahead/),
  });
  const { to } = await fleet.rest(wrong).get('/v1/usage');
  expect(Date.parse(to)).toBeLessThan(Date.now());
});
