import { beforeAll, describe, expect, test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { checkResponse } from '#test/support/navigation-rules';
import { Navigator } from '#test/support/navigator';
import {
  approval,
  DAY_SEC,
  inProject,
  ListingHub,
  nowSec,
  question,
  sessionOf,
} from './listing-hub.ts';

const fleet = useFleet({ replicas: 2, release: null });
let alpha: ListingHub;
let beta: ListingHub;

const connect = (replica = 0, token = fleet.token) =>
  Navigator.connect(fleet.live[replica]!.url, token);
const ago = (seconds: number) => ({ updatedAt: nowSec() - seconds });
const refsOf = (rows: any[] = []) => rows.map(({ ref }) => ref);

beforeAll(async () => {
  alpha = await ListingHub.attach(fleet, 'alpha', { team: 'a' });
  beta = await ListingHub.attach(fleet, 'beta', { team: 'b' });
  await alpha.put(
    sessionOf('works', { status: 'active', ...ago(10) }),
    sessionOf('fails', { status: 'systemError', ...ago(20) }),
    sessionOf('asks', { ...question('Which one?'), ...ago(30), createdAt: 3 }),
    sessionOf('helps', { evener: { kind: 'subagent', parentRef: 'local:works' } }),
    sessionOf('recent', { status: 'closed', ...ago(2 * DAY_SEC) }),
    sessionOf('old', { status: 'notLoaded', ...ago(15 * DAY_SEC) }),
    sessionOf('dusty', { status: 'closed', ...inProject('attic'), ...ago(20 * DAY_SEC) }),
  );
  await beta.put(
    sessionOf('wants', { ...approval('e1'), ...ago(40), createdAt: 2 }),
    sessionOf('warns', { status: 'warning', ...inProject('Zoo'), ...ago(50) }),
    sessionOf('trial', { status: 'closed', threadSource: 'test', ...inProject('lab') }),
    sessionOf('stray', { projectId: undefined, ...ago(60) }),
  );
});

describe('the tree', () => {
  test('puts each session where it belongs, the same on both replicas', async () => {
    const [first, second] = [await connect(0), await connect(1)];
    const tree = await first.tree();
    expect(await second.tree()).toEqual(tree);

    expect(tree.manifest.sources.map(({ id }: any) => id)).toEqual(['local', 'alpha', 'beta']);
    expect(tree.manifest.attentionSummary).toEqual({ needsYou: 3, error: 1, working: 1 });
    expect(refsOf(tree.needs_you)).toEqual([
      'alpha:fails',
      'beta:wants',
      'alpha:asks',
      'beta:warns',
    ]);
    expect(refsOf(tree.live)).toEqual([
      'alpha:fails',
      'alpha:asks',
      'beta:wants',
      'beta:warns',
      'alpha:works',
      'beta:stray',
    ]);
    expect(tree.projects).toMatchObject([
      {
        key: 'app',
        session_count: 6,
        more_archived: 1,
        sources: ['alpha', 'beta'],
        default_expanded: true,
      },
      { key: 'no-project', default_expanded: false },
      { key: 'Zoo', working_dir: '/src/Zoo' },
    ]);
    expect(tree.archived_projects).toMatchObject([{ key: 'attic', is_archived: true }]);
    expect(tree.test_runs).toMatchObject([{ key: 'lab' }]);

    const { slots } = await first.read('project', { projectKey: 'app' });
    expect(refsOf(slots.current)).toEqual([
      'alpha:works',
      'alpha:fails',
      'alpha:asks',
      'beta:wants',
    ]);
    expect(refsOf(slots.recent)).toEqual(['alpha:recent']);
    expect(refsOf(await first.archived('app'))).toEqual(['alpha:old']);
    expect(await first.rows('project_page', { projectKey: 'app', tier: 'archived' })).toEqual([]);
    expect(await first.session('beta:wants')).toMatchObject({
      state: 'active',
      approval_pending: true,
    });
  });

  test('locates a subagent under its root, and a bare id on the default host', async () => {
    const client = await connect();
    expect((await client.read('location', { ref: 'alpha:helps' })).metadata).toMatchObject({
      top_level: false,
      top_level_ref: 'alpha:works',
      project_key: 'app',
      tier: 'current',
    });
    expect(await client.session('works')).toMatchObject({ ref: 'alpha:works' });
  });

  test.each([
    ['lastActivity', ['alpha:works', 'alpha:fails', 'alpha:asks', 'beta:wants']],
    ['createdAt', ['alpha:asks', 'beta:wants', 'alpha:works', 'alpha:fails']],
  ])("sorts a project's page by %s", async (sortKey, refs) => {
    const page = { projectKey: 'app', tier: 'current', catalog: 'projects', sortKey };
    expect(refsOf(await (await connect()).rows('project_page', page))).toEqual(refs);
  });

  test('pages by offset and limit', async () => {
    const client = await connect();
    const { slots, metadata } = await client.read('section', {
      section: 'live',
      offset: 2,
      limit: 3,
    });
    expect(refsOf(slots.sessions)).toEqual((await client.refs('live')).slice(2, 5));
    expect(metadata).toMatchObject({ remaining: 1, truncated: false });
    expect((await client.read('section', { section: 'live', offset: 99 })).slots.sessions).toEqual(
      [],
    );
  });

  test.each([
    ['galaxy', {}],
    ['manifest', { limit: 1 }],
    ['manifest', { section: 'live' }],
    ['manifest', { base: null }],
    ['manifest', { representationVersion: 2 }],
    ['section', {}],
    ['section', { section: 'live', limit: 0 }],
    ['section', { section: 'live', limit: 51 }],
    ['catalog', { catalog: 'projects', offset: -1 }],
    ['project', { projectKey: 'a\0b' }],
    ['project_page', { projectKey: 'app', tier: 'future' }],
    ['project_page', { projectKey: 'app', tier: 'current', sortKey: 'size' }],
  ])('refuses %s with %j', async (resource, selectors) => {
    expect(await (await connect()).refusal(resource, selectors)).toMatchObject({
      code: -32602,
      info: 'invalidParams',
    });
  });

  test('what never existed is unavailable', async () => {
    const client = await connect();
    for (const [resource, selectors] of [
      ['project', { projectKey: 'nothing' }],
      ['pin_section', { sectionId: 'nothing' }],
      ['location', { ref: 'alpha:nothing' }],
      ['location', { ref: 'not a ref' }],
    ] as const)
      expect(await client.refusal(resource, selectors)).toMatchObject({
        code: -32014,
        info: 'actionUnavailable',
      });
  });

  test("the tests' rules refuse a response with one thing wrong", async () => {
    const { response } = await (await connect()).read('section', { section: 'live' });
    const faults: ((copy: any) => unknown)[] = [
      (copy) => (copy.extra = 1),
      (copy) => (copy.data.metadata.revision += 1),
      (copy) => (copy.data.entities[0].value.title = 'x'.repeat(201)),
      (copy) => (copy.data.entities[0].value.branch = null),
      (copy) => (copy.data.entities[0].value.updated_at = 'yesterday'),
      (copy) => (copy.data.entities[1].value = copy.data.entities[0].value),
      (copy) => copy.data.containers.shift(),
      (copy) => copy.data.containers.at(-1).children.pop(),
    ];
    for (const fault of faults) {
      const copy = structuredClone(response);
      fault(copy);
      expect(() => checkResponse({ resource: 'section', section: 'live' }, copy)).toThrow();
    }
  });
});

describe('changes', () => {
  test('a change of status revises only its own resources, and is announced on both replicas', async () => {
    const [first, second] = [await connect(0), await connect(1)];
    const [app, zoo] = [
      await first.read('project', { projectKey: 'app' }),
      await first.read('project', { projectKey: 'Zoo' }),
    ];
    await alpha.put(sessionOf('works', { ...approval('e2'), ...ago(10) }));

    for (const client of [first, second]) {
      await expect
        .poll(() => client.rpc.received('evener/attention/changed'))
        .toEqual([
          {
            changed: [
              {
                threadId: 'alpha:works',
                title: 'Session works',
                project: 'app',
                level: 'needs_you',
                prevLevel: 'working',
                approvalPending: true,
              },
            ],
            summary: { needsYou: 4, error: 1, working: 0 },
          },
        ]);
    }
    expect(second.announced()).toEqual(first.announced());
    const projects = first.announced()[0].targets.filter(({ kind }: any) => kind === 'project');
    const again = await second.read('project', { projectKey: 'app', base: app.base });
    expect(projects).toEqual([{ kind: 'project', projectKey: 'app', revision: again.revision }]);
    expect(again.revision).toBeGreaterThan(app.revision);
    expect(await second.read('project', { projectKey: 'Zoo', base: zoo.base })).toMatchObject({
      status: 'not_modified',
    });
  });

  test('a burst is coalesced, and each announced revision can be read at once elsewhere', async () => {
    const [listener, reader] = [await connect(0), await connect(1)];
    const reads: Promise<void>[] = [];
    listener.rpc.client.onNotification((_method, { targets = [] }: any) => {
      for (const { kind, revision, ...selectors } of targets)
        reads.push(
          reader
            .read(kind, selectors)
            .then((read) => expect(read.revision).toBeGreaterThanOrEqual(revision)),
        );
    });
    const burst = Array.from({ length: 120 }, (_, n) =>
      sessionOf(`burst-${n}`, inProject('burst')),
    );
    for (const thread of burst) beta.threads.set(thread.id, thread);
    await beta.reattach();
    await expect.poll(async () => (await reader.refs('live')).length).toBe(126);
    await expect.poll(async () => listener.sequence).toBe((await connect(1)).sequence);
    await Promise.all(reads);
    expect(reads.length).toBeGreaterThan(0);
    expect(listener.announced().length).toBeLessThan(10);
    expect((await reader.read('project', { projectKey: 'burst' })).metadata.current_remaining).toBe(
      70,
    );
  });

  test('what existed is gone, and comes back with a higher revision', async () => {
    const client = await connect();
    await alpha.put(sessionOf('brief', inProject('brief')));
    const { navigation } = await client.mark('session/delete', { ref: 'alpha:brief' });
    const gone = await client.read('project', { projectKey: 'brief' });
    expect(gone.status).toBe('gone');
    expect(navigation.targets).toContainEqual({
      kind: 'project',
      projectKey: 'brief',
      revision: gone.revision,
    });
    expect((await client.read('location', { ref: 'alpha:brief' })).status).toBe('gone');

    await alpha.put(sessionOf('again', inProject('brief')));
    expect((await client.read('project', { projectKey: 'brief' })).revision).toBeGreaterThan(
      gone.revision,
    );
  });

  test("a subagent's location comes back with no lower a revision than it went with", async () => {
    const client = await connect();
    const helper = alpha.threads.get('helps');
    await client.mark('session/delete', { ref: 'alpha:helps' });
    const gone = await client.read('location', { ref: 'alpha:helps' });
    expect(gone.status).toBe('gone');

    await alpha.put(helper);
    const back = await client.read('location', { ref: 'alpha:helps' });
    expect(back.status).toBe('ok');
    expect(back.revision).toBeGreaterThanOrEqual(gone.revision);
  });

  test('a session ages into the next tier without any word from its host', async () => {
    const client = await connect();
    const tierOf = async () =>
      (await client.read('location', { ref: 'alpha:again' })).metadata.tier;
    expect(await tierOf()).toBe('current');
    // As if two days had passed, and without the trigger that a change would fire.
    const aged = sessionOf('again', { ...inProject('brief'), ...ago(2 * DAY_SEC) });
    alpha.threads.set('again', aged);
    await fleet.sql(`set session_replication_role = replica;
      update sessions set thread = '${JSON.stringify(aged)}' where id = 'again';
      update navigation_rows set retier_sec = retier_sec - ${2 * DAY_SEC} where id = 'again'`);
    await expect.poll(tierOf).toBe('recent');
  });

  test("an offline host's sessions stay listed, and are marked", async () => {
    const client = await connect(1);
    await beta.detach();
    await expect
      .poll(() => client.session('beta:wants'))
      .toMatchObject({ offline: true, live: false });
    const tree = await client.tree();
    expect(tree.manifest.sources).toContainEqual(
      expect.objectContaining({ id: 'beta', online: false }),
    );
    expect(refsOf(tree.live).filter((ref) => ref.startsWith('beta:'))).toEqual([]);
    expect(refsOf(tree.sessions)).toContain('beta:trial');

    await beta.reattach();
    await expect.poll(() => client.refs('needs_you')).toContain('beta:wants');
    expect(await client.session('beta:wants')).not.toHaveProperty('offline');
  });
});

describe('a token with a selector', () => {
  const connectTeamA = async () =>
    connect(1, (await fleet.api.withToken(['read'], { selector: { team: 'a' } })).token);

  test('sees neither other hosts nor gaps', async () => {
    const [limited, whole] = [await connectTeamA(), await connect()];
    expect(limited.generationId).not.toBe(whole.generationId);
    const before = await limited.tree();
    expect(JSON.stringify(before)).not.toMatch(/beta|Zoo/);
    expect(await limited.refusal('location', { ref: 'beta:wants' })).toMatchObject({
      info: 'actionUnavailable',
    });
    expect(await limited.archived('lab')).toEqual([]);

    await beta.put(sessionOf('wants', { status: 'systemError' }));
    expect(await limited.tree()).toEqual(before);
    await alpha.put(sessionOf('works', { status: 'active' }));
    await expect.poll(() => limited.announced()).toHaveLength(1);
    expect(JSON.stringify(limited.rpc.notifications)).not.toContain('beta');
  });

  test('follows a host that is labelled in and out', async () => {
    const limited = await connectTeamA();
    await beta.label({ team: 'a' });
    await expect.poll(() => limited.refs('needs_you')).toContain('beta:wants');
    expect((await limited.tree()).test_runs).toHaveLength(1);

    await beta.label({ team: 'b' });
    await expect
      .poll(async () => (await limited.read('project', { projectKey: 'lab' })).status)
      .toBe('gone');
    expect(JSON.stringify(await limited.tree())).not.toContain('beta');
    expect((await limited.read('location', { ref: 'beta:wants' })).status).toBe('gone');
  });

  test('does not call a new session gone because its host once was', async () => {
    const limited = await connectTeamA();
    await beta.label({ team: 'a' });
    await expect.poll(() => limited.refs('needs_you')).toContain('beta:wants');
    // A client leaves a session that is gone, and opens one that is unavailable.
    expect(await limited.refusal('location', { ref: 'beta:unlisted' })).toMatchObject({
      info: 'actionUnavailable',
    });
  });
});

test('past 64 sources the manifest keeps the most relevant, and a removed host leaves', async () => {
  const client = await connect();
  for (let n = 10; n < 80; n++)
    await fleet.api.post('/v1/hosts', { name: `a-${n}`, address: '127.0.0.1:1' });
  const sources = async () => (await client.manifest()).sources.map(({ id }: any) => id);
  await expect.poll(sources).toHaveLength(64);
  expect((await sources()).slice(-3)).toEqual(['a-70', 'alpha', 'beta']);
  await expect.poll(() => fleet.sql('select from navigation_hosts')).toHaveLength(72);
  await client.mark('archive/set', { kind: 'session', id: 'a-79:any', archived: true });

  await fleet.api.ok('DELETE', '/v1/hosts/beta');
  await expect.poll(sources).not.toContain('beta');
  expect(JSON.stringify(await client.tree())).not.toContain('beta');
});

test('a client finds its generation and sequence after every replica has died', async () => {
  const client = await connect();
  const { base } = await client.read('manifest');
  await Promise.all(fleet.live.map((replica) => replica.kill()));
  await fleet.startReplica();
  const returned = await connect();
  expect(returned.generationId).toBe(base.generationId);
  expect(returned.sequence).toBeGreaterThanOrEqual(client.sequence);
});
