import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { createDatabase } from '#test/support/lived-in';
import { putFile } from '#test/support/machines';
import { addTestRelease, holdAt } from '#test/support/releases';
import {
  attachGroup,
  ended,
  planRollout,
  reaches,
  rollOut,
  startRollout,
  startsOf,
  statesOf,
} from '#test/support/rollouts';

const PATIENCE_MS = 60_000;
const fleet = useFleet({ release: null, env: { DROVER_RATE_LIMIT: '0' } });
const cli = Cli.of(fleet);
const read = ({ id }: { id: string }) => fleet.api.get(`/v1/rollouts/${id}`);

beforeAll(async () => {
  for (const version of ['1', '2', '3']) await addTestRelease(fleet, version);
});

test('hosts that changed after the plan are skipped, and another stands in as the canary', async () => {
  const hosts = await attachGroup(fleet, 'edit', 4);
  const { planId } = await planRollout(fleet.api, 'edit', { release: '2', check: 'true' });
  await fleet.api.ok('PATCH', '/v1/hosts/edit-1', { roots: ['/srv'] });
  await fleet.api.ok('DELETE', '/v1/hosts/edit-2');
  await cli.ok('host', 'label', 'edit-3', 'group=other');
  const late = await fleet.attachHost('edit-5', { labels: { group: 'edit' } });

  const rollout = await ended(fleet.api, await fleet.api.post('/v1/rollouts', { planId }));
  expect(rollout.hosts).toMatchObject([
    { state: 'skipped', message: 'It was edited after the plan.' },
    { state: 'skipped', message: 'It was removed after the plan.' },
    { state: 'skipped', message: 'Its labels no longer match.' },
    { state: 'done', batch: 0, message: 'It passed the check.' },
  ]);
  expect(await startsOf([...hosts, late])).toEqual(['1', '1', '1', '1 2', '1']);
  expect(await fleet.api.post('/v1/rollouts', { planId })).toEqual(rollout);
}, 240_000);

test('a confirmation does not cover another file under the same version', async () => {
  const hosts = await attachGroup(fleet, 'swap', 1);
  await addTestRelease(fleet, 'moving');
  const { planId } = await planRollout(fleet.api, 'swap', { release: 'moving' });
  await fleet.api.ok('DELETE', '/v1/releases/moving');
  await addTestRelease(fleet, 'moving', { padBytes: 1 });

  const rollout = await ended(fleet.api, await fleet.api.post('/v1/rollouts', { planId }));
  expect(rollout.hosts[0].message).toContain('is not the one that was confirmed');
  expect(await startsOf(hosts)).toEqual(['1']);
});

test('a busy host is waited for and has one rollout; a rollback gives each host its own release', async () => {
  const hosts = await attachGroup(fleet, 'busy', 2);
  const spec = { release: '3', canary: 0, batch: '100%' };
  const plans = [
    await planRollout(fleet.api, 'busy', spec),
    await planRollout(fleet.api, 'busy', spec),
  ];
  const hold = await holdAt(hosts[0]!, 'verify-2');
  await fleet.api.startDeploy('busy-1', { version: '2' });
  await hold.reached(PATIENCE_MS);

  const replies = await Promise.all(
    plans.map(({ planId }) => fleet.api.send('POST', '/v1/rollouts', { planId })),
  );
  const [won, lost] = replies.toSorted((a, b) => a.status - b.status).map(({ body }) => body);
  expect(lost).toMatchObject({ code: 'conflict', detail: expect.stringContaining('has busy-1') });
  await expect.poll(async () => (await read(won)).hosts[0].message).toContain('is busy');
  const blocked = { action: 'blocked', reason: `Rollout ${won.id} has it, and has not ended.` };
  expect((await planRollout(fleet.api, 'busy', spec)).hosts).toMatchObject([blocked, blocked]);
  expect(await cli.refusal('release', 'remove', '3')).toMatch(/rollout|being deployed|installed/);
  await hold.release();
  expect(await ended(fleet.api, won)).toMatchObject({ state: 'complete' });
  expect(await startsOf(hosts)).toEqual(['1 2 3', '1 3']);

  expect(await cli.ok('rollout', 'rollback', won.id, '--yes')).toContain('is complete: 2 done.');
  expect(await startsOf(hosts)).toEqual(['1 2 3 2', '1 3 1']);
  expect(await cli.json('drift', '--selector', 'group=busy')).toMatchObject({ hosts: [] });
  expect(await cli.refusal('rollout', 'retry', won.id)).toContain('no host left');
}, 240_000);

