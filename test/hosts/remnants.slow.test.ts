import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { type Machine, proxyTo, startMachine } from '#test/ssh/machine';
import type { Rpc } from '#test/support/clients';
import { hubPath, hubRecord, installedDigest, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { filesBesideHub } from '#test/support/releases';

const fleet = useFleet();
const cli = Cli.of(fleet);
const attestation = {
  operator: 'on-call',
  statement: 'teardown-verified-absent',
  observedAt: '2026-01-31T09:30:00Z',
};
let rpc: Rpc;

beforeAll(async () => void (rpc = await fleet.rpc()));

async function editParams({ name, address, user, keyPath }: SshHost) {
  const { generation, incarnationId } = await fleet.api.host(name);
  return {
    name,
    entry: { address, user, keyPath },
    mutationId: randomUUID(),
    expectedGeneration: generation,
    expectedIncarnationId: incarnationId,
  };
}

/** A second replica that has a link to the host. */
async function linkedReplica(host: SshHost, env: NodeJS.ProcessEnv = {}) {
  const replica = await fleet.startReplica(env, 'relay');
  onTestFinished(async () => {
    await replica.kill();
  });
  const client = await fleet.rpc(replica);
  return { replica, client, thread: await client.startSession(host) };
}

/** Keeps the background from getting there before the test's own retry. */
function postponeRetries() {
  return fleet.sql(`update remnants set retry_at = now() + interval '1 hour'`);
}

const linksTo = (host: SshHost) => fleet.sql('select from links where host = $1', [host.name]);

test('an update closes the links of every live replica before it answers', async () => {
  const host = await fleet.attachHost();
  const { client, thread } = await linkedReplica(host);
  expect(await linksTo(host)).toHaveLength(2);

  expect(await rpc.call('evener/host/update', await editParams(host))).toMatchObject({
    outcome: 'committed',
    host: { attached: false },
  });

  expect(await linksTo(host)).toEqual([]);
  expect(await client.refusal('thread/read', { ref: thread.evener.ref })).toMatchObject({
    info: 'sessionUnavailable',
  });
  expect(await fleet.api.get('/v1/remnants')).toEqual({ remnants: [] });
});

test.each([
  ['update', 'live', 'midAttach'],
  ['remove', 'removed', 'midEnsure'],
])(
  'a frozen replica turns %s into a remnant, which a retry clears once it wakes',
  async (method, hostKind, rowKey) => {
    const host = await fleet.attachHost();
    const { name } = host;
    const { replica } = await linkedReplica(host);
    const params = await editParams(host);
    const seam = `${method}-host`;
    replica.freeze();

    const mutating = rpc.call(`evener/host/${method}`, params);
    await expect
      .poll(() => fleet.sql('select from remnants where host = $1', [name]))
      .toHaveLength(1);
    const result = await mutating;
    await postponeRetries();

    const { remnantId } = result;
    expect(result).toMatchObject({
      outcome: 'committed-with-teardown-failure',
      seam,
      host: { openRemnantId: remnantId, [rowKey]: false },
    });
    expect(await rpc.call(`evener/host/${method}`, params)).toEqual(result);
    const fenced = { code: -32013, info: 'remnant-open', remnantId };
    expect(
      await rpc.refusal('evener/host/add', { entry: { name, address: 'a' }, mutationId: 'new' }),
    ).toMatchObject(fenced);
    expect(await rpc.refusal('evener/host/remove', { ...params, mutationId: 'new' })).toMatchObject(
      fenced,
    );
    if (method === 'update') {
      const { generation, incarnationId } = result.host;
      expect(await rpc.refusal('evener/host/attach', { host: name })).toMatchObject(fenced);
      expect(
        await rpc.refusal('evener/host/restart', {
          name,
          operationId: 'r',
          generation,
          incarnationId,
        }),
      ).toMatchObject(fenced);
      expect(await rpc.call('evener/host/plan', { name })).toMatchObject({
        remnantId,
        staleFacts: { reason: 'remnant-open' },
      });
    }
    await fleet.sql(`update remnants set created_at = now() - interval '2 hours' where id = $1`, [
      remnantId,
    ]);
    const retry = () => rpc.call('evener/host/teardown-retry', { remnantId });
    const failure = await retry();
    expect(failure).toMatchObject({
      outcome: 'committed-with-teardown-failure',
      hostKind,
      seam,
      host: { [rowKey]: false },
    });
    expect([failure.escalationAgeSec, failure.host.escalationAgeSec]).toEqual(
      Array(2).fill(expect.closeTo(7200, -2)),
    );

    replica.thaw();
    await expect.poll(() => linksTo(host)).toEqual([]);

    const cleared = await retry();
    expect(cleared).toEqual({
      outcome: 'teardown-complete',
      hostKind,
      remnantId,
      host: expect.objectContaining({ name, [rowKey]: false }),
    });
    expect(await retry()).toEqual({ ...cleared, outcome: 'already-cleared' });
    expect(await rpc.call(`evener/host/${method}`, params)).toMatchObject({ outcome: 'committed' });
    expect(await fleet.events(name)).toEqual(
      expect.arrayContaining(['remnant.opened', 'remnant.cleared']),
    );
  },
);

test("a dead replica's remnant clears in the background once its silence is certain", async () => {
  const host = await fleet.attachHost();
  const { replica } = await linkedReplica(host, {
    DROVER_LEASE_MS: '1000',
    DROVER_SILENCE_MS: '9000',
  });
  await replica.kill();

  // Cleaning the machine first could outlast the silence.
  expect(await fleet.api.ok('DELETE', `/v1/hosts/${host.name}?keepKeys=true`)).toMatchObject({
    outcome: 'committed-with-teardown-failure',
    host: { retainedRows: 1 },
  });

  await expect
    .poll(async () => (await fleet.api.get('/v1/remnants')).remnants)
    .toContainEqual(expect.objectContaining({ host: host.name, state: 'cleared' }));
  expect((await rpc.call('thread/list', { sourceIds: [host.name] })).data).toMatchObject([
    { drover: { reachable: false } },
  ]);
});

test('an attestation clears a remnant sooner, unless the replica is known to be alive, and is audited', async () => {
  const host = await fleet.attachHost();
  const { replica } = await linkedReplica(host, { DROVER_LEASE_MS: '60000' });
  replica.freeze();
  const { remnantId } = await rpc.call('evener/host/remove', await editParams(host));
  const refusal = (change: object) =>
    rpc.refusal('evener/host/teardown-recover', {
      remnantId,
      attestation: { ...attestation, ...change },
    });

  for (const change of [{ statement: 'sure' }, { operator: ' ' }, { observedAt: 'today' }]) {
    expect(await refusal(change)).toMatchObject({ info: 'invalidParams' });
  }
  expect(await refusal({})).toMatchObject({ code: -32013, info: 'conflict' });
  await fleet.sql('update replicas set expires_at = now() where name = $1', [replica.name]);
  const recovered = await rpc.call('evener/host/teardown-recover', { remnantId, attestation });

  expect(recovered).toEqual({
    outcome: 'recovered-cleared',
    remnantId,
    clearedName: host.name,
    clearedAt: expect.any(String),
    hostKind: 'removed',
  });
  expect(await rpc.call('evener/host/teardown-recover', { remnantId })).toEqual(recovered);
  expect(
    await fleet.sql(`select actor, data from events where type = 'remnant.recovered'`),
  ).toEqual([{ actor: 'bootstrap', data: { remnantId, attestation } }]);

  // The name is free again, and the old remnant has nothing to say about its new holder.
  await fleet.attachHost(host.name);
  expect(await rpc.call('evener/host/teardown-retry', { remnantId })).toMatchObject({
    outcome: 'already-cleared',
    host: { removed: true },
  });
  expect(await fleet.api.host(host.name)).toMatchObject({ attached: true });
});

test.each(['evener/host/teardown-retry', 'evener/host/teardown-recover'])(
  '%s needs a known id',
  async (method) => {
    expect(await rpc.refusal(method, {})).toMatchObject({ code: -32602, info: 'invalidParams' });
    expect(await rpc.refusal(method, { remnantId: 'nope' })).toMatchObject({
      code: -32602,
      info: 'teardown-unknown-key',
      remnantId: 'nope',
    });
  },
);

async function expectHubStopped(url: string) {
  await expect(fetch(`${url}/api/health`)).rejects.toThrow();
}

test('a failed uninstall is a remnant; its retry stops the hub and keeps the sessions', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  const host = await fleet.attachHost(undefined, { address: proxy.address });
  const thread = await rpc.startSession(host);
  const { loopback_url: url } = await hubRecord(host);
  proxy.cut();

  const { outcome, remnantId } = await fleet.api.ok(
    'DELETE',
    `/v1/hosts/${host.name}?uninstall=true`,
  );
  await postponeRetries();

  expect(outcome).toBe('committed-with-teardown-failure');
  expect(await fleet.api.post(`/v1/remnants/${remnantId}/retry`)).toMatchObject({
    outcome,
    remnant: { uninstall: true, reason: expect.stringContaining('unreachable') },
  });
  expect((await fetch(`${url}/api/health`)).ok).toBe(true);

  proxy.restore();

  expect(await fleet.api.post(`/v1/remnants/${remnantId}/retry`)).toMatchObject({
    outcome: 'teardown-complete',
  });
  await expectHubStopped(url);
  expect(await filesBesideHub(host)).toEqual([]);
  expect(await readdir(join(host.home, '.local/state'))).toEqual(['evener']);
  expect(await readdir(join(host.home, '.local/state/evener/sessions'))).toEqual([thread.id]);
  expect(await fleet.sql('select sealed_key from hosts where name = $1', [host.name])).toEqual([
    { sealed_key: null },
  ]);
});

