import { randomUUID } from 'node:crypto';
import { appendFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import type { Rpc } from '#test/support/clients';
import { hubRecord, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, holdAt, hubStarts, shadowProgram } from '#test/support/releases';

const fleet = useFleet({ ownPostgres: true, replicas: 2, release: null });
let rpc: Rpc;
let other: Rpc;
let host: SshHost;
let second: SshHost;

beforeAll(async () => {
  [rpc, other] = (await Promise.all(fleet.replicas.map((replica) => fleet.rpc(replica)))) as [
    Rpc,
    Rpc,
  ];
  await addTestRelease(fleet, 'v1');
  await addTestRelease(fleet, 'v2');
  [host, second] = await Promise.all([fleet.attachHost(), fleet.attachHost()]);
});

const plan = ({ name }: SshHost) => rpc.call('evener/host/plan', { name });
const deployParams = ({ name }: SshHost, token: string, operationId: string = randomUUID()) => ({
  name,
  token,
  operationId,
});
const refusedDeploy = (target: SshHost, token: string) =>
  other.refusal('evener/host/deploy', deployParams(target, token));
async function restartParams({ name }: SshHost, operationId: string = randomUUID()) {
  const { generation, incarnationId } = await fleet.api.host(name);
  return { name, operationId, generation, incarnationId };
}

test('a plan for a host that already runs the target restarts nothing', async () => {
  const planned = await plan(host);
  const hex = expect.stringMatching(/^[\da-f]{64}$/);
  expect(planned).toEqual({
    outcome: 'planned',
    token: expect.stringMatching(/^[\w-]{32}$/),
    plan: {
      host: host.name,
      generation: expect.any(Number),
      targetPath: join(host.home, '.local/bin/evener'),
      controllerRevision: 'v1',
      restartFollows: false,
      factsRevision: hex,
      hubTomlFingerprint: hex,
      factsCapturedAt: expect.stringMatching(/:\d\dZ$/),
      factsAgeSec: expect.any(Number),
      runningVersion: 'v1',
      runningHealthy: true,
      runningProcessStartTime: expect.stringMatching(/\.\d+Z$/),
    },
  });
  expect(JSON.stringify(await fleet.sql('select * from jobs'))).not.toContain(planned.token);

  const params = deployParams(host, planned.token);
  const accepted = await other.call('evener/host/deploy', params);

  expect(accepted).toEqual({
    id: expect.stringMatching(/^\d{20}$/),
    clientOperationId: params.operationId,
    state: 'pending',
  });
  expect(await fleet.api.finished(accepted)).toMatchObject({ state: 'complete' });
  expect(await hubStarts(host)).toEqual(['v1']);
  expect(await rpc.call('evener/host/deploy', { ...params, token: 'unchecked' })).toEqual({
    ...accepted,
    state: 'complete',
  });
  expect(await refusedDeploy(host, planned.token)).toMatchObject({
    code: -32013,
    info: 'token-missing',
  });
});

test('a token is good for its own host, until the next plan, for five minutes', async () => {
  const { token: first } = await plan(host);
  const { token } = await plan(host);

  expect(await refusedDeploy(host, first)).toMatchObject({ info: 'token-superseded' });
  expect(await refusedDeploy(second, token)).toMatchObject({ info: 'token-mismatched' });
  expect(await refusedDeploy(host, 'short')).toMatchObject({ info: 'token-mismatched' });
  expect(await refusedDeploy(host, '')).toMatchObject({ info: 'invalidParams' });
  await fleet.sql(`update plans set expires_at = expires_at - interval '5 minutes'`);
  expect(await refusedDeploy(host, token)).toMatchObject({ info: 'token-expired' });
  expect(await refusedDeploy(host, token)).toMatchObject({ info: 'token-missing' });
});

test.each([
  [
    'hub.toml-fingerprint',
    () => appendFile(join(host.home, '.config/evener/hub.toml'), '# edited\n'),
  ],
  ['target', () => appendFile(join(host.home, '.local/bin/evener'), '// edited\n')],
  [
    'running-version',
    async () => fleet.api.finished(await fleet.api.post(`/v1/hosts/${host.name}/restart`)),
  ],
  [
    'target',
    async () => {
      await fleet.api.ok('PUT', '/v1/target-release', { version: 'v2' });
      onTestFinished(() => fleet.api.ok('PUT', '/v1/target-release', { version: 'v1' }));
    },
  ],
])('a plan goes stale on a change of %s', async (binding, change) => {
  const { token } = await plan(host);
  await change();

  expect(await refusedDeploy(host, token)).toMatchObject({
    code: -32013,
    info: 'stale-entry',
    binding,
  });
});

test('a failed probe keeps the token and leaves no record', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  const distant = await fleet.addHost(undefined, { address: proxy.address });
  const { token } = await plan(distant);

  proxy.cut();
  expect(await refusedDeploy(distant, token)).toMatchObject({
    code: -32014,
    info: 'probe-failed',
    host: distant.name,
    failure: 'read-failed',
  });
  expect(await rpc.call('evener/host/operations', { name: distant.name })).toMatchObject({
    operations: [],
  });

  proxy.restore();
  const accepted = await rpc.call('evener/host/deploy', deployParams(distant, token));
  expect(await fleet.api.finished(accepted)).toMatchObject({ state: 'complete' });
});