test('a rollback cancels a rollout that is under way, and needs nobody to wait for it', async () => {
  const hosts = await attachGroup(fleet, 'undo', 2);
  const held = async (release: string) => {
    const hold = await holdAt(hosts[0]!, `verify-${release}`);
    const rollout = await startRollout(fleet.api, 'undo', { release });
    await hold.reached(PATIENCE_MS);
    return { ...rollout, path: `/v1/rollouts/${rollout.id}/rollback`, hold };
  };
  const settled = (rollout: { id: string }) =>
    expect
      .poll(() => read(rollout), { timeout: PATIENCE_MS })
      .not.toHaveProperty('rollbackPending');

  const first = await held('2');
  expect((await fleet.api.send('POST', first.path)).body.code).toBe('conflict');
  const undoing = cli.start('rollout', 'rollback', first.id, '--yes');
  await expect.poll(() => read(first)).toMatchObject({ state: 'stopping', rollbackPending: true });
  await first.hold.release();
  expect(await undoing.ended).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('is complete: 1 done.'),
  });
  expect(await startsOf(hosts)).toEqual(['1 2 1', '1']);

  const second = await held('3');
  const own = await fleet.api.withToken(['hosts:operate']);
  await own.post(second.path, { cancel: true });
  await fleet.api.ok('DELETE', `/v1/tokens/${own.id}`);
  await second.hold.release();
  await settled(second);
  expect((await read(second)).reason).toMatch(/cancelled it\. It was not rolled back\. .* revoked/);
  expect(await startsOf(hosts)).toEqual(['1 2 1 3', '1']);
}, 240_000);

test('a rolling restart pauses, resumes, outlives no token, and is cancelled', async () => {
  const hosts = await attachGroup(fleet, 'turn', 4);
  const [first, third] = await Promise.all([0, 2].map((at) => holdAt(hosts[at]!, 'start-1')));
  const own = await fleet.api.withToken(['read', 'hosts:operate'], { selector: 'group=turn' });
  const started = await startRollout(own, 'turn', { restart: true, batch: '1' });
  const { id } = started;
  await first!.reached(PATIENCE_MS);
  expect(await cli.ok('rollout', 'pause', id)).toContain('is paused');
  await first!.release();
  await reaches(fleet.api, started, ['done', 'pending', 'pending', 'pending']);
  expect(await cli.refusal('rollout', 'status', id, '--follow')).toContain(`rollout resume ${id}`);

  const second = await holdAt(hosts[1]!, 'start-1');
  await own.post(`/v1/rollouts/${id}/resume`);
  await second.reached(PATIENCE_MS);
  await fleet.api.ok('DELETE', `/v1/tokens/${own.id}`);
  await second.release();
  await expect
    .poll(() => read(started), { timeout: PATIENCE_MS })
    .toMatchObject({ state: 'paused', reason: expect.stringContaining('token was revoked') });
  expect(await startsOf(hosts)).toEqual(['1 1', '1 1', '1', '1']);

  await cli.ok('rollout', 'resume', id, '--detach');
  await third!.reached(PATIENCE_MS);
  expect(await fleet.api.post(`/v1/rollouts/${id}/cancel`)).toMatchObject({ state: 'stopping' });
  await third!.release();
  expect(await ended(fleet.api, started)).toMatchObject({ state: 'cancelled' });
  expect(await startsOf(hosts)).toEqual(['1 1', '1 1', '1 1', '1']);
  expect(await cli.refusal('rollout', 'rollback', id, '--yes')).toContain('cannot be rolled back');
}, 300_000);

