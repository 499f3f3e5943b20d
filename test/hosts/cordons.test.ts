import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { ANSWERED, hubError, ScriptedHub } from '#test/support/scripted-hub';

const fleet = useFleet({ replicas: 2 });
const drover = Cli.of(fleet);
let alpha: SshHost;

beforeAll(async () => {
  alpha = await fleet.attachHost('alpha', { labels: { pool: 'ci' } });
  await fleet.attachHost('beta', { labels: { pool: 'ci', team: 'ml' } });
});
afterEach(() => fleet.sql('delete from cordons'));

/** Starts a turn that runs until the returned function is called. */
async function holdTurn(host: SshHost) {
  const gate = join(host.home, `gate-${crypto.randomUUID()}`);
  const text = `until [ -e ${gate} ]; do sleep 0.05; done`;
  const { ref } = await fleet.api.post('/v1/sessions', { host: host.name, text });
  return { ref, release: () => writeFile(gate, '') };
}

test('a cordon holds at once at every door of another replica, and spares what exists', async () => {
  const other = fleet.live[1]!;
  const rpc = await fleet.rpc(other);
  const thread = await rpc.startSession(alpha);
  const before = await fleet.api.host('alpha');

  const cordoned = await fleet.api.post('/v1/hosts/alpha/cordon', { reason: 'new disk' });
  expect(cordoned).toMatchObject({
    generation: before.generation,
    attached: true,
    cordons: [{ holder: 'operator', reason: 'new disk' }],
  });
  const refused = { info: 'actionUnavailable', droverCode: 'host_cordoned' };
  for (const to of [{ source: 'alpha' }, { harness: 'alpha' }, {}])
    expect(await rpc.refusal('thread/start', { ...to, cwd: alpha.home })).toMatchObject(refused);
  expect(await rpc.refusal('thread/fork', { ref: thread.evener.ref })).toMatchObject(refused);
  const start = { method: 'thread/start', params: { source: 'alpha', cwd: alpha.home } };
  for (const [path, body] of [
    ['/v1/sessions', { host: 'alpha' }],
    ['/v1/rpc', start],
  ] as const) {
    expect((await fleet.rest(other).send('POST', path, body)).body).toMatchObject({
      code: 'host_cordoned',
      detail: expect.stringContaining('new disk'),
    });
  }
  const { turn } = await rpc.startTurn(thread, 'echo still');
  expect(await rpc.finishedCommand(thread, turn.id)).toMatchObject({ output: 'still\n' });
  expect((await rpc.call('evener/host/list')).hosts[0]).not.toHaveProperty('cordons');

  await fleet.api.post('/v1/hosts/alpha/cordon');
  expect(await fleet.api.post('/v1/hosts/alpha/uncordon')).not.toHaveProperty('cordons');
  await fleet.api.post('/v1/hosts/alpha/uncordon');
  await rpc.startSession(alpha);
  expect((await fleet.events('alpha')).filter((type) => type.includes('cordoned'))).toEqual([
    'host.cordoned',
    'host.uncordoned',
  ]);
});

test("an operator lifts a rollout's cordon only by force", async () => {
  await fleet.sql(`insert into cordons (host, holder, actor) values ('alpha', 'rollout 7', 'ci')`);
  await fleet.api.post('/v1/hosts/alpha/cordon');
  expect((await fleet.api.post('/v1/hosts/alpha/uncordon')).cordons).toMatchObject([
    { holder: 'rollout 7' },
  ]);
  const forced = await fleet.api.post('/v1/hosts/alpha/uncordon', { force: true });
  expect(forced).not.toHaveProperty('cordons');
});

test('a drain waits for a running turn, and is recorded once', async () => {
  const { ref, release } = await holdTurn(alpha);
  expect(await fleet.api.post('/v1/hosts/alpha/drain')).toMatchObject({
    cordoned: true,
    state: 'busy',
    sessions: [ref],
  });
  expect(await drover.run('host', 'drain', 'alpha', '--timeout', '0')).toMatchObject({ status: 5 });
  const waiting = drover.start('host', 'drain', 'alpha');
  await waiting.shows(ref);
  await release();
  expect(await waiting.ended).toMatchObject({ status: 0, stdout: 'alpha is drained.\n' });
  await fleet.api.post('/v1/hosts/alpha/drain');
  expect((await fleet.events('alpha')).filter((type) => type === 'host.drained')).toHaveLength(1);
});

