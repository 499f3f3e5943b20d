import { randomUUID } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { FORWARDED_METHODS } from '#connections/forward';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import type { Rpc } from '#test/support/clients';
import { hubRecord, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease } from '#test/support/releases';
import { ANSWERED, ScriptedHub, threadOf } from '#test/support/scripted-hub';

const fleet = useFleet({
  replicas: 2,
  release: null,
  env: { DROVER_LEASE_MS: '3000', DROVER_LOG_LEVEL: 'debug' },
});
const cli = Cli.of(fleet);
let rpc: Rpc;
let other: Rpc;
let host: SshHost;

const setKey = (provider: string, value: string) =>
  fleet.api.ok('PUT', `/v1/credentials/${provider}`, { value });
const push = async (target: SshHost, provider: string) =>
  (await fleet.api.post('/v1/credential-pushes', { hosts: [target.name], providers: [provider] }))
    .hosts[0];
const keysFile = ({ home }: SshHost) => join(home, '.local/state/evener/api-keys.json');
async function statusOn({ name }: SshHost, provider: string) {
  const { statuses } = await fleet.api.get('/v1/credential-status');
  return statuses.find((status: any) => status.host === name && status.provider === provider);
}

beforeAll(async () => {
  [rpc, other] = (await Promise.all(fleet.replicas.map((replica) => fleet.rpc(replica)))) as [
    Rpc,
    Rpc,
  ];
  // This hub finds one provider's key in its own environment, so it refuses a pushed one.
  await addTestRelease(fleet, 'v1', { prelude: `process.env.OPENROUTER_API_KEY = 'its-own';` });
  host = await fleet.attachHost();
});

test('evener/auth/* keeps keys in the vault, and tells clients on every replica', async () => {
  const stored = await rpc.call('evener/auth/apiKey/set', {
    provider: 'Anthropic',
    value: ' sk-one\n',
  });

  expect(stored).toMatchObject({ provider: 'anthropic', signedIn: true, activeSource: 'store' });
  expect(await other.call('evener/auth/status', { provider: 'anthropic' })).toEqual(stored);
  expect((await other.call('evener/auth/list')).providers).toContainEqual(stored);
  expect((await other.call('evener/instance/list')).instances).toContainEqual(
    expect.objectContaining({ name: 'anthropic', activeSource: 'store' }),
  );
  await expect
    .poll(() => other.received('evener/auth/updated'))
    .toEqual([{ provider: 'anthropic', activeSource: 'store' }]);

  const conditional = {
    provider: 'anthropic',
    value: 'sk-two',
    expectedRevision: stored.configRevision,
  };
  expect(await rpc.call('evener/auth/apiKey/conditionalSet', conditional)).toMatchObject({
    action: 'updated',
  });
  expect(await rpc.refusal('evener/auth/apiKey/conditionalSet', conditional)).toMatchObject({
    info: 'conflict',
  });
  for (const value of [' ', '$(cat key)', 'two\nlines', 'x'.repeat(20_000)]) {
    expect(
      await rpc.refusal('evener/auth/apiKey/set', { provider: 'openai', value }),
    ).toMatchObject({ info: 'invalidParams' });
  }
  expect(await rpc.call('evener/auth/apiKey/clear', { provider: 'anthropic' })).toMatchObject({
    activeSource: 'none',
  });
  expect(await fleet.api.get('/v1/credentials')).toEqual({ credentials: [] });
});

test('pushCredentials gives one row for each key, and a skipped one counts as drift', async () => {
  const keys = {
    openrouter: 'sk-or',
    mystery: 'sk-m',
    google: '{"type":"service_account"}',
    anthropic: 'sk-ant',
  };
  for (const [provider, value] of Object.entries(keys)) await setKey(provider, value);
  expect(await statusOn(host, 'anthropic')).toMatchObject({ state: 'missing', drift: true });

  const pushed = await other.call('evener/host/pushCredentials', { host: host.name });

  const skipped = { action: 'skipped', reason: expect.any(String) };
  expect(pushed).toEqual({
    host: host.name,
    results: [
      { instance: 'anthropic', action: 'added' },
      ...['google', 'mystery', 'openrouter'].map((instance) => ({ instance, ...skipped })),
    ],
  });
  expect((await stat(keysFile(host))).mode & 0o777).toBe(0o600);
  expect(Object.keys(JSON.parse(await readFile(keysFile(host), 'utf8')).keys)).toEqual([
    'anthropic',
  ]);
  expect(await statusOn(host, 'anthropic')).toMatchObject({ state: 'current', drift: false });
  expect(await statusOn(host, 'openrouter')).toMatchObject({ state: 'skipped', drift: true });
  for (const client of [rpc, other]) {
    await expect
      .poll(() => client.received('evener/host/notification'))
      .toMatchObject([
        { host: host.name, method: 'evener/auth/updated', params: { provider: 'anthropic' } },
      ]);
  }

  const unattached = await fleet.addHost();
  expect(await rpc.refusal('evener/host/pushCredentials', { host: 'nobody' })).toMatchObject({
    info: 'invalidParams',
  });
  expect(await rpc.refusal('evener/host/pushCredentials', { host: unattached.name })).toMatchObject(
    { info: 'actionUnavailable' },
  );
});

