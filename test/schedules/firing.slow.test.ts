// Schedules while replicas die, Redis is flushed and the database's clock steps.
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { freePort } from '#embedded/ports';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { createDatabase, query } from '#test/support/lived-in';
import { addTestRelease, holdAt, hubStarts } from '#test/support/releases';
import { countedCommand, schedulesOf } from '#test/support/schedules';

const env = { DROVER_LEASE_MS: '2000' };
const PATIENTLY = { timeout: 60_000 };

describe('a replica that dies in a firing', () => {
  const fleet = useFleet({ ownPostgres: true, env, release: null });
  const { create, makeDue, reaches } = schedulesOf(fleet);
  let alpha: SshHost;

  beforeAll(async () => {
    for (const version of ['1', '2']) await addTestRelease(fleet, version);
    alpha = await fleet.attachHost('alpha');
    await fleet.sql(`create function hang() returns trigger language plpgsql
      as 'begin perform pg_sleep(600); return new; end'`);
  });

  /** Kills the replica just as it writes a firing that meets `condition`. That write is lost. */
  async function dieAt(condition: string, schedule: { id: string }) {
    await fleet.sql(`create trigger hang before insert or update on schedule_firings
      for each row when (${condition}) execute function hang()`);
    await makeDue(schedule);
    const hung = `from pg_stat_activity where wait_event = 'PgSleep'`;
    await expect.poll(() => fleet.sql(`select ${hung}`), PATIENTLY).toHaveLength(1);
    await fleet.live[0]!.kill();
    await fleet.sql(`select pg_terminate_backend(pid) from pg_stat_activity
      where application_name = 'drover' order by wait_event = 'PgSleep'`);
    await fleet.sql('drop trigger hang on schedule_firings');
  }

  test('times that are now refused go on firing if they are stored, and the doctor names them', async () => {
    const { text, runs } = countedCommand(fleet);
    const action = { prompt: { host: 'alpha', text } };
    await expect(create(action, { cron: '@yearly', timeZone: 'BST' })).rejects.toThrow('London');
    await expect(create(action, { cron: '0 0 */2 2 mon' })).rejects.toThrow('two meanings');
    const schedule = await create(action, { name: 'stored', cron: '@yearly' });
    await fleet.sql(
      `update schedules set cron = '0 0 */2 2 mon', time_zone = 'BST' where id = $1`,
      [schedule.id],
    );

    await makeDue(schedule);

    await reaches(schedule, 'succeeded');
    expect(await runs()).toBe(1);
    expect((await fleet.api.get('/v1/doctor')).checks).toContainEqual(
      expect.objectContaining({ status: 'warning', detail: expect.stringContaining('of stored') }),
    );
  });

  test.each([
    ['before the firing is made', 'true'],
    ['with the reply to thread/start', `new.progress ? 'session'`],
    ['before the prompt is sent', `new.progress ? 'sent'`],
    ['with the reply to turn/start', `new.progress ? 'turnId'`],
    ['before the outcome is kept', `new.state = 'succeeded'`],
  ])('%s has the prompt run once', async (moment, condition) => {
    const { text, runs } = countedCommand(fleet);
    const schedule = await create({ prompt: { host: 'alpha', text } });
    await dieAt(condition, schedule);
    await fleet.startReplica();
    const [{ message }] = await reaches(schedule, 'succeeded');
    expect(await runs()).toBe(1);
    expect(message.includes('empty session')).toBe(moment.includes('thread/start'));
  });

  test.each([
    ['begins nothing', `new.progress ? 'sent'`, 'missed', 0],
    ['still finds a prompt that had arrived', `new.progress ? 'turnId'`, 'succeeded', 1],
  ])('and is replaced after the grace %s', async (_, condition, state, count) => {
    const { text, runs } = countedCommand(fleet);
    const schedule = await create({ prompt: { host: 'alpha', text } });
    await dieAt(condition, schedule);
    await fleet.sql(`update schedule_firings set due_at = due_at - interval '2 hours'`);
    await fleet.startReplica();
    await reaches(schedule, state);
    expect(await runs()).toBe(count);
  });

  test.each([
    ['as it starts a rollout', `new.progress ? 'rolloutId'`],
    ['as the rollout ends', `new.state = 'succeeded'`],
  ])('%s has the hub restarted once', async (_, condition) => {
    const before = await hubStarts(alpha);
    const schedule = await create({ restart: {} });
    await dieAt(condition, schedule);
    await fleet.startReplica();
    await reaches(schedule, 'succeeded');
    expect(await hubStarts(alpha)).toEqual([...before, '1']);
  });

  test('what came due with every replica down waits for its host to be back', async () => {
    await fleet.api.ok('PUT', '/v1/credentials/anthropic', { value: 'sk-scheduled' });
    const schedules = [await create({ push: {} }), await create({ prompt: { text: 'true' } })];
    await fleet.live[0]!.kill();
    await fleet.sql('update hosts set online = false');
    for (const schedule of schedules) await makeDue(schedule, '10 minutes');
    await fleet.startReplica();
    for (const schedule of schedules) await reaches(schedule, 'succeeded');
  });

  test('a firing lasts as long as its rollout, and fails with it', async () => {
    const verifying = await holdAt(alpha, 'verify-2');
    const schedule = await create({ rollout: { release: '2', check: 'exit 7' } });
    await makeDue(schedule);
    await verifying.reached();
    await makeDue(schedule);
    await reaches(schedule, 'running', 'skipped');
    const rival = await create({ restart: {} });
    await makeDue(rival);
    expect((await reaches(rival, 'failed'))[0].message).toContain('has not ended');
    await verifying.release();
    const [{ message }] = await reaches(schedule, 'failed', 'skipped');
    expect(message).toContain('A canary failed.');
    expect((await hubStarts(alpha)).slice(-2)).toEqual(['2', '1']);
  });

  test('a restore pauses a schedule, and does not take up its running firing', async () => {
    const { text, runs, release } = countedCommand(fleet, { held: true });
    const schedule = await create({ prompt: { text } });
    await makeDue(schedule);
    await expect.poll(runs, PATIENTLY).toBe(1);
    const [admin, file] = [new Cli(() => fleet.env), join(fleet.dir, 'backup')];
    await admin.ok('backup', file);
    await release();
    const DATABASE_URL = await createDatabase(fleet, 'restored');
    expect(await admin.with({ DATABASE_URL }).ok('restore', file, '--keep-tokens')).toContain(
      'Every schedule is paused',
    );
    const restored = `select paused_because, state from schedules
      join schedule_firings on schedule_id = schedules.id where schedule_id = $1`;
    expect(await query(DATABASE_URL, restored, [schedule.id])).toEqual([
      { paused_because: 'Drover was restored from a backup.', state: 'unknown' },
    ]);
    await reaches(schedule, 'succeeded');
  });

  test('a push goes on without a host that stays offline', async () => {
    await fleet.addHost('away', { address: `127.0.0.1:${await freePort()}` });
    await fleet.sql(`update hosts set intent = 'attached' where name = 'away'`);
    await fleet.api.ok('PUT', '/v1/credentials/openai', { value: 'sk-scheduled' });
    const schedule = await create({ push: {} });
    await makeDue(schedule);
    const [{ message }] = await reaches(schedule, 'failed');
    expect(message).toContain('Hosts reached: 1 of 2. away: away is offline.');
  });

  test('a turn that outlasts its time is interrupted', async () => {
    const schedule = await create({ prompt: { host: 'alpha', text: 'sleep 600', timeoutSec: 2 } });
    await makeDue(schedule);
    const [{ errorCode, session }] = await reaches(schedule, 'failed');
    expect(errorCode).toBe('timed_out');
    const { turns } = await fleet.api.get(`/v1/sessions/${session}`);
    expect(turns).toMatchObject([{ status: 'interrupted' }]);
  });
});