test('a drain by selector leaves a reopened host open, and takes in one that comes to match', async () => {
  const beta = { name: 'beta', home: alpha.home } as SshHost;
  const turns = [await holdTurn(alpha), await holdTurn(beta)];
  const draining = drover.start('host', 'drain', '--selector', 'pool=ci', '--json');
  await draining.shows(turns[1]!.ref);
  await drover.ok('host', 'uncordon', '--selector', 'team=ml');
  await turns[0]!.release();
  const { status, stdout } = await draining.ended;
  expect([status, JSON.parse(stdout).hosts]).toMatchObject([
    1,
    [
      { host: 'alpha', state: 'idle' },
      { host: 'beta', cordoned: false },
    ],
  ]);

  await drover.ok('host', 'uncordon', 'alpha');
  const { results } = await fleet.api.post('/v1/host-drains', {
    selector: 'pool=ci',
    cordonedBefore: ['beta'],
  });
  expect(results).toMatchObject([
    { result: { host: 'alpha', cordoned: true } },
    { result: { host: 'beta', cordoned: false } },
  ]);
  await turns[1]!.release();
  await drover.ok('host', 'drain', 'beta');
});

test("one host's failure to be cordoned is its own result, and the others go on", async () => {
  await fleet.addHost('a-gone', { labels: { pool: 'ci' } });
  // The call chooses its hosts, and then waits for a removal of the first to commit.
  const removal = new pg.Client(fleet.postgres.url);
  await removal.connect();
  onTestFinished(() => removal.end());
  await removal.query(`begin; select pg_advisory_xact_lock(hashtextextended('drover:registry', 0));
    delete from hosts where name = 'a-gone'`);
  const cordoning = fleet.api.post('/v1/host-cordons', { selector: 'pool=ci' });
  const waiters = `select from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))`;
  await expect.poll(async () => (await removal.query(waiters)).rowCount).toBeGreaterThan(0);
  await removal.query('commit');

  const cordoned = { cordons: [{ holder: 'operator' }] };
  expect((await cordoning).results).toMatchObject([
    { host: 'a-gone', error: { code: 'host_not_found' } },
    { host: 'alpha', result: cordoned },
    { host: 'beta', result: cordoned },
  ]);
});

test('an edit attaches the host again when asked, even as a replay, but never undoes a detach', async () => {
  const edit = (body: object, api = fleet.api) => api.ok('PATCH', '/v1/hosts/beta', body);
  const first = { user: (await fleet.api.host('beta')).user, mutationId: 'edit-1' };
  const plain = await edit(first);
  expect([plain.host.state, Object.keys(plain)]).toEqual(['new', ['outcome', 'host']]);

  // As if the replica had died between the edit and the attach.
  const again = { ...first, reattach: true };
  const writer = await fleet.api.withToken(['hosts:write']);
  expect(await edit(again, writer)).toMatchObject({ attachError: { code: 'forbidden' } });
  expect(await edit(again)).toMatchObject({
    host: { state: 'online', generation: plain.host.generation },
    attachResult: { attached: true },
  });

  await fleet.api.post('/v1/hosts/beta/detach');
  expect(await edit(again)).not.toHaveProperty('attachResult');
  expect(await edit({ reattach: true })).not.toHaveProperty('attachResult');
  await fleet.api.post('/v1/hosts/beta/attach');
});

test('a host that cannot be asked is not called drained', async () => {
  await fleet.addHost('unattached');
  expect(await fleet.api.post('/v1/hosts/unattached/drain')).toMatchObject({
    state: 'unknown',
    problem: expect.stringContaining('not attached'),
  });
});

const place = async (api = fleet.api, selector = 'pool=ci') =>
  (await api.post('/v1/sessions', { selector })).host;