test('an operation holds the gate against everything but attach, which waits', async () => {
  const held = await holdAt(second, 'stop-v1');
  const params = await restartParams(second);
  const [accepted, twin] = await Promise.all(
    [rpc, other].map((client) => client.call('evener/host/restart', params)),
  );
  expect(twin.id).toBe(accepted.id);
  await held.reached();
  const attaching = other.call('evener/host/attach', { host: second.name });
  const guard = {
    name: second.name,
    mutationId: 'm',
    expectedGeneration: 1,
    expectedIncarnationId: 'x',
  };

  const refusals = await Promise.all([
    other.refusal('evener/host/plan', { name: second.name }),
    other.refusal('evener/host/restart', { ...params, operationId: 'another' }),
    other.refusal('evener/host/update', guard),
    other.refusal('evener/host/remove', guard),
  ]);

  expect(refusals).toMatchObject(
    Array(4).fill({ code: -32013, info: 'host-busy-operation', operationId: accepted.id }),
  );
  expect(
    await rpc.refusal('evener/host/restart', await restartParams(host, params.operationId)),
  ).toMatchObject({ info: 'conflicting-operation-id' });
  await held.release();
  expect(await attaching).toMatchObject({ attached: true });
  expect(await hubStarts(second)).toEqual(['v1', 'v1']);
});

describe('evener/host/operations', () => {
  const list = (params: object) => rpc.call('evener/host/operations', params);

  test('pages ascend by id, and only an empty one has no cursor', async () => {
    const ids = [];
    let page = await list({ limit: 2 });
    expect(page.hostBoundaries[host.name]).toEqual({
      generation: expect.any(Number),
      incarnationId: expect.any(String),
      presenceEpoch: 1,
    });
    while (page.operations.length > 0) {
      ids.push(...page.operations.map((operation: any) => operation.id));
      page = await list({ limit: 2, cursor: page.nextCursor });
    }

    expect(page).not.toHaveProperty('nextCursor');
    const { operations } = await fleet.api.get('/v1/operations');
    expect(ids).toEqual(operations.map((operation: any) => operation.id).reverse());
  });

  test.each([
    { limit: -1 },
    { state: 'odd' },
    { cursor: 'x' },
    { generation: 1 },
    { name: 'a', incarnationId: 'x' },
  ])('%j is invalid', async (params) => {
    expect(await rpc.refusal('evener/host/operations', params)).toMatchObject({
      code: -32602,
      info: 'invalidParams',
    });
  });

  test('an update hides earlier records, ends a listing, and still answers a replay', async () => {
    const params = await restartParams(second);
    const { name, generation, incarnationId } = params;
    const accepted = await rpc.call('evener/host/restart', params);
    await fleet.api.finished(accepted);
    const before = await list({ name, limit: 1 });
    expect(before).toMatchObject({ generation, incarnationId });

    await fleet.api.ok('PATCH', `/v1/hosts/${name}`, {});

    expect((await list({ name })).operations).toEqual([]);
    expect((await list({ name, generation, incarnationId })).operations).toHaveLength(3);
    expect((await list({ name, id: accepted.id })).operations).toMatchObject([
      { kind: 'restart', hostRemoved: false },
    ]);
    expect(
      await rpc.refusal('evener/host/operations', { name, cursor: before.nextCursor }),
    ).toMatchObject({ info: 'stale-entry', binding: 'generation' });
    expect(await other.call('evener/host/restart', params)).toEqual({
      ...accepted,
      state: 'complete',
    });
    expect(
      await other.refusal('evener/host/restart', { ...params, operationId: 'fresh' }),
    ).toMatchObject({ info: 'stale-entry', binding: 'pruned-generation' });
    expect(await list({ name: 'nobody' })).toEqual({ operations: [] });

    await fleet.api.ok('DELETE', `/v1/hosts/${name}`);
    expect((await list({ id: accepted.id })).operations).toMatchObject([{ hostRemoved: true }]);
  });

  test('a compacted record leaves the listing, invalidates a cursor past it, and can still be found', async () => {
    const {
      operations: [oldest],
      nextCursor: cursor,
    } = await list({ name: host.name, limit: 1 });
    await fleet.sql(`update operations set updated_at = now() - interval '31 days' where id = $1`, [
      oldest.id,
    ]);
    const sweeper = await fleet.startReplica({ DROVER_LEASE_MS: '500' }, 'worker');

    await expect
      .poll(() => list({ operationId: oldest.clientOperationId }))
      .toMatchObject({ operations: [{ id: oldest.id, compacted: true }] });
    await sweeper.stop();

    expect((await list({ name: host.name })).operations[0].id).not.toBe(oldest.id);
    expect(await rpc.refusal('evener/host/operations', { name: host.name, cursor })).toMatchObject({
      info: 'cursor-invalidated',
      host: host.name,
    });
  });
});