test('a new key makes hosts outdated, and its push names the sessions that hold the old one', async () => {
  const thread = await rpc.startSession(host);
  const { turn } = await rpc.startTurn(thread, 'echo $ANTHROPIC_API_KEY');
  expect(await rpc.finishedCommand(thread, turn.id)).toMatchObject({ output: 'sk-ant\n' });
  await setKey('anthropic', 'sk-ant');
  expect(await statusOn(host, 'anthropic')).toMatchObject({ state: 'current' });

  await setKey('anthropic', 'sk-rotated');

  expect(await statusOn(host, 'anthropic')).toMatchObject({ state: 'outdated', drift: true });
  expect(await push(host, 'anthropic')).toEqual({
    host: host.name,
    results: [{ instance: 'anthropic', action: 'updated' }],
    liveSessions: [],
  });

  await rpc.startTurn(thread, 'sleep 600');
  expect(await push(host, 'anthropic')).toMatchObject({ liveSessions: [] });
  await setKey('anthropic', 'sk-rotated-again');
  expect(await push(host, 'anthropic')).toMatchObject({ liveSessions: [thread.evener.ref] });
});

test('clearing a key revokes it on the hosts, and on an offline one when it returns', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  const away = await fleet.attachHost('offline-one', { address: proxy.address });
  await push(away, 'anthropic');
  proxy.cut();
  await expect.poll(() => fleet.api.host(away.name)).toMatchObject({ attached: false });
  expect(
    (await fleet.api.post('/v1/credential-pushes', { providers: ['anthropic'] })).hosts,
  ).toMatchObject([{ results: [{ action: 'updated' }] }, { results: [{ action: 'failed' }] }]);

  const { hosts } = await fleet.api.ok('DELETE', '/v1/credentials/anthropic?report=true');

  expect(hosts).toMatchObject([
    { host: host.name, results: [{ action: 'cleared' }], liveSessions: [expect.any(String)] },
    { host: away.name, results: [{ action: 'pending' }] },
  ]);
  expect(await readFile(keysFile(host), 'utf8')).not.toContain('sk-rotated');
  expect(await statusOn(away, 'anthropic')).toMatchObject({ state: 'revoking', drift: true });
  expect(await readFile(keysFile(away), 'utf8')).toContain('sk-rotated');

  proxy.restore();

  await expect.poll(() => readFile(keysFile(away), 'utf8')).not.toContain('sk-rotated');
  await expect.poll(() => statusOn(away, 'anthropic')).toBeUndefined();
});

test('a revoke that arrives during a push wins', async () => {
  await setKey('anthropic', 'sk-leaked');
  await push(host, 'anthropic');
  const { pid } = await hubRecord(host);
  process.kill(pid, 'SIGSTOP');
  const unfinished = () =>
    fleet.sql(`select from jobs where kind = 'credentials' and outcome is null and attempts > 0`);
  const pushing = push(host, 'anthropic');
  await expect.poll(unfinished).toHaveLength(1);
  const revoking = fleet.api.post('/v1/credentials/anthropic/revoke');
  await expect.poll(async () => (await unfinished()).length).toBeGreaterThan(1);

  process.kill(pid, 'SIGCONT');

  expect(await pushing).toMatchObject({
    results: [{ action: 'skipped', reason: expect.stringContaining('revoked') }],
  });
  expect(await revoking).toMatchObject({ hosts: [{ results: [{ action: 'cleared' }] }] });
  expect(await readFile(keysFile(host), 'utf8')).not.toContain('sk-leaked');
  expect((await fleet.api.send('POST', '/v1/credentials/antropic/revoke')).status).toBe(404);
});

