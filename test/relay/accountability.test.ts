import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { ListingHub, sessionOf } from '#test/navigation/listing-hub';
import { Rest, Rpc } from '#test/support/clients';
import { hubRecord, sessionPid, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { schedulesOf } from '#test/support/schedules';
import { agentTable, script } from '#test/support/scripted-agent';

const fleet = useFleet({ tcp: true });
const cli = Cli.of(fleet);
const PUSH = { title: 'Push', kind: 'execute', rawInput: { command: 'git push origin main' } };
let box: SshHost;
/** The network between Drover and `box`. */
let network: Proxy;

beforeAll(async () => {
  box = await fleet.newMachine('box');
  network = await Proxy.start(Number(box.address.split(':')[1]));
  const { name, user, keyPath } = box;
  await fleet.api.post('/v1/hosts', { name, user, keyPath, address: network.address });
  await fleet.api.post('/v1/hosts/box/attach');
  await appendFile(join(box.home, '.config/evener/hub.toml'), agentTable('scripted', box.home));
});
afterAll(() => network.close());

async function newToken(name: string, creator = fleet.api) {
  const made = await creator.post('/v1/tokens', { name, scopes: ['read', 'sessions:write'] });
  return Object.assign(new Rest(fleet.api.url, made.token), { id: made.id });
}

const call = (api: Rest, method: string, params: object) => api.post('/v1/rpc', { method, params });
const start = (api: Rest, body: object) => api.post('/v1/sessions', { host: 'box', ...body });
const eventsOf = async (actor: string) =>
  (await fleet.api.get(`/v1/events?type=session.*&actor=${actor}`)).events;
const listed = async (ref: string) =>
  (await fleet.api.get('/v1/sessions')).sessions.find((session: any) => session.ref === ref);
const inboxOf = async (ref: string) =>
  (await fleet.api.get('/v1/inbox')).items.filter((item: any) => item.ref === ref);

/** What `drover session list` prints of it: its status, last turn and owner. */
async function printed(ref: string) {
  const [row] = await cli.rows('session', 'list', '--search', ref.split(':')[1]!);
  return [row![1], ...row!.slice(5)];
}

async function streamed(path: string) {
  const headers = { authorization: `Bearer ${fleet.token}` };
  const response = await fetch(`${fleet.api.url}${path}/events`, { headers });
  const events = async () =>
    [...(await response.text()).matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data!));
  return { events };
}

