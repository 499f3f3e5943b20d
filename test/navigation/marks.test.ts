import { beforeAll, describe, expect, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { Navigator } from '#test/support/navigator';
import { ALLOW_LOOPBACK, hook } from '#test/webhooks/fixture';
import {
  approval,
  DAY_SEC,
  inProject,
  ListingHub,
  nowSec,
  question,
  sessionOf,
} from './listing-hub.ts';

const fleet = useFleet({ replicas: 2, release: null, env: ALLOW_LOOPBACK });
let alpha: ListingHub;
let beta: ListingHub;

const connect = (replica = 0, token = fleet.token) =>
  Navigator.connect(fleet.live[replica]!.url, token);
const teamA = (scopes = ['read', 'sessions:write']) =>
  fleet.api.withToken(scopes, { selector: { team: 'a' } });
const INVALID = { code: -32602, info: 'invalidParams' };

beforeAll(async () => {
  alpha = await ListingHub.attach(fleet, 'alpha', { team: 'a' });
  beta = await ListingHub.attach(fleet, 'beta', { team: 'b' });
  const old = { status: 'closed', ...inProject('attic'), updatedAt: nowSec() - 30 * DAY_SEC };
  await alpha.put(
    sessionOf('one'),
    sessionOf('two'),
    ...[1, 2, 3, 4, 5].map((n) => sessionOf(`old-${n}`, old)),
  );
  await beta.put(
    sessionOf('three'),
    sessionOf('sub', { evener: { kind: 'subagent', parentRef: 'local:three' } }),
  );
});

describe('favorites and archive', () => {
  test('a favorite shows on the other replica as soon as its receipt is given', async () => {
    const [first, second] = [await connect(0), await connect(1)];
    const params = { kind: 'project', id: 'app', source: 'beta', favorited: true };
    const { navigation } = await first.mark('favorite/set', params);
    const { slots, revision } = await second.read('catalog', { catalog: 'projects' });
    expect(slots.projects).toMatchObject([{ key: 'app', favorite: true }]);
    expect(navigation.targets).toContainEqual({ kind: 'catalog', catalog: 'projects', revision });
    await expect.poll(() => second.announced()).toMatchObject([{ targets: navigation.targets }]);
    expect((await first.mark('favorite/set', params)).navigation.targets).toEqual([]);

    const limited = await connect(0, (await teamA()).token);
    expect((await limited.tree()).projects).toMatchObject([{ favorite: false }]);
    await first.mark('favorite/set', { kind: 'project', id: 'app', favorited: false });
    expect((await second.tree()).projects).toMatchObject([{ favorite: false }]);
  });

  test('a project is archived once every host that has it is marked', async () => {
    const client = await connect();
    const archive = (source: string | undefined, archived: boolean) =>
      client.mark('archive/set', {
        kind: 'project',
        id: 'app',
        workingDir: '/src/app',
        source,
        archived,
      });
    await archive('alpha', true);
    expect((await client.tree()).projects).toHaveLength(1);
    await archive('beta', true);
    expect((await client.tree()).archived_projects).toMatchObject([
      { key: 'app' },
      { key: 'attic' },
    ]);
    await archive(undefined, false);
    expect((await client.tree()).projects).toMatchObject([{ key: 'app', is_archived: false }]);
  });

  test('archiving a session by hand overrides its age, both ways', async () => {
    const client = await connect();
    const archive = (id: string, archived: boolean) =>
      client.mark('archive/set', { kind: 'session', id, archived });
    await archive('alpha:two', true);
    expect(await client.refs('live')).not.toContain('alpha:two');
    expect(await client.archived('app')).toMatchObject([{ ref: 'alpha:two' }]);
    await archive('alpha:two', false);
    await archive('alpha:old-5', false);
    expect(await client.refs('live')).toContain('alpha:two');
    expect((await client.read('location', { ref: 'alpha:old-5' })).metadata).toMatchObject({
      tier: 'recent',
      catalog: 'projects',
    });
  });

  test('the archived list pages by a cursor that belongs to its project', async () => {
    const client = await connect();
    expect((await client.archived('attic', 3)).map(({ session_id }) => session_id)).toEqual([
      'old-1',
      'old-2',
      'old-3',
      'old-4',
    ]);
    const list = (params: object) => client.rpc.call('evener/archived/list', params);
    const { nextCursor: cursor, total } = await list({ projectKey: 'attic', limit: 1 });
    expect(total).toBe(4);
    expect(
      await client.rpc.refusal('evener/archived/list', { projectKey: 'app', cursor }),
    ).toMatchObject(INVALID);
    expect(await list({ projectKey: 'nothing' })).toEqual({ sessions: [], total: 0 });
  });
});

describe('pins', () => {
  test('a section is made by name, renamed, and deleted with its pins', async () => {
    const client = await connect();
    const pin = (sessionRef: string, section: object) =>
      client.mark('session-pin/assign', { sessionRef, ...section });
    const { id: sectionId } = (await pin('alpha:one', { sectionName: ' Today ' })).assignment
      .section;
    expect(await pin('beta:three', { sectionName: 'TODAY' })).toMatchObject({
      changed: true,
      assignment: { section: { id: sectionId, name: 'Today', memberCount: 2 } },
    });
    expect(await pin('beta:three', { sectionId })).toMatchObject({
      changed: false,
      navigation: { targets: [] },
    });
    expect((await client.read('location', { ref: 'alpha:one' })).metadata.pin_section_id).toBe(
      sectionId,
    );

    await pin('alpha:one', { sectionName: 'Later' });
    expect(
      await client.rpc.refusal('evener/pin-section/rename', { sectionId, name: 'later' }),
    ).toMatchObject({ code: -32013, info: 'conflict' });
    await client.mark('pin-section/rename', { sectionId, name: 'Now' });
    expect(await (await connect(1)).tree()).toMatchObject({
      'pinned Now': [{ ref: 'beta:three' }],
      'pinned Later': [{ ref: 'alpha:one' }],
    });

    expect(await client.mark('pin-section/delete', { sectionId })).toMatchObject({
      memberCount: 1,
    });
    expect((await client.read('pin_section', { sectionId })).status).toBe('gone');
    expect(await client.rpc.refusal('evener/pin-section/delete', { sectionId })).toMatchObject({
      code: -32602,
      info: 'resourceNotFound',
    });
    expect(await client.mark('session-pin/unpin', { sessionRef: 'beta:three' })).toMatchObject({
      changed: false,
    });
    expect(await client.mark('session-pin/unpin', { sessionRef: 'alpha:one' })).toMatchObject({
      changed: true,
    });
    expect((await client.tree())['pinned Later']).toEqual([]);
  });

  test("a token with a selector neither sees nor changes other hosts' pins", async () => {
    const [whole, limited] = [await connect(), await connect(1, (await teamA()).token)];
    const pinned = await whole.mark('session-pin/assign', {
      sessionRef: 'beta:three',
      sectionName: 'Secret',
    });
    const { id: sectionId } = pinned.assignment.section;
    expect(await limited.rows('pin_catalog')).toEqual([]);
    expect(await limited.rpc.refusal('evener/pin-section/delete', { sectionId })).toMatchObject({
      info: 'resourceNotFound',
    });
    expect(
      await limited.rpc.refusal('evener/session-pin/unpin', { sessionRef: 'beta:three' }),
    ).toMatchObject(INVALID);
    expect(
      await limited.rpc.refusal('evener/archive/set', {
        kind: 'session',
        id: 'beta:three',
        archived: true,
      }),
    ).toMatchObject({ droverCode: 'host_not_found' });

    await whole.mark('session-pin/assign', { sessionRef: 'alpha:one', sectionId });
    expect(await limited.rows('pin_catalog')).toMatchObject([{ count: 1 }]);
    expect(await limited.rpc.refusal('evener/pin-section/delete', { sectionId })).toMatchObject({
      droverCode: 'forbidden',
    });
  });
});

test('a turn is unseen until it is marked, and a mark only advances', async () => {
  const client = await connect();
  const endedAt = Date.now() + 1000;
  await alpha.put(sessionOf('one', { evener: { lastTurnEndedAt: endedAt } }));
  const mark = async (fields: object) => {
    const { changed } = await client.mark('session/seen/set', {
      sessions: [{ ref: 'alpha:one', ...fields }],
    });
    return { changed, unseen: (await client.session('alpha:one')).unseen ?? false };
  };
  expect(await mark({ seenThrough: endedAt - 1 })).toEqual({ changed: true, unseen: true });
  expect(await mark({ seenThrough: endedAt })).toEqual({ changed: true, unseen: false });
  expect(await mark({ seenThrough: 5 })).toEqual({ changed: false, unseen: false });
  expect(await mark({ unread: true })).toEqual({ changed: true, unseen: true });

  const sessions = [
    { ref: 'alpha:one', seenThrough: endedAt },
    { ref: 'nowhere:x', unread: true },
  ];
  expect(await client.rpc.refusal('evener/session/seen/set', { sessions })).toMatchObject(INVALID);
  expect(await client.session('alpha:one')).toMatchObject({ unseen: true });
});

test.each([
  ['favorite/set', { kind: 'session', id: 'alpha:one', favorited: true }],
  ['favorite/set', { kind: 'project', id: 'app', source: 'nowhere', favorited: true }],
  ['archive/set', { kind: 'project', id: 'no-project', source: 'alpha', archived: true }],
  [
    'archive/set',
    { kind: 'project', id: 'app', source: 'alpha', workingDir: '/other', archived: true },
  ],
  ['archive/set', { kind: 'session', id: 'alpha:one', source: 'alpha', archived: true }],
  ['archived/list', { projectKey: 'app', limit: 51 }],
  ['session-pin/assign', { sessionRef: 'alpha:one' }],
  ['session-pin/assign', { sessionRef: 'alpha:one', sectionName: 'x'.repeat(81) }],
  ['session-pin/assign', { sessionRef: 'beta:sub', sectionName: 'Subagents' }],
  ['session/seen/set', { sessions: [] }],
  ['session/seen/set', { sessions: [{ ref: 'alpha:one', seenThrough: 1, unread: true }] }],
  ['session/seen/set', { sessions: [{ ref: 'alpha:one', seenThrough: 9e15 }] }],
])('%s refuses %j', async (method, params) => {
  expect(await (await connect()).rpc.refusal(`evener/${method}`, params)).toMatchObject(INVALID);
});

describe('the inbox', () => {
  const inbox = async (query = '', api = fleet.api) => (await api.get(`/v1/inbox?${query}`)).items;
  const events = async () =>
    (await fleet.api.get('/v1/events?type=inbox.*')).events.map(
      ({ type, data }: any) => `${type} ${data.ref}`,
    );

  test('lists what needs a person, oldest first, and a webhook hears of each', async () => {
    const { receiver } = await hook(fleet, { types: ['inbox.approval'] });
    await alpha.put(sessionOf('one', approval('e1', 'rm -r \u001b[2Jbuild')));
    await beta.put(sessionOf('three', question('Ship it?', Date.now() - 60_000)));
    await alpha.put(
      sessionOf('two', { status: 'systemError', evener: { failure: { title: 'Out of quota' } } }),
    );

    const items = await inbox();
    expect(items).toMatchObject([
      {
        ref: 'beta:three',
        kind: 'question',
        text: 'Ship it?',
        options: ['Yes', 'No'],
        reachable: true,
      },
      { ref: 'alpha:one', kind: 'approval', escalationId: 'e1', tool: 'shell' },
      { ref: 'alpha:two', kind: 'error', text: 'Out of quota' },
    ]);
    const { nextCursor } = await fleet.api.get('/v1/inbox?limit=1');
    expect(await inbox(`cursor=${nextCursor}`)).toEqual(items.slice(1));
    expect(await inbox('kind=error')).toEqual(items.slice(2));
    expect(await inbox('', await teamA(['read']))).toEqual(items.slice(1));
    expect((await fleet.api.get('/v1/session-counts')).hosts).toEqual([
      { host: 'alpha', live: 2, working: 0, needsYou: 2 },
      { host: 'beta', live: 1, working: 0, needsYou: 1 },
    ]);

    const { stdout } = await Cli.of(fleet).run('inbox');
    expect(stdout).toMatch(
      /question\tbeta:three.*Ship it\?\n.*approval\talpha:one.*\n.*Out of quota/,
    );
    expect(stdout).not.toContain('\u001b');
    await expect.poll(() => receiver.received).toHaveLength(1);
    expect(JSON.parse(receiver.received[0]!.body).data).toEqual({
      ref: 'alpha:one',
      kind: 'approval',
      escalationId: 'e1',
    });
  });

  test('a host that goes and returns pages nobody again, and an answer or archiving clears', async () => {
    const [before, paged] = [await inbox(), await events()];
    expect(paged).toEqual([
      'inbox.approval alpha:one',
      'inbox.question beta:three',
      'inbox.error alpha:two',
    ]);
    await alpha.detach();
    await expect
      .poll(() => inbox('host=alpha'))
      .toMatchObject([{ reachable: false }, { reachable: false }]);
    await alpha.reattach();
    await expect.poll(inbox).toEqual(before);

    await alpha.put(sessionOf('one', { status: 'active' }));
    await (
      await connect()
    ).mark('archive/set', { kind: 'session', id: 'alpha:two', archived: true });
    expect(await inbox()).toEqual(before.slice(0, 1));
    await expect
      .poll(events)
      .toEqual([...paged, 'inbox.cleared alpha:one', 'inbox.cleared alpha:two']);
  });

  test('what an archived session needs later is listed, until it is archived again', async () => {
    await alpha.put(sessionOf('two', approval('e2', 'git push')));
    expect(await inbox('host=alpha')).toMatchObject([{ ref: 'alpha:two', escalationId: 'e2' }]);
    await (
      await connect()
    ).mark('archive/set', { kind: 'session', id: 'alpha:two', archived: true });
    expect(await inbox('host=alpha')).toEqual([]);
  });
});
