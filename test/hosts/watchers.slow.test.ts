import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import type { Rpc } from '#test/support/clients';
import { hubRecord, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, hubStarts } from '#test/support/releases';

const fleet = useFleet({
  release: null,
  env: { DROVER_LEASE_MS: '3000', DROVER_SSH_TIMEOUT_MS: '4000' },
});

beforeAll(async () => {
  await addTestRelease(fleet, 'v1', {
    prelude: `if (serving && fs.existsSync(inHome('crash'))) process.exit(1);`,
  });
});

const killHub = async (host: SshHost) => process.kill((await hubRecord(host)).pid, 'SIGKILL');
const status = (host: SshHost) => () => fleet.api.host(host.name);

async function hostBehindProxy() {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  return { proxy, host: await fleet.attachHost(undefined, { address: proxy.address }) };
}

test('watchers spread over replicas, and move when one dies, with no host going offline', async () => {
  const hosts = await Promise.all([1, 2, 3, 4].map(() => fleet.attachHost()));
  const loads = async () => {
    const views = (await fleet.api.get('/v1/hosts')).hosts.filter((host: any) => host.attached);
    return fleet.live
      .map(({ name }) => views.filter((host: any) => host.watcher === name).length)
      .sort((a, b) => a - b);
  };

  const joiners = await Promise.all([fleet.startReplica(), fleet.startReplica()]);
  await expect.poll(loads).toEqual([1, 1, 2]);
  await joiners[0].kill();
  await expect.poll(loads).toEqual([2, 2]);
  await joiners[1].stop();
  await expect.poll(loads).toEqual([4]);

  for (const { name } of hosts) {
    expect(await fleet.events(name)).not.toContain('host.offline');
    await fleet.api.post(`/v1/hosts/${name}/detach`);
  }
});

test('a network that vanishes is noticed, and the host comes back by itself', async () => {
  const { host, proxy } = await hostBehindProxy();
  const accepted = proxy.accepted;
  proxy.vanish();
  await expect.poll(() => proxy.accepted).toBeGreaterThan(accepted);

  proxy.cut();
  await expect.poll(status(host)).toMatchObject({
    attached: false,
    state: 'offline',
    hubVersion: 'v1',
    lastSeenAt: expect.any(String),
    lastAttachError: expect.stringContaining('unreachable'),
  });
  proxy.restore();

  await expect.poll(status(host)).toMatchObject({ attached: true });
  expect(await fleet.api.host(host.name)).not.toHaveProperty('lastAttachError');
  expect((await fleet.events(host.name)).slice(-2)).toEqual(['host.offline', 'host.online']);
});

test('a stopped hub is started again, and its running turn loses no output', async () => {
  const host = await fleet.attachHost();
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host);
  const { turn } = await rpc.startTurn(
    thread,
    'echo one; until [ -e go ]; do sleep 0.05; done; echo two',
  );

  await killHub(host);
  await writeFile(join(host.home, 'go'), '');

  await expect.poll(() => fleet.events(host.name)).toContain('host.hub_started');
  await expect.poll(status(host)).toMatchObject({ attached: true });
  expect(await rpc.finishedCommand(thread, turn.id)).toMatchObject({ output: 'one\ntwo\n' });
  expect(await hubStarts(host)).toEqual(['v1', 'v1']);
});

test('a hub that keeps dying is started three times, then left for the operator', async () => {
  const host = await fleet.attachHost();
  await writeFile(join(host.home, 'crash'), '');

  await killHub(host);

  await expect
    .poll(status(host), { timeout: 40_000 })
    .toMatchObject({ lastAttachError: expect.stringContaining('keeps stopping') });
  expect(await hubStarts(host)).toHaveLength(1 + 3);
  await rm(join(host.home, 'crash'));
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  expect(await fleet.api.host(host.name)).toMatchObject({ attached: true });
});

test("a detached host's hub is left stopped, while an attached one's is started", async () => {
  const [detached, attached] = await Promise.all([fleet.attachHost(), fleet.attachHost()]);
  expect(await fleet.api.post(`/v1/hosts/${detached.name}/detach`)).toMatchObject({
    state: 'detached',
    attached: false,
  });

  await killHub(detached);
  await killHub(attached);

  await expect.poll(() => fleet.events(attached.name)).toContain('host.hub_started');
  expect(await hubStarts(detached)).toEqual(['v1']);
  expect(await fleet.sql('select from links where host = $1', [detached.name])).toEqual([]);
});

