// A proxy stands for the address that a failover moves. It closes no connection when it does.
import { appendFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { requireProgram } from '#embedded/locate';
import { freePort } from '#embedded/ports';
import { startPostgres } from '#embedded/postgres';
import { run } from '#embedded/run';
import { startServerProcess } from '#embedded/server-process';
import { stopBySignal } from '#embedded/watchdog';
import { useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { DROVER, Replica } from '#test/support/replica';

const fleet = useFleet({ replicas: 0, release: null, tcp: true });
const portOf = (url: string) => Number(new URL(url).port);
const readiness = () => fleet.api.send('GET', '/readyz');
let postgresAddress: Proxy;
let redisAddress: Proxy;

beforeAll(async () => {
  postgresAddress = await Proxy.start(portOf(fleet.postgres.url));
  redisAddress = await Proxy.start(portOf(fleet.redis.url));
  await fleet.startReplica({
    DATABASE_URL: postgresAddress.inFrontOf(fleet.postgres.url),
    REDIS_URL: redisAddress.inFrontOf(fleet.redis.url),
  });
  await fleet.addRelease('1');
  return () => [postgresAddress, redisAddress].forEach((proxy) => proxy.close());
});

async function anotherRedis(...flags: string[]) {
  const { path, env } = await requireProgram('redis');
  const [port, { password }] = [await freePort(), new URL(fleet.redis.url)];
  const secured = ['--bind', '127.0.0.1', '--requirepass', password, '--masterauth', password];
  const server = await startServerProcess({
    name: 'Redis',
    command: [path, '--port', String(port), '--save', '', ...secured, ...flags],
    options: { cwd: fleet.dir, env },
    logFile: join(fleet.dir, `redis-${port}.log`),
    readyLine: /ready to accept connections/i,
    stopScript: stopBySignal('TERM'),
  });
  onTestFinished(() => server.stop());
  return `redis://:${password}@127.0.0.1:${port}`;
}

async function onRedis(url: string, ...command: [string, ...(string | number)[]]) {
  const redis = new Redis(url);
  return redis.call(...command).finally(() => redis.disconnect());
}

test('a replica led to a Postgres standby is unready, and finds the primary again', async () => {
  const standbyDir = join(fleet.dir, 'standby');
  await fleet.postgres.stop();
  await run(['cp', '-a', join(fleet.dir, 'pg'), standbyDir]);
  await fleet.startPostgres();
  await rm(join(standbyDir, 'port'));
  await writeFile(join(standbyDir, 'server/data/standby.signal'), '');
  const follow = `primary_conninfo = '${fleet.postgres.url}'\n`;
  await appendFile(join(standbyDir, 'server/data/postgresql.auto.conf'), follow);
  const standby = await startPostgres(standbyDir, { durable: false, tcp: true });
  onTestFinished(standby.stop);

  postgresAddress.targetPort = portOf(standby.url);
  postgresAddress.cut();
  postgresAddress.restore();

  await expect.poll(readiness).toMatchObject({ status: 503, body: { postgres: 'read_only' } });
  expect(await fleet.api.send('PUT', '/v1/credentials/openai', { value: 'sk-1' })).toMatchObject({
    status: 503,
    body: { code: 'store_unavailable' },
  });
  const env = { ...fleet.env, DATABASE_URL: standby.url };
  await run([process.execPath, DROVER, 'backup', join(fleet.dir, 'backup')], {
    env,
  });

  postgresAddress.targetPort = portOf(fleet.postgres.url);

  await expect.poll(readiness).toMatchObject({ status: 200 });
  await fleet.api.ok('PUT', '/v1/credentials/openai', { value: 'sk-1' });
});

test('connections that turn read-only are all replaced', async () => {
  const backends = `select pid from pg_stat_activity where application_name = 'drover'`;
  await Promise.all([1, 2, 3, 4].map(() => fleet.api.get('/v1/hosts')));
  const before = (await fleet.sql(backends)).map(({ pid }) => pid);

  await fleet.sql('alter system set default_transaction_read_only = on');
  await fleet.sql('select pg_reload_conf()');

  await expect.poll(readiness).toMatchObject({ status: 503, body: { postgres: 'read_only' } });
  await expect.poll(() => fleet.sql(`${backends} and pid = any($1)`, [before])).toEqual([]);

  await fleet.sql('alter system reset default_transaction_read_only');
  await fleet.sql('select pg_reload_conf()');

  await expect.poll(readiness).toMatchObject({ status: 200 });
});

test('a replica left on a demoted Redis is unready, then works and is heard on the new one', async () => {
  const [host, old] = [await fleet.attachHost(), fleet.redis.url];
  const promoted = await anotherRedis('--replicaof', '127.0.0.1', String(portOf(old)));

  await onRedis(promoted, 'replicaof', 'no', 'one');
  await onRedis(old, 'replicaof', '127.0.0.1', portOf(promoted));

  await expect.poll(readiness).toMatchObject({ status: 503, body: { jobs: 'read_only' } });
  const env = { DROVER_URL: fleet.live[0]!.url, DROVER_TOKEN: fleet.token };
  await expect(run([process.execPath, DROVER, 'status'], { env })).rejects.toThrow(
    'unready: jobs are read_only',
  );

  redisAddress.targetPort = portOf(promoted);

  await expect.poll(readiness).toMatchObject({ status: 200, body: { status: 'ready' } });
  expect(await fleet.api.post(`/v1/hosts/${host.name}/plan`)).toMatchObject({ outcome: 'planned' });
  const listener = await fleet.rpc(await fleet.startReplica({ REDIS_URL: promoted }, 'relay'));
  await expect
    .poll(async () => {
      await fleet.api.ok('PUT', '/v1/credentials/openai', { value: 'sk-test' });
      return listener.received('evener/auth/updated');
    })
    .not.toEqual([]);
  await expect.poll(() => onRedis(old, 'pubsub', 'channels')).toEqual([]);
});

test('a Redis cluster stops the start, with or without its slots', async () => {
  const bus = String(await freePort());
  const REDIS_URL = await anotherRedis('--cluster-enabled', 'yes', '--cluster-port', bus);
  const expectRefusal = async () => {
    const replica = new Replica('trial', { ...fleet.env, REDIS_URL });
    onTestFinished(() => replica.kill().then(() => {}));
    await expect(replica.listening).rejects.toThrow(/REDIS_URL cannot be used.*cluster mode/);
  };

  await expectRefusal();
  await onRedis(REDIS_URL, 'cluster', 'addslotsrange', 0, 16383);
  await expect.poll(() => onRedis(REDIS_URL, 'cluster', 'info')).toContain('cluster_state:ok');
  await expectRefusal();
});