test('an uninstall does not touch a machine that has been added again under another name', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  const host = await fleet.attachHost(undefined, { address: proxy.address });
  proxy.cut();
  const { remnantId } = await fleet.api.ok('DELETE', `/v1/hosts/${host.name}?uninstall=true`);
  await postponeRetries();
  await fleet.attachHost('again', { keyPath: host.keyPath });
  proxy.restore();

  expect((await fleet.api.send('POST', `/v1/remnants/${remnantId}/retry`)).body.detail).toContain(
    'in use as the host again',
  );
  expect(existsSync(hubPath(host))).toBe(true);
});

test('an uninstall puts back a binary that Drover did not install', async () => {
  const host = await fleet.newMachine();
  await mkdir(dirname(hubPath(host)), { recursive: true });
  await writeFile(hubPath(host), await readFile('dist/hub.cjs'), { mode: 0o755 });
  await fleet.addHost(host.name);
  const original = await installedDigest(host);
  await fleet.api.deploy(host.name);
  const { loopback_url: url } = await hubRecord(host);

  expect(await fleet.api.ok('DELETE', `/v1/hosts/${host.name}?uninstall=true`)).toMatchObject({
    outcome: 'committed',
  });

  await expectHubStopped(url);
  expect(await installedDigest(host)).toBe(original);
});