describe('thread/list', () => {
  let rpc: Rpc;
  let other: Rpc;
  const list = async (params: object) => (await other.call('thread/list', params)).data;
  const refs = (threads: any[]) => threads.map((thread) => thread.evener.ref);

  beforeAll(async () => {
    rpc = await fleet.rpc();
    other = await fleet.rpc(await fleet.startReplica({}, 'relay'));
  });

  test('shows a start, a rename and a shutdown as soon as they are answered, and follows turns', async () => {
    const host = await fleet.attachHost();
    const sourceIds = [host.name];

    const thread = await rpc.startSession(host);
    const { ref } = thread.evener;
    expect(await list({ sourceIds })).toMatchObject([
      { source: host.name, evener: { ref }, status: { type: 'idle' } },
    ]);

    await rpc.call('evener/thread/name/set', { ref, name: '100% Ünique local:x' });
    expect(await list({ searchTerm: '0% üNIQUE' })).toMatchObject([
      { name: '100% Ünique local:x' },
    ]);
    expect(await list({ searchTerm: '1%e' })).toEqual([]);

    await rpc.startTurn(thread, 'until [ -e go ]; do sleep 0.05; done');
    await expect
      .poll(async () => refs(await list({ sourceIds, statuses: ['ACTIVE'] })))
      .toEqual([ref]);
    await writeFile(join(host.home, 'go'), '');
    await expect.poll(() => list({ sourceIds, statuses: ['active'] })).toEqual([]);

    await rpc.call('thread/shutdown', { ref });
    expect(await list({ sourceIds })).toMatchObject([{ status: { type: 'notLoaded' } }]);
  });

  test('pages in a stable order, and serves a dead host from what was last known', async () => {
    const { host, proxy } = await hostBehindProxy();
    const live = await fleet.attachHost();
    const sourceIds = [host.name, live.name];
    for (const target of [host, live, host, live, host]) await rpc.startSession(target);
    proxy.cut();
    await expect.poll(status(host)).toMatchObject({ attached: false });

    for (const order of [{}, { sortKey: 'createdAt', sortDirection: 'asc' }]) {
      const whole = await list({ sourceIds, ...order });
      const paged = [];
      let cursor: string | undefined;
      do {
        const page = await other.call('thread/list', { sourceIds, ...order, limit: 2, cursor });
        paged.push(...page.data);
        cursor = page.nextCursor;
      } while (cursor);
      expect(refs(paged)).toEqual(refs(whole));
      const times = whole.map((thread: any) =>
        'sortKey' in order ? thread.createdAt : -thread.updatedAt,
      );
      expect(times).toEqual(times.toSorted((a: number, b: number) => a - b));
      expect(
        whole
          .filter((thread: any) => thread.drover?.reachable === false)
          .map((thread: any) => thread.source),
      ).toEqual(Array(3).fill(host.name));
      expect(whole).toHaveLength(5);
    }
    for (const params of [{ cursor: 'nonsense' }, { sourceIds: ['misspelt'] }]) {
      expect(await other.refusal('thread/list', params)).toMatchObject({ info: 'invalidParams' });
    }
  });

  test('drops a session that was deleted on its host', async () => {
    const host = await fleet.attachHost();
    const [kept, deleted] = [await rpc.startSession(host), await rpc.startSession(host)];
    await rpc.call('thread/shutdown', { ref: deleted.evener.ref });

    await rm(join(host.home, '.local/state/evener/sessions', deleted.id), { recursive: true });
    await fleet.api.finished(await fleet.api.post(`/v1/hosts/${host.name}/restart`));

    await expect
      .poll(async () => refs(await list({ sourceIds: [host.name] })))
      .toEqual([kept.evener.ref]);
  });
});

test('a changed host key stops the retries, and says why', async () => {
  const { host, proxy } = await hostBehindProxy();
  await fleet.sshd.rotateHostKey();
  proxy.cut();
  proxy.restore();

  await expect.poll(status(host)).toMatchObject({
    state: 'blocked',
    attached: false,
    lastAttachError: expect.stringContaining('is pinned'),
  });
  await expect.poll(() => fleet.sql('select from links where host = $1', [host.name])).toEqual([]);
  const accepted = proxy.accepted;
  await fleet.attachHost();
  expect(proxy.accepted).toBe(accepted);
});