describe('three replicas', () => {
  const fleet = useFleet({ env, replicas: 3 });
  const { create, reaches } = schedulesOf(fleet);

  test('fire each schedule once while Redis is flushed and one of them is killed', async () => {
    await fleet.attachHost('alpha');
    const commands = Array.from({ length: 6 }, () => countedCommand(fleet, { held: true }));
    const schedules = await Promise.all(
      commands.map(({ text }) => create({ prompt: { host: 'alpha', text } }, { inSec: 2 })),
    );
    const redis = new Redis(fleet.redis.url);
    const flushing = setInterval(() => void redis.flushall(), 100);
    try {
      await expect.poll(commands[0]!.runs, PATIENTLY).toBe(1);
      await fleet.live[2]!.kill();
      for (const { release } of commands) await release();
      for (const schedule of schedules) await reaches(schedule, 'succeeded');
    } finally {
      clearInterval(flushing);
      await redis.quit();
    }
    expect(await Promise.all(commands.map(({ runs }) => runs()))).toEqual([1, 1, 1, 1, 1, 1]);
    expect((await fleet.api.get('/v1/events?type=schedule.fired')).events).toHaveLength(6);
  });
});

describe("the database's clock", () => {
  const fleet = useFleet({ ownPostgres: true, env, replicas: 0, release: null });
  const { create, history, reaches } = schedulesOf(fleet);
  const DAILY = { cron: '30 2 * * *', timeZone: 'America/New_York' };

  /** From now on Drover's `clock_timestamp()` counts from this time. */
  const stepTo = (time: string) =>
    fleet.sql('update stepped.clock set shift = $1::timestamptz - now()', [time]);

  beforeAll(async () => {
    await fleet.sql(`create schema stepped;
      create table stepped.clock as select interval '0' as shift;
      create function stepped.clock_timestamp() returns timestamptz language sql
        as 'select pg_catalog.clock_timestamp() + shift from stepped.clock';
      alter role current_user set search_path = public, stepped, pg_catalog`);
    await stepTo('2037-03-01T12:00Z');
    await fleet.startReplica();
    await fleet.addRelease('1.0.0');
    await fleet.attachHost('alpha');
  });
  afterEach(() => fleet.sql('delete from schedules'));

  test('stepping forward fires the latest time only, and stepping back repeats none', async () => {
    const { text, runs } = countedCommand(fleet);
    const schedule = await create({ prompt: { host: 'alpha', text } }, DAILY);
    const path = `/v1/schedules/${schedule.id}`;
    // New York's clocks go from 02:00 to 03:00 that night.
    await stepTo('2037-03-08T07:40Z');
    expect(await reaches(schedule, 'missed', 'succeeded')).toMatchObject([
      { dueAt: '2037-03-02T07:30:00Z' },
      { dueAt: '2037-03-08T07:30:00Z' },
    ]);

    await stepTo('2037-03-08T07:00Z');
    expect((await fleet.api.get(path)).nextAt).toBe('2037-03-09T06:30:00Z');
    // Resuming counts from the clock, and so aims at the time that has fired.
    await fleet.api.post(`${path}/pause`);
    expect((await fleet.api.post(`${path}/resume`)).nextAt).toBe('2037-03-08T07:30:00Z');
    await stepTo('2037-03-08T07:31Z');
    await expect.poll(() => fleet.api.get(path)).toMatchObject({ nextAt: '2037-03-09T06:30:00Z' });
    expect(await history(schedule)).toHaveLength(2);
    expect(await runs()).toBe(1);
  });

  test("stepping back does not prolong a dead replica's hold on a firing", async () => {
    const { text, runs, release } = countedCommand(fleet, { held: true });
    const schedule = await create({ prompt: { host: 'alpha', text } }, { inSec: 1 });
    await expect.poll(runs, PATIENTLY).toBe(1);
    await fleet.live[0]!.kill();
    await stepTo('2037-03-07T12:00Z');
    await release();
    await fleet.startReplica();
    await reaches(schedule, 'succeeded');
    expect(await runs()).toBe(1);
  });
});