test('a revoked key stays away until it is set again, or forced on the host by name', async () => {
  const held = () => readFile(keysFile(host), 'utf8');
  const revoke = () => fleet.api.post('/v1/credentials/anthropic/revoke', { hosts: [host.name] });
  const pushArgs = ['credential', 'push', 'anthropic', '--host', host.name];

  expect(await cli.run(...pushArgs)).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/skipped.*revoked/),
    stderr: expect.stringContaining('nothing was pushed'),
  });
  await rpc.call('evener/host/pushCredentials', { host: host.name });
  // This host did not hold the key when it was revoked everywhere.
  await fleet.api.post('/v1/credential-pushes', { hosts: ['offline-one'] });
  expect(await statusOn({ ...host, name: 'offline-one' }, 'anthropic')).toMatchObject({
    state: 'revoked',
  });
  expect(await cli.refusal('credential', 'push', '--force')).toContain('must name its hosts');
  expect(await held()).not.toContain('sk-leaked');
  expect(await statusOn(host, 'anthropic')).toMatchObject({ state: 'revoked', drift: false });

  await cli.ok(...pushArgs, '--force');
  expect(await held()).toContain('sk-leaked');
  expect(await statusOn(host, 'anthropic')).toMatchObject({ state: 'current' });

  await revoke();
  await setKey('anthropic', 'sk-leaked');
  expect(await statusOn(host, 'anthropic')).toMatchObject({ state: 'missing', drift: true });
  await push(host, 'anthropic');
  expect(await held()).toContain('sk-leaked');

  expect(await rpc.call('evener/auth/apiKey/clear', { provider: 'anthropic' })).toBeDefined();
  expect(await held()).not.toContain('sk-leaked');
  await setKey('anthropic', 'sk-fresh');
});

test('a misspelt provider is refused, and a key that no host takes is a problem', async () => {
  const put = (name: string, force?: boolean) =>
    fleet.api.send('PUT', `/v1/credentials/${name}`, { value: 'sk-slip', force });
  for (const name of ['antropic', 'anhtropic', 'anthropics', 'open-ai', 'gogle', 'openruter']) {
    expect(await put(name)).toMatchObject({
      status: 400,
      body: { detail: expect.stringContaining('misspelling') },
    });
  }
  const slip = await fleet.api.send('POST', '/v1/credentials/gogle/revoke', { hosts: [host.name] });
  expect(slip.body.detail).toContain('no key for gogle');
  expect((await put('openai2')).body.warning).toContain('named "openai2"');
  expect((await put('antropic', true)).status).toBe(200);

  await setKey('anthropic', 'sk-fresh');
  const asked = { hosts: [host.name], providers: ['anthropic', 'antropic'] };
  expect((await fleet.api.post('/v1/credential-pushes', asked)).problem).toBe(
    'No host took the key for antropic.',
  );
  expect(
    await fleet.api.post('/v1/credentials/antropic/revoke', { hosts: [host.name] }),
  ).toMatchObject({
    hosts: [{ results: [{ action: 'cleared', reason: 'the host has no provider of this name' }] }],
  });
});

test('an edit clears the keys on the account that the host leaves, and only then', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  const moved = await fleet.attachHost();
  const edit = (body: object) => fleet.api.ok('PATCH', `/v1/hosts/${moved.name}`, body);
  const held = () => readFile(keysFile(moved), 'utf8');
  await push(moved, 'anthropic');

  proxy.cut();
  expect(await edit({ address: proxy.address })).toMatchObject({
    outcome: 'committed',
    warning: expect.stringContaining('whether that is the same machine'),
  });
  proxy.restore();
  await fleet.api.post(`/v1/hosts/${moved.name}/attach`);
  expect((await fleet.api.get('/v1/remnants')).remnants).toMatchObject([{ state: 'cleared' }]);
  expect(await held()).toContain('sk-fresh');

  const { keyPath } = await fleet.newMachine();
  expect(await edit({ keyPath })).toMatchObject({ outcome: 'committed' });
  expect(await held()).not.toContain('sk-fresh');
  expect(await statusOn(moved, 'anthropic')).toMatchObject({ state: 'missing' });
});

test('a key that a removal kept is still revoked when its machine comes back, under any name', async () => {
  const kept = await fleet.attachHost();
  const { address, user, keyPath } = kept;
  const held = () => readFile(keysFile(kept), 'utf8');
  const remove = (name: string) => fleet.api.ok('DELETE', `/v1/hosts/${name}?keepKeys=true`);
  async function add(name: string) {
    await fleet.api.post('/v1/hosts', { name, address, user, keyPath });
    await fleet.api.post(`/v1/hosts/${name}/attach`);
  }
  await setKey('google', 'sk-kept');
  await push(kept, 'google');
  await remove(kept.name);
  await add(kept.name);
  expect(await statusOn(kept, 'google')).toMatchObject({ state: 'outdated' });

  await remove(kept.name);
  await fleet.api.post('/v1/credentials/google/revoke', {});
  expect(await held()).toContain('sk-kept');
  await add('renamed');
  await expect.poll(held).not.toContain('sk-kept');
  await fleet.api.ok('DELETE', '/v1/credentials/google');
});

