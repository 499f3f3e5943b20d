import { chown, copyFile, readFile, stat, writeFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { Redis } from 'ioredis';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '#embedded/ports';
import { makeCertificates } from '#test/support/certificates';
import { useFleet } from '#test/support/fleet';
import { Replica } from '#test/support/replica';

const fleet = useFleet({ replicas: 0, release: null, tcp: true });
let certificates: Awaited<ReturnType<typeof makeCertificates>>;
let redisUrl = '';

beforeAll(async () => {
  certificates = await makeCertificates(fleet.dir, 'DNS:localhost');

  const data = join(fleet.dir, 'pg/server/data');
  const { uid, gid } = await stat(data);
  await copyFile(certificates.cert, join(data, 'server.crt'));
  await copyFile(certificates.key, join(data, 'server.key'));
  await chown(join(data, 'server.key'), uid, gid);
  await fleet.sql('alter system set ssl = on');
  await fleet.sql('select pg_reload_conf()');
  await vi.waitUntil(async () => (await fleet.sql('show ssl'))[0].ssl === 'on', 20_000);

  const port = await freePort();
  const redis = new Redis(fleet.redis.url);
  const files = ['tls-cert-file', certificates.cert, 'tls-key-file', certificates.key];
  await redis.call('config', 'set', ...files, 'tls-auth-clients', 'no', 'tls-port', String(port));
  redis.disconnect();
  redisUrl = `rediss://:${new URL(fleet.redis.url).password}@localhost:${port}`;
});

const postgresUrl = (query: string) =>
  `${fleet.postgres.url.replace('127.0.0.1', 'localhost')}?${query}`;

/** Not one of the fleet's, which must all start. */
function tryReplica(env: NodeJS.ProcessEnv) {
  const replica = new Replica('trial', { ...fleet.env, ...env });
  onTestFinished(() => replica.kill().then(() => {}));
  return replica;
}

test('a replica deploys over TLS to both stores, with every secret in a file', async () => {
  const secrets = {
    DATABASE_URL: postgresUrl(`sslmode=require&sslrootcert=${certificates.ca}`),
    REDIS_URL: redisUrl,
    DROVER_SECRET_KEY: fleet.secretKey,
  };
  const env: NodeJS.ProcessEnv = { NODE_EXTRA_CA_CERTS: certificates.ca };
  for (const [name, value] of Object.entries(secrets)) {
    await writeFile(join(fleet.dir, name), `${value}\n`);
    Object.assign(env, { [name]: '', [`${name}_FILE`]: join(fleet.dir, name) });
  }
  const replica = await fleet.startReplica(env);

  await fleet.addRelease('1');
  await fleet.addRelease('2');
  const { name } = await fleet.attachHost();
  expect(await fleet.api.deploy(name, { version: '2' })).toMatchObject({ state: 'complete' });
  expect(
    await fleet.sql(`select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid)
      where application_name = 'drover'`),
  ).toEqual([{ ssl: true }]);
  expect(replica.errors).toEqual([]);
  await replica.stop();
});

test.each([
  ['an unknown authority', () => postgresUrl('sslmode=require'), /unable to verify/],
  [
    "another server's certificate",
    () => `${fleet.postgres.url}?sslmode=verify-full&sslrootcert=${certificates.ca}`,
    /does not match/,
  ],
  ['a missing authority file', () => postgresUrl(`sslrootcert=${fleet.dir}/absent`), /ENOENT/],
  [
    'a wrong password',
    () => fleet.postgres.url.replace('@', 'x@'),
    /password authentication failed/,
  ],
])('Postgres with %s stops the start, and is named', async (_what, url, cause) => {
  const replica = tryReplica({ DATABASE_URL: url() });

  expect(await replica.exited).toBe(1);
  expect(replica.output).toContain('DATABASE_URL cannot be used');
  expect(replica.output).toMatch(cause);
  expect(replica.output).not.toContain(new URL(fleet.postgres.url).password);
});

test.each([
  ['an unknown authority', () => redisUrl, /unable to verify/],
  ['a wrong password', () => fleet.redis.url.replace('@', 'x@'), /WRONGPASS/],
  ['no password', () => fleet.redis.url.replace(/:\w+@/, ''), /NOAUTH/],
])('Redis with %s is named in a warning', async (_what, url, cause) => {
  const replica = await tryReplica({ REDIS_URL: url() }).listening;

  expect(replica.output).toMatch(cause);
  expect(replica.output).not.toContain(new URL(fleet.redis.url).password);
  expect(replica.errors).toEqual([]);
  expect(await fleet.rest(replica).get('/readyz')).toMatchObject({ status: 'degraded' });
});

test("Redis's name is sent in the handshake", async () => {
  const names = new Set<unknown>();
  const [cert, key] = await Promise.all([readFile(certificates.cert), readFile(certificates.key)]);
  const server = createServer({ cert, key }, (socket) => {
    names.add(socket.servername);
    socket.destroy();
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());

  await tryReplica({
    REDIS_URL: `rediss://localhost:${(server.address() as AddressInfo).port}`,
    NODE_EXTRA_CA_CERTS: certificates.ca,
  }).listening;

  await expect.poll(() => [...names]).toEqual(['localhost']);
});
