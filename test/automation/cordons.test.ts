import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ replicas: 2 });
let alpha: SshHost;

beforeAll(async () => {
  alpha = await fleet.attachHost('alpha', { labels: { pool: 'ci' } });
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
  const waiting = fleet.api.post('/v1/hosts/alpha/drain', { waitSec: 60 });
  await release();
  expect(await waiting).toMatchObject({ state: 'idle', running: 0 });
  await fleet.api.post('/v1/hosts/alpha/drain');
  expect((await fleet.events('alpha')).filter((type) => type === 'host.drained')).toHaveLength(1);
});

test('a host that cannot be asked is not called drained', async () => {
  await fleet.addHost('unattached');
  expect(await fleet.api.post('/v1/hosts/unattached/drain')).toMatchObject({
    state: 'unknown',
    problem: expect.stringContaining('not attached'),
  });
});
