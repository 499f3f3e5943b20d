import { expect, test } from 'vitest';
import { SETTING_GROUPS } from '#controller/settings-schema';
import { useFleet } from '#test/support/fleet';
import { LIVABLE, liveIn } from '#test/support/lived-in';

/** For each setting: a table, the column that dates a row, and the rows that may then go. */
const AGED: Record<string, [string, string, string]> = {
  DROVER_EVENT_RETENTION_DAYS: ['events', 'at', 'position = 1'],
  DROVER_WEBHOOK_RETENTION_DAYS: ['webhook_deliveries', 'created_at', 'true'],
  DROVER_OPERATION_RETENTION_DAYS: ['operations', 'updated_at', 'compaction is null'],
  DROVER_ROLLOUT_RETENTION_DAYS: ['rollouts', 'finished_at', 'true'],
  DROVER_RELEASE_RETENTION_DAYS: ['releases', 'created_at', `version = 'unused'`],
  DROVER_REMOVED_HOST_RETENTION_DAYS: ['hosts', 'removed_at', `name = 'behind'`],
  DROVER_RECEIPT_RETENTION_DAYS: ['host_receipts', 'created_at', `mutation_id = 'superseded'`],
  DROVER_REMNANT_RETENTION_DAYS: ['remnants', 'cleared_at', `host = 'gone'`],
  DROVER_MARK_RETENTION_DAYS: ['session_marks', 'touched_at', `id = 'unlisted'`],
  DROVER_USAGE_RETENTION_DAYS: ['usage_days', 'day', 'true'],
  DROVER_TOKEN_RETENTION_DAYS: ['tokens', 'revoked_at', `name = 'test'`],
};
const COUNTED = {
  DROVER_OPERATIONS_PER_HOST: '1',
  DROVER_SESSIONS_PER_HOST: '500',
  DROVER_IDEMPOTENCY_HOURS: '100',
};
/** Each differs from the others, and is longer than any default. */
const DAYS = Object.fromEntries(Object.keys(AGED).map((name, at) => [name, `${400 + 10 * at}`]));

const fleet = useFleet({ env: { ...LIVABLE, ...DAYS, ...COUNTED, DROVER_LEASE_MS: '2000' } });
const count = async (rows: string) => (await fleet.sql(`select from ${rows}`)).length;

async function ageAll(beyondDays: number) {
  for (const [name, [table, column, rows]] of Object.entries(AGED)) {
    const days = Number(DAYS[name]) + beyondDays;
    await fleet.sql(
      `update ${table} set ${column} = now() - interval '${days} days' where ${rows}`,
    );
  }
}

async function remaining() {
  const found = [];
  for (const [table, , rows] of Object.values(AGED)) {
    if (await count(`${table} where ${rows}`)) found.push(table);
  }
  return found;
}

/** Tokens are pruned last. */
async function sweepEnds() {
  const { id } = await fleet.api.withToken(['read'], { name: 'marker' });
  await fleet.sql(`update tokens set revoked_at = '2000-01-01' where id = $1`, [id]);
  await expect.poll(() => count(`tokens where name = 'marker'`), { timeout: 60_000 }).toBe(0);
}

test('each retention setting keeps what is within it, and no more', async () => {
  expect(new Set(Object.keys({ ...AGED, ...COUNTED }))).toEqual(
    new Set(Object.keys(SETTING_GROUPS.Retention!)),
  );
  const { api } = fleet;
  await liveIn(fleet);
  await api.withToken(['read']);
  await fleet.addRelease('unused');
  await fleet.sql(
    `insert into session_marks (host, id, archived) values ('gone', 'unlisted', true)`,
  );
  await fleet.addHost('twice', { mutationId: 'superseded' });
  for (const name of ['twice', 'behind']) await api.ok('DELETE', `/v1/hosts/${name}`);
  await api.post('/v1/hosts', { name: 'twice', address: 'twice.invalid', user: 'ci' });
  for (const _ of [1, 2]) await api.finished(await api.post('/v1/hosts/alpha/restart'));
  await api.post('/v1/hosts/alpha/detach');
  await fleet.sql(`insert into sessions select (jsonb_populate_record(sessions,
    jsonb_build_object('id', 'old-' || n, 'live', false, 'updated_sec', n))).*
    from sessions, generate_series(1, 600) n`);
  await fleet.sql(`update releases set created_at = '2000-01-01' where version = '1.0.0'`);

  await ageAll(-5);
  await sweepEnds();
  await sweepEnds();
  expect(await remaining()).toEqual(Object.values(AGED).map(([table]) => table));
  expect(await count('operations')).toBe(2);
  expect(await count('operations where compaction is null')).toBe(1);
  expect(await count('sessions')).toBe(500);
  expect(await count('sessions where updated_sec <= 101')).toBe(0);
  expect(await count(`idempotency_keys where expires_at > now() + interval '99 hours'`)).toBe(1);

  await fleet.sql(`update usage_turns set day = '2000-01-01'`);
  await ageAll(5);
  await expect.poll(remaining, { timeout: 60_000 }).toEqual([]);
  expect(await count('usage_turns')).toBe(0);
  expect((await api.get('/v1/releases')).releases).toMatchObject([{ version: '1.0.0' }]);
}, 300_000);
