// The calls of Evener's web client, in its order, from opening the page to a first turn.
import { beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { CATALOG } from '#relay/shapes';
import { AS_HUB, sample } from '#test/relay/samples';
import { useFleet } from '#test/support/fleet';
import { Navigator } from '#test/support/navigator';
import type { Replica } from '#test/support/replica';
import { ListingHub, sessionOf } from './listing-hub.ts';

const fleet = useFleet({ replicas: 2 });
/** The default host, with the bundled hub. */
let alpha: SshHost;
/** Scripted, since the bundled hub lacks some of the form's methods. */
let beta: ListingHub;

const SPAWN_FORM = [
  'model/list',
  ...`harnesses/list launch/resolve launch/schema paths/complete path/validate dirs/create
    projects/recent spawn/slashCatalog git/head plugin/preview instance/list`
    .split(/\s+/)
    .map((name) => `evener/${name}`),
];
const resultOf = (method: string) => sample(CATALOG.methods[method]!.result[0]!, AS_HUB);

beforeAll(async () => {
  alpha = await fleet.attachHost('alpha');
  await fleet.api.ok('PUT', '/v1/credentials/anthropic', { value: 'a-made-up-key' });
  beta = await ListingHub.attach(fleet, 'beta');
  for (const method of SPAWN_FORM) beta.hub.on(method, () => resultOf(method));
  beta.hub.on('thread/start', () => {
    const thread = sessionOf(`s${beta.threads.size}`);
    beta.threads.set(thread.id, thread);
    return { thread };
  });
});

async function startUp(replica: Replica) {
  const client = await Navigator.connect(replica.url, fleet.token);
  const { rpc } = client;
  const { serverInfo, features, ...others } = rpc.handshake;
  expect(Object.keys(others).sort()).toEqual(['navigation', 'protocolVersion', 'sourceId']);
  expect(serverInfo).toMatchObject({ name: 'drover', version: expect.stringMatching(/\d/) });
  expect(features).toMatchObject({ keybindingsSettings: true, transcriptDisplaySettings: true });

  const tree = await client.tree();
  expect(await rpc.call('evener/settings/keybindings/get')).toMatchObject({
    version: 1,
    rules: [],
  });
  expect(await rpc.call('evener/settings/transcriptDisplay/get')).toHaveProperty('desktop.config');
  expect(await rpc.call('evener/notices/list')).toEqual({ notices: [] });
  expect((await rpc.call('evener/host/list')).hosts).toHaveLength(2);
  for (const { ref } of tree.live) await open(client, ref);
  expect(await rpc.call('ping')).toEqual({});
  return { client, tree };
}

async function open(client: Navigator, ref: string) {
  expect((await client.read('location', { ref })).metadata).toMatchObject({ ref, top_level: true });
  const { thread } = await client.rpc.call('thread/read', {
    ref,
    includeTurns: true,
    subscribe: true,
  });
  expect(thread.evener.ref).toBe(ref);
}

async function spawnOnNamedHost(client: Navigator) {
  for (const method of SPAWN_FORM) {
    const request = {
      host: 'beta',
      method,
      params: sample(CATALOG.methods[method]!.params, AS_HUB),
    };
    expect(await client.rpc.call('evener/host/request', request)).toEqual(resultOf(method));
  }
  const { thread } = await client.rpc.call('thread/start', { source: 'beta', cwd: '/src/app' });
  await open(client, thread.evener.ref);
  return thread.evener.ref;
}

async function spawnOnLocal(client: Navigator, name: string) {
  const { rpc } = client;
  const path = `${alpha.home}/${name}`;
  expect((await rpc.call('evener/instance/list')).instances).not.toEqual([]);
  expect((await rpc.call('evener/harnesses/list')).data).not.toEqual([]);
  expect(await rpc.call('model/list')).toHaveProperty('data');
  await rpc.call('evener/dirs/create', { path });
  expect(await rpc.call('evener/path/validate', { path })).toMatchObject({ valid: true });
  const completed = await rpc.call('evener/paths/complete', { prefix: path.slice(0, -1) });
  expect(JSON.stringify(completed)).toContain(path);

  const { thread } = await rpc.call('thread/start', { source: 'local', cwd: path });
  const { ref } = thread.evener;
  await open(client, ref);
  const { turn } = await rpc.startTurn(thread, 'pwd');
  expect((await rpc.finishedCommand(thread, turn.id)).output).toBe(`${path}\n`);
  await expect.poll(() => client.session(ref)).toMatchObject({ project: name, unseen: true });
  expect(JSON.stringify(await rpc.call('evener/projects/recent'))).toContain(path);
  return ref;
}

test('it starts up and spawns on one replica, and again on the other when that one has gone', async () => {
  const [first, second] = fleet.live as [Replica, Replica];
  const before = await startUp(first);
  expect(before.tree.live).toEqual([]);
  const started = [
    await spawnOnLocal(before.client, 'first'),
    await spawnOnNamedHost(before.client),
  ];
  await expect.poll(() => before.client.announced()).not.toEqual([]);
  const { base } = await before.client.read('pin_catalog');

  await first.stop();
  await expect
    .poll(async () => (await fleet.api.get('/v1/hosts')).hosts)
    .toMatchObject([{ state: 'online' }, { state: 'online' }]);
  await expect
    .poll(async () => (await fleet.api.get('/v1/session-counts')).hosts)
    .toMatchObject([{ live: 1 }, { live: 1 }]);
  const { client, tree } = await startUp(second);
  expect(client.generationId).toBe(before.client.generationId);
  expect(client.sequence).toBeGreaterThanOrEqual(before.client.sequence);
  expect((await client.read('pin_catalog', { base })).status).toBe('not_modified');
  expect(new Set(tree.live.map(({ ref }: any) => ref))).toEqual(new Set(started));

  started.push(await spawnOnLocal(client, 'second'), await spawnOnNamedHost(client));
  expect(new Set(await client.refs('live'))).toEqual(new Set(started));
});
