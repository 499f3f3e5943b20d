import { once } from 'node:events';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { sql } from 'kysely';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { dialAppWire } from '#appwire/dial';
import { openDatabase } from '#store/database';
import { Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { createDatabase, query } from '#test/support/lived-in';
import { Replica } from '#test/support/replica';

// One test fails a login on every route.
const fleet = useFleet({
  ownPostgres: true,
  release: null,
  env: { DROVER_FAILED_LOGIN_LIMIT: '0' },
});

function launch(env: NodeJS.ProcessEnv) {
  const replica = new Replica('extra', { ...fleet.env, ...env });
  onTestFinished(async () => {
    await replica.stop();
  });
  return replica;
}

test.each([
  ['DROVER_LISTEN', () => 'nine-two-eight-zero'],
  ['DROVER_LISTEN', () => new URL(fleet.api.url).host],
  ['DROVER_LEASE_MS', () => '10s'],
  ['DATABASE_URL', () => 'mysql://user:hunter2@host/db'],
  ['DATABASE_URL', () => fleet.postgres.url.replace('/drover?', '/missing?')],
  ['REDIS_URL', () => ''],
  ['DROVER_SECRET_KEY', () => 'hunter2'],
  ['DROVER_SECRET_KEY', () => 'hunter2'.repeat(5)],
])('a bad %s stops the start, and is named', async (name, value) => {
  const replica = launch({ [name]: value() });

  expect(await replica.exited).not.toBe(0);
  expect(replica.output).toContain(name);
  expect(replica.output).not.toMatch(/hunter2|\n\s+at /);
});

test('replicas that start together migrate an empty database once, and hold no lock after', async () => {
  await fleet.sql('create database together');
  const DATABASE_URL = fleet.postgres.url.replace('/drover?', '/together?');

  const replicas = await Promise.all([1, 2, 3].map(() => launch({ DATABASE_URL }).listening));

  expect(
    replicas.filter((replica) => replica.output.includes('migrated the database')),
  ).toHaveLength(1);
  expect(
    new Set(replicas.map((replica) => /"sshPublicKey":"(.+?)"/.exec(replica.output)![1])).size,
  ).toBe(1);
  await expect
    .poll(() => fleet.sql(`select from pg_locks where locktype = 'advisory'`))
    .toEqual([]);
});

test('a schema that is marked as too new is refused', async () => {
  const DATABASE_URL = await createDatabase(fleet, 'future');
  await query(
    DATABASE_URL,
    `create table migrations as select '9999-future' as name, '9999-future' as requires`,
  );
  const replica = launch({ DATABASE_URL });

  expect(await replica.exited).not.toBe(0);
  expect(replica.output).toContain('9999-future');
});

test('with no URLs, everything lives in a private data directory and survives a restart or a kill', async () => {
  const dataDir = join(fleet.dir, 'embedded');
  const env = { DATABASE_URL: '', REDIS_URL: '', DROVER_SECRET_KEY: '', DROVER_DATA_DIR: dataDir };
  const first = await launch(env).listening;
  const token = (await readFile(join(dataDir, 'admin-token'), 'utf8')).trim();
  const { name, address, user, keyPath } = await fleet.newMachine();
  await new Rest(first.url, token).post('/v1/hosts', { name, address, user, keyPath });

  for (const entry of ['.', ...(await readdir(dataDir))]) {
    expect([entry, (await stat(join(dataDir, entry))).mode & 0o077]).toEqual([entry, 0]);
  }
  expect(await first.stop()).toBe(0);
  await (await launch(env).listening).kill();
  const api = new Rest((await launch(env).listening).url, token);

  await api.post('/v1/releases/bundled');
  expect(await api.post(`/v1/hosts/${name}/attach`)).toMatchObject({ attached: true });
  expect(first.errors).toEqual([]);
});

test('a graceful stop tells clients to reconnect', async () => {
  const replica = await launch({}).listening;
  const { client } = await Rpc.connect(replica.url, fleet.token);

  expect(await replica.stop()).toBe(0);
  expect(await client.closed).toContain('1012');
});

test('a worker serves health and nothing else', async () => {
  const api = fleet.rest(await fleet.startReplica({}, 'worker'));

  expect(await api.get('/readyz')).toEqual({ status: 'ready', postgres: 'ok', jobs: 'ok' });
  expect((await api.send('GET', '/v1/hosts')).status).toBe(404);
});

describe('/rpc', () => {
  const dial = (headers: Record<string, string> = {}) =>
    dialAppWire(`${fleet.api.url}/rpc`, { authorization: `Bearer ${fleet.token}`, ...headers });
  const info = { name: 'test', version: '0' };

  test('the upgrade needs a token and its own origin', async () => {
    await expect(dial({ authorization: '' })).rejects.toThrow('401');
    await expect(dial({ authorization: 'Bearer wrong' })).rejects.toThrow('401');
    await expect(dial({ origin: 'https://elsewhere.example' })).rejects.toThrow('403');
    (await dial({ origin: fleet.api.url })).close();
  });

  test("initialize has exactly the keys that Evener's client accepts", async () => {
    const client = await dial();
    onTestFinished(() => client.close());
    expect(await client.request('ping', {})).toEqual({});
    await expect(client.request('evener/host/list', {})).rejects.toMatchObject({
      code: -32600,
      info: 'invalidParams',
    });
    await expect(client.initialize(info, 'evener-appwire-v6')).rejects.toMatchObject({
      code: -32600,
      info: 'upgradeRequired',
    });
    await expect(client.initialize(info, 'evener-appwire-v8')).rejects.toThrow(
      'want "evener-appwire-v7"',
    );

    const { features, ...rest } = await client.initialize(info);

    expect(rest).toEqual({
      serverInfo: expect.objectContaining({ name: 'drover', version: expect.stringMatching(/\d/) }),
      protocolVersion: 'evener-appwire-v7',
      sourceId: 'local',
      navigation: {
        version: 1,
        generationId: expect.any(String),
        sequence: expect.any(Number),
        readVersions: [3],
      },
    });
    const required =
      'threadList threadTurnsList turnStart turnSteer threadClear threadShutdown forkFromTurn tasks transcriptList modelList directoryComplete auth';
    expect(features).toMatchObject(
      Object.fromEntries(required.split(' ').map((name) => [name, expect.any(Boolean)])),
    );
    await expect(client.request('constructor', {})).rejects.toMatchObject({
      code: -32601,
      info: 'methodNotFound',
    });
  });

  test('a frame over the size limit closes only its own socket', async () => {
    const bystander = await fleet.rpc();
    const socket = new WebSocket(`${fleet.api.url}/rpc`, {
      headers: { authorization: `Bearer ${fleet.token}` },
    });
    await once(socket, 'open');

    // A masked text frame's header, announcing 128 MiB and one byte.
    (socket as any)._socket.write(Buffer.from('81ff000000000800000100000000', 'hex'));

    expect((await once(socket, 'close'))[0]).toBe(1009);
    expect(await bystander.call('ping')).toEqual({});
  });
});

describe('REST', () => {
  test('health needs no token', async () => {
    const anonymous = new Rest(fleet.api.url, '');

    expect(await anonymous.get('/healthz')).toEqual({ status: 'ok' });
    expect(await anonymous.get('/api/health')).toMatchObject({
      mobile_api_version: 1,
      hub_addr: new URL(fleet.api.url).host,
    });
  });

  test('/openapi.json describes every route, and each /v1 route needs a token', async () => {
    const anonymous = new Rest(fleet.api.url, '');
    const { openapi, paths, components } = await anonymous.get('/openapi.json');
    const routes = Object.entries<any>(paths).flatMap(([path, methods]) =>
      Object.entries<any>(methods).map(([method, route]) => ({ path, method, ...route })),
    );

    expect(openapi).toBe('3.1.0');
    expect(components.schemas.AddHostBody.required).toEqual(['name', 'address']);
    expect(new Set(routes.map((route) => route.operationId)).size).toBe(routes.length);
    for (const { path, method, responses } of routes.filter((route) =>
      route.path.startsWith('/v1/'),
    )) {
      expect(responses.default.content).toHaveProperty(['application/problem+json']);
      expect([
        path,
        (await anonymous.send(method.toUpperCase(), path.replace(/\{\w+\}/g, '1'))).status,
      ]).toEqual([path, 401]);
    }
  });

  test.each([
    ['POST', '/v1/hosts', { name: 'a', adress: 'b' }, 400, 'invalid_request', 'adress'],
    [
      'POST',
      '/v1/hosts',
      { name: 'a', address: 7 },
      400,
      'invalid_request',
      'address must be string',
    ],
    ['POST', '/v1/hosts', { name: 'local', address: 'b' }, 400, 'invalid_host_field', 'name'],
    ['POST', '/v1/hosts', { name: 'x'.repeat(2 ** 20) }, 413, 'too_large', '1048576'],
    ['POST', '/v1/releases?version=1', {}, 400, 'invalid_request', 'Content-Type'],
    ['GET', '/v1/operations?state=odd', undefined, 400, 'invalid_request', 'pending'],
    ['GET', '/v1/operations/99999999999999999999', undefined, 404, 'not_found', 'operation'],
    ['GET', '/v1/hosts/%00', undefined, 404, 'host_not_found', 'no host'],
    ['GET', '/v1/hosts/%zz', undefined, 400, 'invalid_request', 'valid'],
    ['GET', '/v2/hosts', undefined, 404, 'not_found', '/v2/hosts'],
  ])(
    '%s %s answers a problem with a code and a next step',
    async (method, path, sent, status, code, cause) => {
      const response = await fleet.api.send(method, path, sent);

      expect(response.headers.get('content-type')).toContain('application/problem+json');
      expect(response).toMatchObject({
        status,
        body: {
          status,
          code,
          detail: expect.stringContaining(cause),
          next: expect.stringMatching(/\w/),
        },
      });
    },
  );
});

test('Postgres does not stop to compile a query of Drover', async () => {
  const db = openDatabase(fleet.postgres.url);
  onTestFinished(() => db.destroy());
  expect((await sql`show jit`.execute(db)).rows).toEqual([{ jit: 'off' }]);
  const workers = await sql`show max_parallel_workers_per_gather`.execute(db);
  expect(workers.rows).toEqual([{ max_parallel_workers_per_gather: '0' }]);
});
