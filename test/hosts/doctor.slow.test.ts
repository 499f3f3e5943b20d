import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { expect, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { putFile } from '#test/support/machines';
import { shadowProgram } from '#test/support/releases';

const fleet = useFleet({ ownPostgres: true, env: { DROVER_LEASE_MS: '2000' } });
const drover = Cli.of(fleet);
const CHAIN = [
  'name lookup',
  'TCP',
  'host key',
  'login',
  'shell',
  'disk',
  'binary',
  'hub',
  'handshake',
];

test('host doctor stops at each broken link in turn, with its fix', async () => {
  const host = await fleet.addHost(undefined, {
    keyPath: undefined,
    address: `127.0.0.1:${await freePort()}`,
    hostKey: `SHA256:${'A'.repeat(43)}`,
  });
  const edit = (fields: object) => fleet.api.ok('PATCH', `/v1/hosts/${host.name}`, fields);
  async function expectBrokenAt(name: string, said: RegExp) {
    const { ok, checks } = await fleet.api.get(`/v1/hosts/${host.name}/doctor`);
    expect(checks.map((check: any) => check.name)).toEqual(CHAIN.slice(0, CHAIN.indexOf(name) + 1));
    expect([ok, checks.at(-1).status]).toEqual([false, 'failed']);
    expect(`${checks.at(-1).detail} ${checks.at(-1).fix}`).toMatch(said);
  }

  await expectBrokenAt('TCP', /ECONNREFUSED/);
  await edit({ address: host.address, hostKey: `SHA256:${'A'.repeat(43)}` });
  await expectBrokenAt('host key', /is pinned/);
  await edit({ hostKey: fleet.sshd.hostKeyFingerprint });
  await expectBrokenAt('login', /authorized_keys/);
  await edit({ keyPath: host.keyPath });
  await shadowProgram(fleet, 'sh', 'echo This account is restricted; exit 1');
  await expectBrokenAt('shell', /restricted/);
  await rm(join(fleet.dir, 'ssh/bin/sh'));
  const obstacle = await putFile(host, '.local/bin', 'a file where a directory belongs');
  await expectBrokenAt('disk', /cannot write/);
  await rm(obstacle);
  await expectBrokenAt('binary', /no hub at.*drover host deploy/);
  const hub = await readFile('dist/hub.cjs', 'utf8');
  await putFile(host, '.local/bin/evener', hub);
  await expectBrokenAt('hub', /stopped.*drover host attach/);
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);

  const healthy = await drover.run('host', 'doctor', host.name);
  expect(healthy.status).toBe(0);
  expect(
    healthy.stdout
      .trimEnd()
      .split('\n')
      .map((row) => row.split('\t')[0]),
  ).toEqual(CHAIN);

  await rm(join(host.home, '.local/state/evener/auth-token'));
  await expectBrokenAt('handshake', /auth token/);
});

test('doctor passes a sound installation, and exits 1 naming each kind of trouble', async () => {
  const failures = async () =>
    (await fleet.api.get('/v1/doctor')).checks
      .filter((check: any) => check.status === 'failed')
      .map((check: any) => check.name);
  expect(await drover.run('doctor')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Redis\tok'),
  });

  const unreachable = await fleet.addHost(undefined, { address: `127.0.0.1:${await freePort()}` });
  await fleet.api.ok('DELETE', `/v1/hosts/${unreachable.name}?uninstall=true`);
  const waiting = await fleet.addHost();
  const worker = fleet.live[0]!;
  await fleet.startReplica({}, 'relay');
  await worker.stop();
  await fleet.api.post(`/v1/hosts/${waiting.name}/restart`);
  await fleet.sql(
    `update hosts set sealed_key = set_byte(sealed_key, 40, get_byte(sealed_key, 40) # 1) where name = $1`,
    [waiting.name],
  );
  const redis = new Redis(fleet.redis.url);
  await redis.config('SET', 'maxmemory-policy', 'allkeys-lru').finally(() => redis.disconnect());

  await expect.poll(failures).toEqual(['Redis', 'secret key', 'replicas', 'jobs', 'remnants']);
  expect(await drover.run('doctor')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('maxmemory-policy'),
  });

  await fleet.postgres.stop();
  expect(await drover.run('doctor')).toMatchObject({
    status: 5,
    stderr: expect.stringContaining('Postgres is not answering'),
  });
});