describe('the audit log', () => {
  test('names who did what through REST, a socket and the CLI, and holds no text', async () => {
    const ann = await newToken('ann');
    const { ref, turnId } = await start(ann, { text: 'sleep 600 # private' });
    await ann.post(`/v1/sessions/${ref}/interrupt`);
    const socket = await Rpc.connect(ann.url, ann.token);
    onTestFinished(() => socket.client.close());
    const { thread } = await socket.call('thread/read', { ref });
    for (const _attempt of [1, 2]) await socket.startTurn(thread, 'exit 3 # private', 'once');
    const owner = { name: 'ann', tokenId: ann.id };
    const lastTurn = { id: 'turn_m2', outcome: 'completed', exitCode: 3 };
    await expect.poll(() => listed(ref)).toMatchObject({ owner, lastTurn });
    await cli.with({ DROVER_TOKEN: ann.token }).ok('session', 'stop', ref);
    expect(await ann.get(`/v1/sessions/${ref}`)).toMatchObject({ owner, lastTurn });
    await call(ann, 'evener/session/delete', { ref });

    const events = await eventsOf('ann');
    expect(events).toMatchObject([
      { type: 'session.started', host: 'box', tokenId: ann.id, data: { ref, cwd: box.home } },
      { type: 'session.prompted', data: { ref, turnId } },
      { type: 'session.interrupted', data: { ref, turnId } },
      { type: 'session.prompted', data: { ref, turnId: 'turn_m2' } },
      { type: 'session.stopped', data: { ref } },
      { type: 'session.deleted', data: { ref } },
    ]);
    expect(JSON.stringify(events)).not.toContain('private');
  });

  test('names who answered a request, which the list, the turn and its stream showed', async () => {
    const bob = await newToken('bob');
    const text = script({ ask: PUSH }, { ask: PUSH });
    const { ref, turnId } = await start(fleet.api, { harness: 'scripted', text });
    const turn = `/v1/sessions/${ref}/turns/${turnId}`;
    const stream = await streamed(turn);
    const answered: string[] = [];
    for (const approve of [true, false]) {
      const pending = async () =>
        (await inboxOf(ref)).filter((item: any) => !answered.includes(item.escalationId));
      await expect.poll(pending).toHaveLength(1);
      expect(await listed(ref)).toMatchObject({ waitingFor: 'approval' });
      expect(await bob.get(turn)).toMatchObject({ outcome: 'running', waitingFor: 'approval' });
      if (approve) expect((await printed(ref))[1]).toBe('waits for approval');
      const [{ escalationId }] = await pending();
      answered.push(escalationId);
      await call(bob, 'evener/sandbox/escalation/resolve', { ref, escalationId, approve });
    }

    const events = await stream.events();
    expect(events.filter(({ type }) => type === 'waiting')).toMatchObject(
      answered.map((id) => ({ turnId, waitingFor: 'approval', escalationIds: [id] })),
    );
    expect(events).toContainEqual({ type: 'continued', turnId });
    expect(events.at(-1)).toMatchObject({ type: 'end', outcome: 'completed' });
    expect(await eventsOf('bob')).toMatchObject([
      { type: 'session.approved', data: { ref, turnId, escalationId: answered[0] } },
      { type: 'session.denied', data: { ref, turnId, escalationId: answered[1] } },
    ]);
  });

  test('catches up on what was done while Postgres was away', async () => {
    const cat = await newToken('cat');
    const postgres = await Proxy.start(Number(new URL(fleet.postgres.url).port));
    onTestFinished(() => postgres.close());
    const env = { DATABASE_URL: postgres.inFrontOf(fleet.postgres.url) };
    const replica = await fleet.startReplica(env, 'relay');
    const socket = await Rpc.connect(replica.url, cat.token);
    onTestFinished(() => socket.client.close());
    const thread = await socket.startSession(box);

    postgres.cut();
    const { turn } = await socket.startTurn(thread, 'echo went on');
    expect(await socket.finishedCommand(thread, turn.id)).toMatchObject({ output: 'went on\n' });
    expect(await eventsOf('cat')).toHaveLength(1);
    postgres.restore();
    await expect
      .poll(() => eventsOf('cat'))
      .toMatchObject([{}, { type: 'session.prompted', data: { turnId: turn.id } }]);
    await replica.stop();
  });
});

test("a revoke names the sessions of a token's family, and stops them when asked", async () => {
  const ci = await newToken('ci');
  const job = await newToken('job', ci);
  const [own, childs, ended, others] = await Promise.all([
    start(ci, { text: 'sleep 600' }),
    start(job, {}),
    start(ci, {}),
    start(fleet.api, {}),
  ]);
  await call(ci, 'thread/shutdown', { ref: ended.ref });

  const { stdout, stderr } = await cli.run('token', 'revoke', 'ci', '--yes');
  expect(stdout.match(/box:\S+/g)).toEqual([own.ref, childs.ref]);
  expect(stderr).toContain(`drover token revoke ${ci.id} --stop-sessions`);
  expect(await listed(own.ref)).toMatchObject({ status: 'active' });

  expect(await cli.json('token', 'revoke', ci.id, '--stop-sessions', '--yes')).toMatchObject({
    state: 'revoked',
    sessions: [own, childs].map(({ ref }) => ({ ref, stopped: true })),
  });
  expect(await listed(own.ref)).toMatchObject({
    status: 'notLoaded',
    lastTurn: { outcome: 'interrupted' },
  });
  expect(await listed(others.ref)).toMatchObject({ status: 'idle' });
});

