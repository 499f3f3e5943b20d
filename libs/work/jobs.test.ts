import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { sql } from 'kysely';
import { afterAll, afterEach, expect, onTestFinished, test } from 'vitest';
import { SYSTEM } from '#api/actor';
import { DroverError } from '#api/error';
import { startPostgres } from '#embedded/postgres';
import { startRedis } from '#embedded/redis';
import { makeScratchDir } from '#embedded/scratch';
import { openDatabase, transact } from '#store/database';
import { migrate } from '#store/migrate';
import { Wakeups } from '#store/wakeups';
import { type FeatureWork, startFeatures } from './feature.ts';
import { handle, type JobKind, Jobs } from './jobs.ts';
import { JobQueue } from './redis-queue.ts';

const dir = await makeScratchDir('drover-work');
const postgres = await startPostgres(join(dir, 'postgres'), { durable: false });
const redis = await startRedis(join(dir, 'redis'));
await migrate(postgres.url);
const db = openDatabase(postgres.url);
const wakeups = new Wakeups(redis.url, 'test');
const log = { info() {}, warn() {}, error() {} };
const context = { db, wakeups, log, timing: { leaseMs: 1000 } };
const connect = () =>
  new JobQueue({ url: redis.url, namespace: 'test', name: 'jobs', leaseMs: 1000, log });
const producer = connect();
const jobs = new Jobs(context, producer);

afterEach(() => db.deleteFrom('jobs').execute());
afterAll(async () => {
  producer.close();
  wakeups.close();
  await db.destroy();
  await Promise.all([postgres.stop(), redis.stop()]);
  await rm(dir, { recursive: true });
});

const KIND: JobKind<string, unknown> = { name: 'example', timeoutMs: 60_000 };
const job = (input: string, more = {}) => ({ actor: SYSTEM, host: 'alpha', input, ...more });
const outcomes = async () =>
  (await db.selectFrom('jobs').select('outcome').execute()).map((row) => row.outcome);

function startWorker(feature: FeatureWork, through = db) {
  const queue = connect();
  const stop = startFeatures({ ...context, db: through }, { jobs: queue }, [feature]);
  onTestFinished(() => stop().then(() => queue.close()));
}

test('a key merges the jobs that wait, and one that comes during a run is run after it', async () => {
  const seen: string[] = [];
  const gate = new EventTarget();
  await jobs.enqueue(KIND, job('late', { key: 'k', delayMs: 3_600_000 }));
  await jobs.enqueue(KIND, job('first', { key: 'k' }));
  const handler = handle(KIND, async ({ input, resumed }) => {
    seen.push(input);
    if (input === 'first') await once(gate, 'open');
    return { input, resumed };
  });
  startWorker({ jobs: [handler] });
  startWorker({ jobs: [handler] });
  await expect.poll(() => seen).toEqual(['first']);

  for (const input of ['second', 'third']) await jobs.enqueue(KIND, job(input, { key: 'k' }));
  expect(await outcomes()).toEqual([null]);
  expect(seen).toEqual(['first']);
  gate.dispatchEvent(new Event('open'));

  await expect.poll(outcomes).toEqual([{ result: { input: 'third', resumed: false } }]);
  expect(seen).toEqual(['first', 'third']);
  await jobs.enqueue(KIND, job('fourth', { key: 'k' }));
  await expect.poll(outcomes).toEqual([{ result: { input: 'fourth', resumed: false } }]);
});

test('a job that fails or times out is tried again after each backoff, until that gives up', async () => {
  const starts: number[] = [];
  const codes: string[] = [];
  const backoff = (failures: number, { code }: DroverError) => {
    codes.push(code);
    return [600, 0, 0, 0, 0, 0][failures];
  };
  const handler = handle({ ...KIND, timeoutMs: 200, backoff }, async ({ signal }) => {
    if (starts.push(performance.now()) === 2) await once(signal, 'abort');
    throw new DroverError('conflict', 'Not yet.', '');
  });
  startWorker({ jobs: [handler] });
  await jobs.enqueue(KIND, job('only'));

  await expect.poll(outcomes).toMatchObject([{ error: { code: 'conflict' } }]);
  expect(codes).toEqual(['conflict', 'timed_out', ...Array(5).fill('conflict')]);
  expect(starts[1]! - starts[0]!).toBeGreaterThan(600);
});

test('a job commits with its transaction, and a worker that lost it cannot finish it', async () => {
  const rolledBack = transact(db, async (tx) => {
    await jobs.enqueue(KIND, job('never'), tx);
    throw new Error('undone');
  });
  await expect(rolledBack).rejects.toThrow('undone');
  await transact(db, (tx) => jobs.enqueue(KIND, job('kept'), tx));
  let wasAborted = false;
  const handler = handle(KIND, async ({ resumed, signal }) => {
    if (resumed) return 'successor';
    await Promise.all([
      once(signal, 'abort'),
      sql`update jobs set attempts = attempts + 1`.execute(db),
    ]);
    wasAborted = true;
    return 'stale';
  });
  startWorker({ jobs: [handler] });

  await expect.poll(outcomes).toEqual([{ result: 'successor' }]);
  expect(wasAborted).toBe(true);
});

test('one query asks about every queue and timer, and a timer runs only when it has work', async () => {
  const queries: string[] = [];
  const watched = db.withPlugin({
    transformQuery: ({ node }) => (queries.push(JSON.stringify(node)), node),
    transformResult: async ({ result }) => result,
  });
  const ran = new Set<string>();
  const timer = (name: string, when: boolean) => ({
    name,
    when: sql<boolean>`${sql.lit(when)}`,
    run: async () => ran.add(name),
  });
  startWorker({ timers: [timer('busy', true), timer('idle', false)] }, watched);

  await expect.poll(() => queries.length).toBeGreaterThan(2);
  for (const query of queries.slice(0, 3)) expect(query).toMatch(/"jobs".*"busy".*"idle"/);
  expect([...ran]).toEqual(['busy']);
});
