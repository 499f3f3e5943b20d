import { beforeAll, expect, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { countedCommand, RARELY, schedulesOf } from '#test/support/schedules';

const fleet = useFleet({ env: { DROVER_LEASE_MS: '2000' } });
const drover = Cli.of(fleet);
const { create, history, makeDue, reaches } = schedulesOf(fleet);
const PROMPT = { prompt: { host: 'alpha', text: 'true' } };

beforeAll(async () => {
  await fleet.attachHost('alpha', { labels: { team: 'ml' } });
});

test('a one-off prompt runs in a new session, which is then stopped, and leaves a history', async () => {
  const args = ['--name', 'once', '--in', '1s', '--selector', 'team=ml', '--', 'echo hi; exit 3'];
  const schedule = { id: (await drover.ok('schedule', 'create', 'prompt', ...args)).trim() };
  const [{ session, message }] = await reaches(schedule, 'failed');
  expect(message).toContain('exited with 3');
  expect(await fleet.api.get(`/v1/sessions/${session}`)).toMatchObject({
    title: 'once',
    status: expect.stringMatching(/closed|notLoaded/),
    turns: [{ output: 'hi\n' }],
  });
  expect(await drover.ok('schedule', 'history', 'once')).toContain(session);
  expect((await fleet.api.get('/v1/schedules/once')).state).toBe('done');

  await fleet.api.ok('DELETE', '/v1/schedules/once');
  const { events } = await fleet.api.get('/v1/events?type=schedule.*');
  expect(events.map(({ type }: any) => type.slice(9))).toEqual([
    'created',
    'fired',
    'finished',
    'deleted',
  ]);
  expect(JSON.stringify(events)).not.toContain('echo hi');
});

test.concurrent('a time that comes while the last firing runs is skipped', async () => {
  const { text, runs, release } = countedCommand(fleet, { held: true });
  const schedule = await create({ prompt: { host: 'alpha', text } });
  await makeDue(schedule);
  await reaches(schedule, 'running');
  await makeDue(schedule);
  await reaches(schedule, 'running', 'skipped');
  expect((await fleet.api.send('POST', `/v1/schedules/${schedule.id}/run`)).status).toBe(409);
  await release();
  await reaches(schedule, 'succeeded', 'skipped');
  expect(await runs()).toBe(1);
});

test.concurrent('a late time fires within its grace, and is missed after it', async () => {
  const { text, runs } = countedCommand(fleet);
  const schedule = await create({ prompt: { text } }, { cron: RARELY, graceSec: 600 });
  await makeDue(schedule, '11 minutes');
  await reaches(schedule, 'missed');
  await makeDue(schedule, '5 minutes');
  await reaches(schedule, 'missed', 'succeeded');
  expect(await runs()).toBe(1);
});

test.concurrent('a time that passes during a pause does not fire on resuming', async () => {
  const schedule = await create(PROMPT, { inSec: 3600 });
  const path = `/v1/schedules/${schedule.id}`;
  expect(await fleet.api.post(`${path}/pause`)).toMatchObject({ state: 'paused' });
  await fleet.sql('update schedules set at = now(), next_at = now() where id = $1', [schedule.id]);
  expect(await fleet.api.post(`${path}/resume`)).toMatchObject({
    state: 'done',
    lastFiring: { state: 'missed' },
  });
});

test.concurrent('a revoked creator pauses its schedule, until an admin takes it over', async () => {
  const creator = await fleet.api.withToken(['read', 'sessions:write']);
  const schedule = await create(PROMPT, undefined, creator);
  const path = `/v1/schedules/${schedule.id}`;
  await fleet.api.post(`/v1/tokens/${creator.id}/rotate`, {});
  await makeDue(schedule);
  await reaches(schedule, 'succeeded');
  await fleet.api.ok('DELETE', `/v1/tokens/${creator.id}`);
  await makeDue(schedule);
  expect((await reaches(schedule, 'succeeded', 'failed'))[1].errorCode).toBe('unauthenticated');
  expect(await fleet.api.get(path)).toMatchObject({ state: 'paused', owner: 'test' });
  await expect(fleet.api.post(`${path}/resume`)).rejects.toThrow('take-over');

  await fleet.api.post(`${path}/take-over`);
  expect(await fleet.api.post(`${path}/resume`)).toMatchObject({ nextAt: schedule.nextAt });
  await fleet.api.post(`${path}/run`);
  await reaches(schedule, 'succeeded', 'failed', 'succeeded');
});

test.concurrent('a schedule is for its creator, and for what its creator may do', async () => {
  const creator = await fleet.api.withToken(['read', 'sessions:write']);
  const schedule = await create(PROMPT, undefined, creator);
  const path = `/v1/schedules/${schedule.id}`;
  const stranger = await fleet.api.withToken(['read', 'sessions:write'], { selector: 'team=web' });
  expect((await stranger.get('/v1/schedules')).schedules).toEqual([]);
  await expect(create(PROMPT, undefined, stranger)).rejects.toThrow('host_not_found');
  await expect(create({ push: {} }, undefined, creator)).rejects.toThrow('credentials:write');
  await expect(create({ restart: {} }, undefined, creator)).rejects.toThrow('hosts:operate');
  const operator = await fleet.api.withToken(['read', 'hosts:operate']);
  await expect(create({ restart: { check: 'id' } }, undefined, operator)).rejects.toThrow(
    'sessions:write',
  );
  const blind = await fleet.api.withToken(['sessions:write']);
  await expect(create(PROMPT, undefined, blind)).rejects.toThrow('lacks the read scope');

  await fleet.sql(`update tokens set scopes = '{read}' where id = $1`, [creator.id]);
  for (const call of ['POST /pause', 'POST /resume', 'POST /run', 'DELETE ']) {
    const [method = '', end] = call.split(' ');
    expect((await stranger.send(method, path + end)).status).toBe(404);
    expect((await creator.send(method, path + end)).status).toBe(403);
  }
  await makeDue(schedule);
  expect(await reaches(schedule, 'failed')).toMatchObject([{ errorCode: 'forbidden' }]);
});

test.concurrent(
  'a schedule whose times cannot be worked out pauses, and holds up no other',
  async () => {
    const [broken, sound] = [await create(PROMPT), await create(PROMPT)];
    await fleet.sql(`update schedules set time_zone = 'Mars/Olympus' where id = $1`, [broken.id]);
    await makeDue(broken, '1 minute');
    await makeDue(sound);
    await reaches(sound, 'succeeded');
    expect((await fleet.api.get(`/v1/schedules/${broken.id}`)).pausedBecause).toContain('Mars');
  },
);

test("a token's schedules and their histories are bounded", async () => {
  const creator = await fleet.api.withToken(['read', 'sessions:write']);
  const first = await create(PROMPT, { inSec: 3600 }, creator);
  await fleet.sql(
    `insert into schedules (id, owner_id, selector, action, at, time_zone, grace_sec, next_at)
    select gen_random_uuid(), owner_id, selector, action, at, time_zone, grace_sec, next_at
    from schedules, generate_series(1, 199) where id = $1`,
    [first.id],
  );
  await expect(create(PROMPT, undefined, creator)).rejects.toThrow('holds 200 schedules');

  await fleet.sql(
    `insert into schedule_firings (schedule_id, due_at, manual, state)
    select $1, now(), true, 'failed' from generate_series(1, 200)`,
    [first.id],
  );
  await makeDue(first, '2 hours');
  const path = `/v1/schedules/${first.id}`;
  await expect.poll(() => creator.get(path)).toMatchObject({ lastFiring: { state: 'missed' } });
  expect(
    await fleet.sql('select from schedule_firings where schedule_id = $1', [first.id]),
  ).toHaveLength(200);
  await create(PROMPT, undefined, creator);
  expect((await creator.send('GET', path)).status).toBe(404);
});

test('a prompt waits for a cordoned host until its grace is over', async () => {
  const { text, runs } = countedCommand(fleet);
  const [patient, hasty] = [await create({ prompt: { text } }), await create({ prompt: { text } })];
  await fleet.api.post('/v1/hosts/alpha/cordon', { reason: 'new disk' });
  for (const schedule of [patient, hasty]) await makeDue(schedule);
  for (const schedule of [patient, hasty])
    await expect.poll(async () => (await history(schedule))[0]?.message).toContain('new disk');
  await fleet.sql(
    `update schedule_firings set due_at = due_at - interval '2 hours' where schedule_id = $1`,
    [hasty.id],
  );
  expect((await reaches(hasty, 'missed'))[0].message).toContain('new disk');
  await fleet.api.post('/v1/hosts/alpha/uncordon', {});
  await reaches(patient, 'succeeded');
  expect(await runs()).toBe(1);
});

test('a scheduled rollout keeps its release, and a restart uses the same machinery', async () => {
  await fleet.addRelease('2.0.0');
  const when = ['--cron', RARELY, '--selector', 'team=ml'];
  const rollout = await drover.json('schedule', 'create', 'rollout', ...when, '--release', '2.0.0');
  await expect(fleet.api.ok('DELETE', '/v1/releases/2.0.0')).rejects.toThrow(rollout.id);
  const restart = await drover.json('schedule', 'create', 'restart', ...when, '--canary', '0');
  for (const [schedule, expected] of [
    [rollout, { kind: 'deploy', release: '2.0.0' }],
    [restart, { kind: 'restart', pace: { canary: 0 } }],
  ]) {
    await makeDue(schedule);
    const [{ rolloutId, message }] = await reaches(schedule, 'succeeded');
    expect(message).toBe(`Rollout ${rolloutId} is complete: 1 done.`);
    expect(await fleet.api.get(`/v1/rollouts/${rolloutId}`)).toMatchObject(expected);
  }
});

test('a scheduled rollout does not undo a later upgrade, unless it was made after it', async () => {
  const action = { rollout: { release: '2.0.0', selector: 'team=ml' } };
  const stale = await create(action);
  await fleet.addRelease('3.0.0');
  await fleet.api.deploy('alpha', { version: '3.0.0' });
  await makeDue(stale);
  const [{ message, rolloutId }] = await reaches(stale, 'failed');
  expect(message).toContain('alpha: It has moved on to release 3.0.0.');
  expect(rolloutId).toBeUndefined();

  const deliberate = await create(action);
  await makeDue(deliberate);
  expect(await reaches(deliberate, 'succeeded')).toMatchObject([
    { message: expect.stringContaining('1 done') },
  ]);
});

test('a push reaches the hosts that its creator sees at that time', async () => {
  await fleet.api.ok('PUT', '/v1/credentials/anthropic', { value: 'sk-scheduled' });
  const creator = await fleet.api.withToken(['read', 'credentials:write'], { selector: 'team=ml' });
  const schedule = await create({ push: {} }, undefined, creator);
  await makeDue(schedule);
  await reaches(schedule, 'succeeded');
  expect(await fleet.events('alpha')).toContain('credential.pushed');

  await fleet.api.post('/v1/credentials/anthropic/revoke');
  const afterRevoke = await create({ push: {} }, undefined, creator);
  await makeDue(afterRevoke);
  const [keptBack] = await reaches(afterRevoke, 'succeeded');
  expect(keptBack.message).toContain('Revoked keys were not sent.');
  expect((await fleet.events('alpha')).findLast((type) => type.startsWith('credential.'))).toBe(
    'credential.revoked',
  );

  await fleet.api.ok('PUT', '/v1/hosts/alpha/labels', { labels: { team: 'web' } });
  await makeDue(schedule);
  const [, second] = await reaches(schedule, 'succeeded', 'failed');
  expect(second.message).toBe('No attached host matches.');
});

test.each([
  [{}, PROMPT, 'exactly one of cron, at and inSec'],
  [{ at: '2020-01-01 00:00' }, PROMPT, 'has passed'],
  [{ cron: '@daily', timeZone: 'Mars/Olympus' }, PROMPT, 'is not a time zone'],
  [{ inSec: 60 }, { ...PROMPT, push: {} }, 'action takes exactly one'],
  [{ inSec: 60 }, { prompt: { selector: 'team', text: 'true' } }, 'key=value'],
  [{ inSec: 60 }, { push: { hosts: ['alpha'], selector: 'team=ml' } }, 'both given'],
  [{ inSec: 60 }, { rollout: { release: '9' } }, 'There is no release 9'],
  [{ inSec: 60 }, { restart: { canary: 0, soakSec: 5 } }, 'needs a canary'],
])('%j with %j is refused', (when, action, cause) =>
  expect(create(action, when)).rejects.toThrow(cause),
);
