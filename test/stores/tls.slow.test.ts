import { chown, copyFile, mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { createServer } from 'node:tls';
import { Redis } from 'ioredis';
import { sql } from 'kysely';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { requireProgram } from '#embedded/locate';
import { freePort } from '#embedded/ports';
import { run } from '#embedded/run';
import { findOnPath } from '#embedded/search-path';
import { openDatabase } from '#store/database';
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
    DATABASE_URL: postgresUrl(`sslmode=verify-full&sslrootcert=${certificates.ca}`),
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

test('a mode that checks less than it did in 0.1.0 is warned about', async () => {
  const replica = await tryReplica({ DATABASE_URL: postgresUrl('sslmode=require') }).listening;

  expect(replica.output).toMatch(/"warn".*sslmode=require does not check.*verify-full/);
  expect((await fleet.rest(replica).get('/v1/doctor')).checks).toContainEqual(
    expect.objectContaining({ name: 'Postgres', fix: 'Use sslmode=verify-full.' }),
  );
});

test('every sslmode connects as psql does', async () => {
  await mkdir(join(fleet.dir, 'other'));
  const stranger = await makeCertificates(join(fleet.dir, 'other'), 'DNS:localhost');
  const rules = join(fleet.dir, 'pg/server/data/pg_hba.conf');
  const only =
    'hostssl all tls all trust\nhostnossl all plain all trust\nhost all tls,plain all reject';
  await writeFile(rules, `${only}\n${await readFile(rules, 'utf8')}`);
  await fleet.sql('create role tls login; create role plain login; select pg_reload_conf()');
  vi.stubEnv('HOME', fleet.dir);
  onTestFinished(() => void vi.unstubAllEnvs());
  const query = 'select ssl::text from pg_stat_ssl where pid = pg_backend_pid()';
  const urls = ['', 'disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'].flatMap(
    (mode) =>
      [
        postgresUrl(''),
        ...['tls', 'plain'].map((role) => postgresUrl('').replace('//drover', `//${role}`)),
        // The certificate does not name this address.
        ...(mode ? [certificates.ca, stranger.ca] : []).map(
          (ca) => `${fleet.postgres.url}?sslrootcert=${ca}&`,
        ),
      ].map((url) => (mode ? `${url}sslmode=${mode}` : url)),
  );

  const { path } = await requireProgram('postgres');
  const psql = (await findOnPath('psql')) ?? join(dirname(path), 'psql');
  const outcomes = new Set<string>();
  for (const url of urls) {
    const db = openDatabase(url);
    const [ours, libpq] = await Promise.all([
      sql
        .raw<{ ssl: string }>(query)
        .execute(db)
        .then(
          ({ rows }) => rows[0]!.ssl,
          () => 'refused',
        ),
      run([psql, '-XAtwc', query, url]).then(
        (text) => text.trim(),
        () => 'refused',
      ),
    ]);
    await db.destroy();
    expect(ours, url).toBe(libpq);
    outcomes.add(ours);
  }
  expect(outcomes).toEqual(new Set(['true', 'false', 'refused']));
});

test.each([
  ['a misspelt mode', () => postgresUrl('sslmode=required'), /is no sslmode/],
  ['an unknown authority', () => postgresUrl('sslmode=verify-full'), /unable to verify/],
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
