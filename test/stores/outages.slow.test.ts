import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import pg from 'pg';
import { afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { installedDigest, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, holdAt, hubStarts } from '#test/support/releases';

const fleet = useFleet({ replicas: 0, release: null, tcp: true, env: { DROVER_LEASE_MS: '2000' } });
let newDigest = '';

beforeAll(async () => {
  await fleet.startReplica();
  await addTestRelease(fleet, 'old');
  newDigest = (await addTestRelease(fleet, 'new')).digest;
});
afterEach(async () => {
  await Promise.all(fleet.live.slice(1).map((replica) => replica.stop()));
});

async function onRedis(...command: [string, ...string[]]) {
  const redis = new Redis(fleet.redis.url);
  return redis.call(...command).finally(() => redis.disconnect());
}

async function proxyFor(url: string) {
  const proxy = await Proxy.start(Number(new URL(url).port));
  onTestFinished(() => proxy.close());
  return proxy;
}

/** Leaves one replica, which takes no jobs. */
async function stopWorkers() {
  const workers = fleet.live;
  await fleet.startReplica({}, 'relay');
  await Promise.all(workers.map((worker) => worker.stop()));
  onTestFinished(async () => {
    const relays = fleet.live;
    await fleet.startReplica();
    await Promise.all(relays.map((relay) => relay.stop()));
  });
}

test('flushing Redis loses neither a queued operation nor a queued job', async () => {
  const [deployed, planned] = await Promise.all([fleet.attachHost(), fleet.attachHost()]);
  const { token } = await fleet.api.post(`/v1/hosts/${deployed.name}/plan`, { version: 'new' });
  await stopWorkers();
  const operation = await fleet.api.post(`/v1/hosts/${deployed.name}/deploy`, { token });
  const planning = fleet.api.post(`/v1/hosts/${planned.name}/plan`);
  await expect.poll(() => onRedis('keys', '*:row-*')).toHaveLength(2);

  await onRedis('flushall');
  await fleet.startReplica({}, 'worker');

  expect(await planning).toMatchObject({ outcome: 'planned' });
  expect(await fleet.api.finished(operation)).toMatchObject({ state: 'complete' });
  expect(await installedDigest(deployed)).toBe(newDigest);
});

test('a Redis that may evict is warned about at start', async () => {
  expect(fleet.live[0]!.output).not.toContain('maxmemory-policy');
  await onRedis('config', 'set', 'maxmemory-policy', 'volatile-lru');
  onTestFinished(async () => {
    await onRedis('config', 'set', 'maxmemory-policy', 'noeviction');
  });

  expect((await fleet.startReplica()).output).toMatch(/"level":"warn".*volatile-lru.*noeviction/);
});

test('without Redis only jobs answer 503, and work resumes when it returns', async () => {
  const [host, other] = await Promise.all([fleet.attachHost(), fleet.attachHost()]);
  const rpc = await fleet.rpc();
  const held = await holdAt(host, 'start-new');
  const running = await fleet.api.startDeploy(host.name, { version: 'new' });
  await held.reached();

  await fleet.redis.stop();
  await held.release();

  expect(await fleet.api.finished(running)).toMatchObject({ state: 'complete' });
  expect(await fleet.api.send('POST', `/v1/hosts/${host.name}/plan`)).toMatchObject({
    status: 503,
    body: { code: 'store_unavailable', detail: expect.stringContaining('Redis') },
  });
  expect(await fleet.api.get('/readyz')).toEqual({
    status: 'degraded',
    postgres: 'ok',
    jobs: 'unreachable',
  });
  const thread = await rpc.startSession(host);
  const { turn } = await rpc.startTurn(thread, 'echo no redis');
  expect(await rpc.finishedCommand(thread, turn.id)).toMatchObject({ output: 'no redis\n' });
  await fleet.addHost();
  const waiting = await fleet.api.post(`/v1/hosts/${other.name}/restart`);
  // Longer than a worker blocks on an empty queue, which is the outage that leaves some deaf.
  await expect.poll(async () => Date.now() - Date.parse(waiting.createdAt)).toBeGreaterThan(7_000);
  expect(await fleet.api.get(`/v1/operations/${waiting.id}`)).toMatchObject({ state: 'pending' });

  await fleet.startRedis();

  expect(await fleet.api.finished(waiting)).toMatchObject({ state: 'complete' });
  await expect.poll(() => fleet.api.get('/readyz')).toMatchObject({ status: 'ready' });
  expect(await fleet.api.post(`/v1/hosts/${host.name}/plan`)).toMatchObject({ outcome: 'planned' });
});

test('a replica whose Redis connections vanish silently hears and works again', async () => {
  const host = await fleet.attachHost();
  await stopWorkers();
  const proxy = await proxyFor(fleet.redis.url);
  const deafened = await fleet.startReplica({ REDIS_URL: proxy.inFrontOf(fleet.redis.url) });
  const listener = await fleet.rpc(deafened);

  proxy.vanish();
  const operation = await fleet.api.post(`/v1/hosts/${host.name}/restart`);

  expect(await fleet.api.finished(operation)).toMatchObject({ state: 'complete' });
  await expect
    .poll(async () => {
      await fleet.api.ok('PUT', '/v1/credentials/openai', { value: 'sk-test' });
      return listener.received('evener/auth/updated');
    })
    .not.toEqual([]);
  expect(await fleet.rest(deafened).post(`/v1/hosts/${host.name}/plan`)).toMatchObject({
    outcome: 'planned',
  });
});

test('ending an idle and a busy Postgres backend costs one 503', async () => {
  const blocker = new pg.Client(fleet.postgres.url);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query('begin; lock table releases');
  const blocked = fleet.api.send('GET', '/v1/releases');
  const backends = `from pg_stat_activity where application_name = 'drover'`;
  await expect
    .poll(() => fleet.sql(`select ${backends} and wait_event_type = 'Lock'`))
    .not.toEqual([]);

  await fleet.sql(`select pg_terminate_backend(pid) ${backends}`);
  await blocker.query('rollback');

  expect(await blocked).toMatchObject({ status: 503, body: { code: 'store_unavailable' } });
  await expect.poll(() => fleet.api.send('GET', '/v1/releases')).toMatchObject({ status: 200 });
});

test('a deploy and a stream ride out a restart of Postgres', async () => {
  const [host, streaming] = await Promise.all([fleet.attachHost(), fleet.attachHost()]);
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(streaming);
  const { turn } = await rpc.startTurn(
    thread,
    'until [ -e go ]; do sleep 0.05; done; echo through',
  );
  const held = await holdAt(host, 'verify-new');
  const operation = await fleet.api.startDeploy(host.name, { version: 'new' });
  await held.reached();

  await fleet.postgres.stop();
  await held.release();
  await writeFile(join(streaming.home, 'go'), '');

  expect(await fleet.api.send('GET', '/v1/hosts')).toMatchObject({
    status: 503,
    body: { code: 'store_unavailable' },
  });
  expect(await fleet.api.send('GET', '/readyz')).toMatchObject({
    status: 503,
    body: { postgres: 'unreachable' },
  });
  expect(await fleet.api.get('/healthz')).toEqual({ status: 'ok' });
  expect(await rpc.finishedCommand(thread, turn.id)).toMatchObject({ output: 'through\n' });
  expect(JSON.stringify(rpc.received('history/updated'))).toContain('through\\n');
  await expect.poll(() => fleet.live[0]!.output).toContain(`"operation":${Number(operation.id)},`);

  await fleet.startPostgres();

  await expect.poll(() => fleet.api.send('GET', '/readyz')).toMatchObject({ status: 200 });
  expect(await fleet.api.finished(operation)).toMatchObject({ state: 'complete' });
  expect(await hubStarts(host)).toEqual(['old', 'new']);
});

test('a replica cut off from Postgres stops forwarding, and another finishes its deploy', async () => {
  const [host, streaming] = await Promise.all([fleet.attachHost(), fleet.attachHost()]);
  await stopWorkers();
  const proxy = await proxyFor(fleet.postgres.url);
  const cutOff = await fleet.startReplica({
    DATABASE_URL: proxy.inFrontOf(fleet.postgres.url),
    DROVER_SILENCE_MS: '3000',
  });
  await expect
    .poll(() => fleet.api.host(streaming.name))
    .toMatchObject({ attached: true, watcher: cutOff.name });
  const rpc = await fleet.rpc(cutOff);
  const { ref } = (await rpc.startSession(streaming)).evener;
  const held = await holdAt(host, 'verify-new');
  const operation = await fleet.api.startDeploy(host.name, { version: 'new' });
  await held.reached();

  proxy.cut();
  await held.release();
  await fleet.startReplica({}, 'worker');

  expect(await fleet.api.finished(operation)).toMatchObject({ state: 'complete' });
  expect(await rpc.client.closed).toMatch(/1013.*Postgres/);
  await expect(fleet.rpc(cutOff)).rejects.toThrow('503');

  proxy.restore();

  const read = async () => (await fleet.rpc(cutOff)).call('thread/read', { ref });
  await expect.poll(read).toHaveProperty('thread');
  await expect.poll(() => cutOff.output).toMatch(/"operation":\d+,"msg":"the gate of/);
  expect(await hubStarts(host)).toEqual(['old', 'new']);
});