test('an uninstall finds the hub at another path, and fails if it cannot see it gone', async () => {
  const host = await fleet.attachHost();
  const hidden = join(host.home, 'hidden');
  await fleet.api.ok('PATCH', `/v1/hosts/${host.name}`, { evenerPath: '~/elsewhere/evener' });
  await rename(hubPath(host), hidden);

  const { remnantId } = await fleet.api.ok('DELETE', `/v1/hosts/${host.name}?uninstall=true`);
  await postponeRetries();
  expect(await reasonOf(remnantId)).toContain('nor anywhere else');

  await rename(hidden, hubPath(host));
  await cli.ok('remnant', 'retry', remnantId);
  expect(await filesBesideHub(host)).toEqual([]);
});

const SECRET = 'sk-pushed-secret';
const apiKeys = ({ home }: { home: string }) =>
  readFile(join(home, '.local/state/evener/api-keys.json'), 'utf8');

async function reasonOf(id: string) {
  const { remnants } = await fleet.api.get('/v1/remnants');
  return remnants.find((remnant: any) => remnant.id === id).reason;
}

async function pushTo(name: string) {
  await fleet.api.ok('PUT', '/v1/credentials/anthropic', { value: SECRET });
  await fleet.api.post('/v1/credential-pushes', { hosts: [name] });
}

async function machineWithDroverKey() {
  const machine = await startMachine();
  await machine.authorise((await fleet.api.get('/v1/ssh-key')).publicKey);
  return machine;
}

async function attachWithDroverKey(
  name: string,
  { address, user }: Pick<Machine, 'address' | 'user'>,
) {
  await fleet.api.post('/v1/hosts', { name, address, user });
  await fleet.api.post(`/v1/hosts/${name}/attach`);
}