describe('a lost turn', () => {
  test('is unknown while its host is down, and then reported until someone sees to it', async () => {
    const dan = await newToken('dan');
    const [crashed, shutDown] = await Promise.all(
      [1, 2].map(() => start(dan, { text: 'sleep 600' })),
    );
    for (const { ref } of [crashed, shutDown])
      await expect.poll(() => listed(ref)).toMatchObject({ lastTurn: { outcome: 'running' } });
    network.cut();
    process.kill((await hubRecord(box)).pid, 'SIGKILL');
    process.kill(await sessionPid(box, crashed.ref), 'SIGKILL');
    process.kill(await sessionPid(box, shutDown.ref), 'SIGTERM');
    await expect
      .poll(() => listed(crashed.ref))
      .toMatchObject({ status: 'unknown', lastTurn: { outcome: 'unknown' } });
    expect((await fleet.api.get('/v1/sessions?status=active')).sessions).toEqual([]);
    expect(await printed(crashed.ref)).toEqual(['unknown', 'unknown', 'dan']);
    const refused = await cli.run('token', 'revoke', 'dan', '--stop-sessions', '--yes');
    expect(refused).toMatchObject({ status: 1, stdout: expect.stringContaining('not stopped') });

    network.restore();
    await fleet.api.post('/v1/hosts/box/attach');
    for (const { ref, turnId } of [crashed, shutDown]) {
      const lost = { outcome: 'lost', turnId };
      await expect.poll(() => inboxOf(ref)).toMatchObject([{ kind: 'error', ...lost }]);
      expect(await listed(ref)).toMatchObject({ lastTurn: { id: turnId, outcome: 'lost' } });
      const turn = `/v1/sessions/${ref}/turns/${turnId}`;
      expect(await fleet.api.get(turn)).toMatchObject({ status: 'interrupted', outcome: 'lost' });
      expect((await (await streamed(turn)).events()).at(-1)).toMatchObject(lost);
    }
    expect(await printed(crashed.ref)).toEqual(['notLoaded', 'lost', 'dan']);
    expect((await fleet.api.get('/v1/events?type=inbox.error')).events).toHaveLength(2);
    expect((await fleet.api.get('/v1/session-counts')).hosts).toMatchObject([{ needsYou: 2 }]);

    await call(fleet.api, 'thread/shutdown', { ref: crashed.ref });
    await fleet.api.post(`/v1/sessions/${shutDown.ref}/turns`, { text: 'true' });
    await expect.poll(async () => (await fleet.api.get('/v1/inbox')).items).toEqual([]);
    expect(await listed(crashed.ref)).toMatchObject({ lastTurn: { outcome: 'lost' } });
  });

  test('fails the command or schedule that ran it, and stays in the inbox', async () => {
    const eve = await newToken('eve');
    const { create, reaches } = schedulesOf(fleet);
    const schedule = await create({ prompt: { host: 'box', text: 'sleep 600' } }, undefined, eve);
    await eve.post(`/v1/schedules/${schedule.id}/run`);
    const run = cli
      .with({ DROVER_TOKEN: eve.token })
      .run('session', 'run', 'box', '--json', 'sleep 600');
    const prompted = async (): Promise<string[]> =>
      (await eventsOf('eve')).flatMap(({ type, data }: any) =>
        type === 'session.prompted' ? data.ref : [],
      );
    await expect.poll(prompted).toHaveLength(2);
    const refs = await prompted();
    for (const ref of refs) process.kill(await sessionPid(box, ref), 'SIGKILL');

    expect(await run).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('"outcome":"lost"'),
      stderr: expect.stringContaining('Turn lost'),
    });
    expect((await reaches(schedule, 'failed'))[0].message).toContain('was lost');
    for (const ref of refs) {
      await expect.poll(() => inboxOf(ref)).toMatchObject([{ outcome: 'lost' }]);
      await call(eve, 'thread/shutdown', { ref });
    }
  });

  test('is not one that somebody stopped by force', async () => {
    const { ref } = await start(fleet.api, { text: 'sleep 600' });
    await call(fleet.api, 'evener/thread/forceStop', { ref });
    await expect.poll(() => listed(ref)).toMatchObject({ status: 'notLoaded' });
    await expect.poll(() => fleet.sql('select from session_changes')).toEqual([]);
    expect(await inboxOf(ref)).toEqual([]);
  });

  test('is found in the history of a hub that does not report it, and goes with its host', async () => {
    const other = await ListingHub.attach(fleet, 'other');
    const turns = [{ id: 't1', status: 'inProgress', items: [] }];
    other.tell(sessionOf('s1', { status: 'notLoaded', turns }));
    await expect.poll(() => inboxOf('other:s1')).toMatchObject([{ outcome: 'lost', turnId: 't1' }]);
    expect(await listed('other:s1')).toMatchObject({ lastTurn: { outcome: 'lost' } });
    expect(await fleet.api.get('/v1/sessions/other:s1/turns/t1?waitSec=60')).toMatchObject({
      outcome: 'lost',
    });

    await cli.ok('host', 'remove', 'other', '--yes');
    await expect.poll(() => fleet.sql('select from inbox_items')).toEqual([]);
  });
});
