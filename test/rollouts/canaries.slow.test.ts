import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { hubRecord, useFleet } from '#test/support/fleet';
import { putFile } from '#test/support/machines';
import { addTestRelease } from '#test/support/releases';
import {
  attachGroup,
  ended,
  reaches,
  rollOut,
  startRollout,
  startsOf,
  statesOf,
} from '#test/support/rollouts';

const env = { DROVER_LEASE_MS: '4000', DROVER_RATE_LIMIT: '0' };
const fleet = useFleet({ replicas: 0, release: null, env });

/** Dies at the start while `~/broken` exists, and reports a full disk while `~/ill` does. */
const TEMPERAMENTAL = `
if (serving && fs.existsSync(inHome('broken'))) process.exit(3);
const { statfsSync } = fs;
fs.statfsSync = (path) => (fs.existsSync(inHome('ill')) ? { bavail: 0, bsize: 1 } : statfsSync(path));`;

beforeAll(async () => {
  await fleet.startReplica({}, 'relay');
  await fleet.startReplica({}, 'worker');
  await addTestRelease(fleet, '1');
  await addTestRelease(fleet, '2', { prelude: TEMPERAMENTAL });
});

test('no other host begins until the canary has been healthy for the whole soak', async () => {
  await attachGroup(fleet, 'soak', 2);
  const rollout = await rollOut(fleet.api, 'soak', { release: '2', soakSec: 3 });

  expect(rollout.hosts).toMatchObject([
    { state: 'done', message: 'It stayed healthy for 3 s.' },
    { state: 'done' },
  ]);
  const { events } = await fleet.api.get('/v1/events?type=rollout.host_changed');
  const at = (host: string, state: string) =>
    Date.parse(events.find((it: any) => it.host === host && it.data.state === state).timestamp);
  expect(at('soak-2', 'waiting') - at('soak-1', 'soaking')).toBeGreaterThan(2900);
});

test('a canary whose hub dies in the soak goes back, and takes the other canary with it', async () => {
  const hosts = await attachGroup(fleet, 'crash', 3);
  const started = await startRollout(fleet.api, 'crash', { release: '2', canary: 2, soakSec: 600 });
  await reaches(fleet.api, started, ['soaking', 'soaking', 'pending']);
  process.kill((await hubRecord(hosts[0]!)).pid, 'SIGKILL');

  const rollout = await ended(fleet.api, started);
  expect(rollout).toMatchObject({ state: 'failed', reason: 'A canary failed.' });
  expect(statesOf(rollout)).toEqual(['failed', 'reverted', 'cancelled']);
  expect(rollout.hosts[0].message).toMatch(/^Its hub has (stopped|restarted).* Rolled back to 1/);
  // Drover may have started the dead hub again before it was replaced.
  expect(await startsOf(hosts)).toEqual([expect.stringMatching(/^1( 2)+ 1$/), '1 2 1', '1']);
});

test.each([
  ['restarted', 'Its hub has restarted.'],
  ['ill', 'Its hub is unhealthy.'],
])('a canary that is %s in the soak fails', async (group, why) => {
  const [host] = await attachGroup(fleet, group, 1);
  const started = await startRollout(fleet.api, group, { release: '2', soakSec: 600 });
  await reaches(fleet.api, started, ['soaking']);
  if (group === 'ill') await putFile(host!, 'ill', '');
  else await fleet.api.post(`/v1/hosts/${host!.name}/restart`);

  const [{ message }] = (await ended(fleet.api, started)).hosts;
  // A look may fall between the old process and the new.
  const seen = message.replace('has stopped, or does not answer', 'has restarted');
  expect(seen).toBe(`${why} Rolled back to 1, which is serving.`);
});

test('a check runs once though its replica is killed, and fails if it takes too long', async () => {
  const [host] = await attachGroup(fleet, 'check', 1);
  const ran = () => readFile(join(host!.home, 'ran'), 'utf8').catch(() => '');
  const check = 'echo once >>~/ran; until [ -e ~/go ]; do sleep 0.1; done';
  const started = await startRollout(fleet.api, 'check', { release: '2', check });
  await expect.poll(ran, { timeout: 90_000 }).toBe('once\n');
  await fleet.live[1]!.kill();
  await fleet.startReplica({}, 'worker');
  await putFile(host!, 'go', '');

  expect(await ended(fleet.api, started)).toMatchObject({ state: 'complete' });
  expect(await ran()).toBe('once\n');

  const slow = { release: '1', check: 'sleep 600', checkTimeoutSec: 1 };
  expect((await rollOut(fleet.api, 'check', slow)).hosts).toMatchObject([
    {
      state: 'failed',
      message: 'The check did not end in 1 s. Rolled back to 2, which is serving.',
    },
  ]);
}, 240_000);

test('past the failure limit no further host is touched, and a retry takes up the rest', async () => {
  const hosts = await attachGroup(fleet, 'limit', 5);
  const broken = await Promise.all([1, 3].map((index) => putFile(hosts[index]!, 'broken', '')));
  const spec = { release: '2', batch: '1', maxFailures: 1 };
  const failed = await ended(fleet.api, await startRollout(fleet.api, 'limit', spec), 200_000);

  expect(failed).toMatchObject({
    state: 'failed',
    reason: 'More hosts failed than the limit of 1.',
  });
  expect(statesOf(failed)).toEqual(['done', 'failed', 'done', 'failed', 'cancelled']);
  expect(await startsOf(hosts)).toEqual(['1 2', '1 2 1', '1 2', '1 2 1', '1']);

  await rm(broken[0]!);
  await fleet.api.post(`/v1/rollouts/${failed.id}/retry`);
  const retried = await ended(fleet.api, failed, 200_000);
  expect(retried).toMatchObject({ state: 'complete', counts: { done: 4, failed: 1 } });
  expect(await startsOf(hosts)).toEqual(['1 2', '1 2 1 2', '1 2', '1 2 1 2 1', '1 2']);
  expect((await fleet.api.get('/v1/drift?selector=group=limit')).hosts).toMatchObject([
    { host: 'limit-4', differences: [{ kind: 'binary', expected: '2', actual: '1' }] },
  ]);
}, 400_000);

test('a rollback reaches a relabelled host, and does not wait to drain a hub that is down', async () => {
  const hosts = await attachGroup(fleet, 'undo', 1);
  const { id } = await rollOut(fleet.api, 'undo', { release: '2', drain: true });
  await fleet.api.ok('PATCH', '/v1/hosts/undo-1/labels', { labels: { group: 'other' } });
  await putFile(hosts[0]!, 'broken', '');
  process.kill((await hubRecord(hosts[0]!)).pid, 'SIGKILL');

  const undone = await ended(fleet.api, await fleet.api.post(`/v1/rollouts/${id}/rollback`));
  expect(undone).toMatchObject({ state: 'complete', hosts: [{ state: 'done', to: '1' }] });
  expect(await startsOf(hosts)).toEqual([expect.stringMatching(/^1( 2)+ 1$/)]);
  expect(await fleet.api.host('undo-1')).not.toHaveProperty('cordons');
});