test("a removal takes the pushed keys and Drover's line, once no other host needs them", async () => {
  const machine = await machineWithDroverKey();
  // Several accounts may keep their keys in one file.
  const shared = join(machine.dir, 'shared_keys');
  await rename(machine.keysFile, shared);
  await symlink(shared, machine.keysFile);
  const authorised = await machine.authorisedKeys();
  await attachWithDroverKey('kept', machine);
  await pushTo('kept');
  await cli.ok('host', 'remove', 'kept', '--keep-keys', '--yes');
  expect(await apiKeys(machine)).toContain(SECRET);

  await attachWithDroverKey('one', machine);
  await attachWithDroverKey('twin', { ...machine, address: (await proxyTo(machine)).address });
  await Promise.all([pushTo('one'), pushTo('twin')]);
  await cli.ok('host', 'remove', 'one', '--yes');
  expect(await apiKeys(machine)).toContain(SECRET);
  expect(await machine.authorisedKeys()).toBe(authorised);

  await cli.ok('host', 'remove', 'twin', '--yes');
  expect(await apiKeys(machine)).not.toContain(SECRET);
  expect(await readFile(shared, 'utf8')).toBe(machine.ownLine);
  expect((await fleet.events('twin')).slice(-2)).toEqual([
    'credential.revoked',
    'ssh_key.withdrawn',
  ]);
});

test('keys on an unreachable host are a remnant, which clears them though the hub has stopped', async () => {
  const machine = await machineWithDroverKey();
  const proxy = await proxyTo(machine);
  const login = { ...machine, address: proxy.address };
  await attachWithDroverKey('keyless', login);
  await attachWithDroverKey('away', login);
  await pushTo('away');
  await fleet.api.ok('PATCH', '/v1/hosts/away', { evenerPath: '~/mistyped' });
  const { pid, loopback_url: url } = await hubRecord({ ...machine, name: 'away' });
  proxy.cut();

  expect(await fleet.api.ok('DELETE', '/v1/hosts/keyless')).toMatchObject({
    outcome: 'committed',
    warning: expect.stringContaining('may still be in authorized_keys'),
  });
  expect(await cli.refusal('host', 'remove', 'away', '--yes')).toContain(
    '(anthropic) are still on',
  );
  process.kill(pid);
  await expect.poll(() => expectHubStopped(url).then(() => true)).toBe(true);
  proxy.restore();
  await fleet.sql(`update remnants set retry_at = now() where host = 'away'`);

  await expect.poll(() => fleet.events('away')).toContain('remnant.cleared');
  expect(await apiKeys(machine)).not.toContain(SECRET);
  expect(await machine.authorisedKeys()).toBe(machine.ownLine);
  expect(existsSync(join(machine.home, '.local/state/evener/hub-endpoint.json'))).toBe(false);
});

test('a former machine is cleaned when it returns, and meanwhile the new one works', async () => {
  const [old, next] = await Promise.all([machineWithDroverKey(), machineWithDroverKey()]);
  const proxy = await proxyTo(old);
  await attachWithDroverKey('moving', { ...old, address: proxy.address });
  await pushTo('moving');
  proxy.cut();

  const move = ['--address', next.address, '--host-key', next.sshd.hostKeyFingerprint];
  expect(await cli.refusal('host', 'update', 'moving', ...move)).toContain(proxy.address);
  await postponeRetries();
  await pushTo('moving');
  expect(await apiKeys(old)).toContain(SECRET);
  const { remnants } = await fleet.api.get('/v1/remnants');
  const former = remnants.find(({ host }: any) => host === 'moving');
  expect(former).toMatchObject({ formerAddress: proxy.address, providers: ['anthropic'] });

  proxy.restore();
  await cli.ok('remnant', 'retry', former.id);
  expect(await apiKeys(old)).not.toContain(SECRET);
  expect(await old.authorisedKeys()).toBe(old.ownLine);
  expect(await apiKeys(next)).toContain(SECRET);

  await fleet.api.post('/v1/credentials/anthropic/revoke', { hosts: ['moving'] });
  await cli.ok('host', 'remove', 'moving', '--keep-keys', '--yes');
  await attachWithDroverKey('moving', next);
  await fleet.api.post('/v1/credential-pushes', { hosts: ['moving'] });
  expect(await apiKeys(next)).not.toContain(SECRET);
});