test('evener/host/request forwards its 50 methods, and nothing else', async () => {
  const request = (method: string, params: object = {}, name = host.name) => ({
    host: name,
    method,
    params,
  });
  const unattached = await fleet.addHost();

  expect(new Set(FORWARDED_METHODS).size).toBe(50);
  expect(
    await other.call(
      'evener/host/request',
      request('evener/auth/status', { provider: 'openrouter' }),
    ),
  ).toMatchObject({ activeSource: 'env:OPENROUTER_API_KEY' });
  expect(await other.refusal('evener/host/request', request('evener/plugin/list'))).toMatchObject({
    code: -32601,
    info: 'methodNotFound',
  });
  for (const refused of [
    request('thread/list'),
    request('evener/instance/refreshModels'),
    request('model/list', {}, 'local'),
    request('thread/list', {}, unattached.name),
  ]) {
    expect(await other.refusal('evener/host/request', refused)).toMatchObject({
      code: -32602,
      info: 'invalidParams',
    });
  }
  expect(
    await other.refusal('evener/host/request', request('model/list', {}, unattached.name)),
  ).toMatchObject({ info: 'actionUnavailable' });
});

test('a planted key is in no table, Redis command, log, reply or process argument', async () => {
  const planted = `sk-planted-${randomUUID()}`;
  const redis = new Redis(fleet.redis.url);
  const monitor = await redis.monitor();
  onTestFinished(() => [redis, monitor].forEach((client) => client.disconnect()));
  let redisTraffic = '';
  monitor.on('monitor', (_time, args) => (redisTraffic += args.join(' ')));

  const replies = [
    await setKey('openai', planted),
    await push(host, 'openai'),
    await rpc.call('evener/auth/list'),
  ];
  await rpc.startSession(host);

  expect(await readFile(keysFile(host), 'utf8')).toContain(planted);
  const tables = await fleet.sql(
    `select tablename from pg_tables where schemaname = 'public' and tablename <> 'release_chunks'`,
  );
  const rows = await Promise.all(
    tables.map(({ tablename }) => fleet.sql(`select t::text from ${tablename} t`)),
  );
  const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
  const places = {
    database: JSON.stringify(rows),
    redis: redisTraffic,
    logs:
      fleet.replicas.map((replica) => replica.output).join() +
      (await readFile(join(host.home, '.local/state/drover/hub.log'), 'utf8')),
    replies: JSON.stringify([replies, rpc.notifications]),
    arguments: (
      await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '')))
    ).join(),
  };
  // Each place was really read.
  expect(places).toEqual({
    database: expect.stringContaining('credential.pushed'),
    redis: expect.stringContaining('openai'),
    logs: expect.stringContaining('/v1/credentials/:provider'),
    replies: expect.stringContaining('added'),
    arguments: expect.stringContaining(host.home),
  });
  const loginKey = (await readFile(host.keyPath, 'utf8')).split('\n')[3]!;
  for (const secret of [planted, fleet.token, fleet.secretKey, loginKey]) {
    for (const form of [
      secret,
      Buffer.from(secret).toString('hex'),
      Buffer.from(secret).toString('base64'),
    ]) {
      expect(
        Object.keys(places).filter((place) => places[place as keyof typeof places].includes(form)),
      ).toEqual([]);
    }
  }
});

test('a hub that fails just after taking a key does not cost the report', async () => {
  const hub = await ScriptedHub.attach(fleet, 'scripted');
  hub.on('evener/instance/list', () => ({ instances: [{ name: 'anthropic' }] }));
  hub.on('evener/auth/status', () => ({}));
  hub.on('thread/list', () => ({ data: [threadOf('local:s')] }));
  hub.tellWatcher(JSON.stringify({ method: 'thread/started', params: { ref: 'local:s' } }));
  await expect.poll(() => fleet.sql(`select from sessions where id = 's'`)).toHaveLength(1);
  hub.on('evener/auth/apiKey/conditionalSet', () => {
    hub.on('thread/list', ({ peer }) => (peer.socket.destroy(), ANSWERED));
    return { action: 'updated' };
  });
  await setKey('anthropic', 'sk-late');

  const { hosts } = await fleet.api.post('/v1/credential-pushes', {
    hosts: ['scripted'],
    providers: ['anthropic'],
  });

  expect(hosts).toMatchObject([{ results: [{ action: 'updated' }], liveSessions: ['scripted:s'] }]);
});