test('a job whose workers keep being lost is given up, with a cause and a next step', async () => {
  const [{ id }] = await fleet.sql(
    `insert into jobs (kind, host, input, actor, deadline, attempts)
     values ('plan', $1, '{}', '{}', now() + interval '1 minute', 5) returning id`,
    [host.name],
  );
  await expect
    .poll(async () => (await fleet.sql('select outcome from jobs where id = $1', [id]))[0].outcome)
    .toMatchObject({
      error: { code: 'outcome_unknown', message: expect.stringContaining('cut short 5 times') },
    });
});

test('a deploy that loses the gate as it is accepted says busy, and keeps its plan', async () => {
  const { token } = await plan(host);
  const blocker = new pg.Client(fleet.postgres.url);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query('begin; select from plans for update');
  const path = `/v1/hosts/${host.name}/deploy`;
  const body = { token, operationId: randomUUID() };

  const answer = fleet.api.send('POST', path, body);
  const waiting = `select from pg_stat_activity where query like 'delete from "plans" where "token_hash"%'`;
  await expect.poll(() => fleet.sql(`${waiting} and wait_event_type = 'Lock'`)).toHaveLength(1);
  await fleet.sql(
    `update gates set epoch = nextval('gate_epochs'), expires_at = now() where host = $1`,
    [host.name],
  );
  await blocker.query('commit');

  expect((await answer).body).toMatchObject({ status: 409, code: 'host_busy_transient' });
  expect((await fleet.api.send('POST', path, body)).status).toBe(202);
});

test('a hub that dies while it is inspected is restarted all the same', async () => {
  const victim = await fleet.attachHost();
  const { pid } = await hubRecord(victim);
  const dies = `case $(readlink /proc/$$/fd/0) in /proc/${pid}/cmdline) : >"$HOME/killed"; kill -s KILL ${pid}; exit 1 ;; esac`;
  await shadowProgram(fleet, 'tr', `${dies}\nexec /usr/bin/tr "$@"`);
  onTestFinished(() => rm(join(fleet.dir, 'ssh/bin/tr')));

  const restart = await fleet.api.post(`/v1/hosts/${victim.name}/restart`);

  expect(await fleet.api.finished(restart)).toMatchObject({ state: 'complete' });
  expect((await hubRecord(victim)).pid).not.toBe(pid);
  await rm(join(victim.home, 'killed'));
});

test('a hub that dies while `hub endpoint` asks it is restarted all the same', async () => {
  const victim = await fleet.attachHost();
  const asks = 'const health = await fetchHealth';
  const dies = `{
    const [fs, doomed] = [require('node:fs'), process.env.HOME + '/doomed'];
    if (fs.existsSync(doomed)) process.kill(Number(fs.readFileSync(doomed)), 'SIGKILL');
    fs.rmSync(doomed, { force: true });
  }`;
  await addTestRelease(fleet, 'mortal', { edit: (source) => source.replace(asks, dies + asks) });
  await fleet.api.deploy(victim.name, { version: 'mortal' });
  await writeFile(join(victim.home, 'doomed'), String((await hubRecord(victim)).pid));

  const restart = await fleet.api.post(`/v1/hosts/${victim.name}/restart`);

  expect(await fleet.api.finished(restart)).toMatchObject({ state: 'complete' });
  await expect(rm(join(victim.home, 'doomed'))).rejects.toThrow('ENOENT');
});