test('a selector picks the open host with the fewest active sessions that the token sees', async () => {
  const { release } = await holdTurn(alpha);
  const actives = async () => (await fleet.api.get('/v1/sessions?status=active')).sessions;
  await expect.poll(actives).toHaveLength(1);
  expect(await place()).toBe('beta');

  await fleet.api.post('/v1/hosts/beta/cordon');
  const ran = await drover.run('session', 'run', '--selector', 'pool=ci', '--', 'echo', 'hi');
  expect(ran).toMatchObject({ stdout: 'hi\n', stderr: expect.stringContaining('Session alpha:') });
  const narrow = await fleet.api.withToken(['sessions:write'], { selector: 'team=ml' });
  await expect(place(narrow)).rejects.toThrow('1 cordoned, 0 not online');
  await expect(place(fleet.api, 'pool=gpu')).rejects.toThrow('No host matches pool=gpu');
  await release();
  await expect.poll(actives).toHaveLength(0);
});

test('simultaneous starts on two replicas spread evenly', async () => {
  await fleet.sql('delete from placements');
  const hosts = await Promise.all([0, 1, 0, 1].map((n) => place(fleet.rest(fleet.live[n]!))));
  expect(hosts.toSorted((a, b) => a.localeCompare(b))).toEqual(['alpha', 'alpha', 'beta', 'beta']);
});

test('a retry gets the first host and starts nothing, even if the first answer was lost', async () => {
  const key = { 'idempotency-key': 'once' };
  const start = (n: number) =>
    fleet.rest(fleet.live[n]!).send('POST', '/v1/sessions', { selector: 'pool=ci' }, key);
  const { body: first } = await start(0);
  const count = async () => (await fleet.api.get('/v1/sessions')).sessions.length;
  const before = await count();
  await fleet.api.post(`/v1/hosts/${first.host}/cordon`);
  expect((await start(1)).body).toEqual(first);

  // What a replica leaves behind when it dies before it answers.
  await fleet.sql(`update idempotency_keys set status = null, lease_expires_at = now()`);
  const unknown = { code: 'outcome_unknown', data: { host: first.host } };
  expect((await start(1)).body).toMatchObject(unknown);
  await fleet.sql(
    `insert into cordons (host, holder, actor) select name, 'rollout 1', '' from hosts`,
  );
  expect((await start(1)).body).toMatchObject(unknown);
  expect(await count()).toBe(before);
});

test('a selector goes on after a refusal, and never after an outcome that is unknown', async () => {
  // It has no sessions and the first name, so it is asked first.
  const hub = await ScriptedHub.attach(fleet, 'aaa');
  await drover.run('host', 'label', 'aaa', 'pool=ci');
  const cwd = join(alpha.home, 'only-here');
  await mkdir(cwd);
  const start = async (body: object, key = crypto.randomUUID()) => {
    const headers = { 'idempotency-key': key };
    return (await fleet.api.send('POST', '/v1/sessions', { selector: 'pool=ci', ...body }, headers))
      .body;
  };
  const refuse = (code: number, info: string) =>
    hub.on('thread/start', () => Promise.reject(hubError(code, info)));

  refuse(-32014, 'actionUnavailable');
  const key = crypto.randomUUID();
  expect(await start({ cwd }, key)).toMatchObject({ host: 'alpha' });
  await fleet.sql(`update idempotency_keys set status = null, lease_expires_at = now()`);
  expect(await start({ cwd }, key)).toMatchObject({
    code: 'outcome_unknown',
    data: { host: 'alpha' },
  });
  expect(await start({ cwd: '~/only-here' })).toMatchObject({ host: 'alpha', cwd });
  const { code, detail } = await start({ cwd, harness: 'none' });
  expect(code).toBe('action_unavailable');
  for (const host of ['aaa', 'alpha', 'beta']) expect(detail).toContain(`${host}: `);

  const count = async () => (await fleet.api.get('/v1/sessions')).sessions.length;
  const before = await count();
  for (const [number, info] of [
    [-32603, 'internal'],
    [-32014, 'sessionUnavailable'],
  ] as const) {
    refuse(number, info);
    expect(await start({ cwd })).toMatchObject({ status: 502 });
  }
  const halfDone = hubError(-32014, 'actionUnavailable', { createdRef: 'local:made' });
  hub.on('thread/start', () => Promise.reject(halfDone));
  expect(await start({ cwd })).toMatchObject({ data: { createdRef: 'aaa:made' } });
  hub.on('thread/start', () => (hub.dropBridges(), ANSWERED));
  expect(await start({ cwd })).toMatchObject({ code: 'outcome_unknown', data: { host: 'aaa' } });
  // Only the session that was half made is new.
  expect(await count()).toBe(before + 1);
});