test("a drain waits for a running turn, and leaves the operator's cordon alone", async () => {
  const hosts = await attachGroup(fleet, 'drain', 1);
  const text = 'until [ -e ~/go ]; do sleep 0.1; done';
  await fleet.api.post('/v1/sessions', { host: 'drain-1', text });
  const hasty = await rollOut(fleet.api, 'drain', {
    release: '2',
    drain: true,
    drainTimeoutSec: 1,
  });
  expect(hasty.hosts[0].message).toBe(
    'It did not drain in 1 s, and was not touched. Running turns: 1.',
  );
  expect(await fleet.api.host('drain-1')).not.toHaveProperty('cordons');

  const started = await startRollout(fleet.api, 'drain', { release: '2', drain: true });
  await expect.poll(async () => (await read(started)).hosts[0].message).toBe('Running turns: 1.');
  await expect(fleet.api.post('/v1/sessions', { host: 'drain-1' })).rejects.toThrow('cordon');
  await fleet.api.post('/v1/hosts/drain-1/cordon', {});
  expect(await startsOf(hosts)).toEqual(['1']);
  await putFile(hosts[0]!, 'go', '');

  expect(await ended(fleet.api, started)).toMatchObject({ state: 'complete' });
  expect(await startsOf(hosts)).toEqual(['1 2']);
  expect((await fleet.api.host('drain-1')).cordons).toMatchObject([{ holder: 'operator' }]);
});

test('a limited token plans, sees and steers only its own hosts', async () => {
  await Promise.all(['mine', 'theirs'].map((group) => attachGroup(fleet, group, 1)));
  const theirs = await rollOut(fleet.api, 'theirs', { release: '1' });
  const { planId } = await planRollout(fleet.api, 'theirs', { release: '2' });
  const own = await fleet.api.withToken(['read', 'hosts:operate'], { selector: 'group=mine' });

  const plan = await own.post('/v1/rollouts/plan', { release: '1' });
  expect(plan.hosts).toMatchObject([{ host: 'mine-1', action: 'current' }]);
  await expect(planRollout(own, 'theirs', { release: '2' })).rejects.toThrow('contradicts');
  await expect(planRollout(own, 'mine', { release: '2', check: 'id' })).rejects.toThrow(
    'sessions:write',
  );
  await expect(own.post('/v1/rollouts', { planId })).rejects.toThrow('no such plan');
  const { id } = await own.post('/v1/rollouts', { planId: plan.planId });
  expect((await own.get('/v1/rollouts')).rollouts).toMatchObject([{ id, state: 'complete' }]);
  for (const verb of ['pause', 'resume', 'cancel', 'retry', 'rollback'])
    expect((await own.send('POST', `/v1/rollouts/${theirs.id}/${verb}`)).status).toBe(404);
  expect(await own.get('/v1/drift?refresh=true')).toEqual({ hosts: [], compared: 1, changing: [] });
});

test('a restore pauses a rollout, which goes on once its hosts are adopted', async () => {
  const hosts = await attachGroup(fleet, 'kept', 2);
  const hold = await holdAt(hosts[0]!, 'verify-2');
  const started = await startRollout(fleet.api, 'kept', { release: '2' });
  await hold.reached(PATIENCE_MS);
  const file = join(fleet.dir, 'mid-rollout.backup');
  const admin = new Cli(() => fleet.env);
  await admin.ok('backup', file);
  await fleet.api.post(`/v1/rollouts/${started.id}/cancel`);
  await hold.release();
  await ended(fleet.api, started);
  await fleet.live[0]!.stop();

  const DATABASE_URL = await createDatabase(fleet, 'restored');
  await admin.with({ DATABASE_URL }).ok('restore', file, '--keep-tokens');
  await fleet.startReplica({ DATABASE_URL });
  const restored = await read(started);
  expect(restored).toMatchObject({ state: 'paused', reason: expect.stringContaining('restored') });
  expect(statesOf(restored)).toEqual(['pending', 'pending']);
  for (const { name } of hosts) await cli.ok('host', 'adopt', name, '--yes');
  expect(await cli.ok('rollout', 'resume', started.id)).toContain('is complete: 2 done.');
  expect(await startsOf(hosts)).toEqual(['1 2', '1 2']);
}, 300_000);
