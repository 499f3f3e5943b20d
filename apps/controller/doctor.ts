import { sql } from 'kysely';
import { countSealed } from '#access/sealed-columns';
import { type Actor, requireScope, requireWholeFleet } from '#api/actor';
import { type Check, type Diagnosis, diagnosisOf } from '#api/diagnosis';
import { listRemnants } from '#hosts/remnants';
import { ambiguousSchedules } from '#schedules/ambiguity';
import { appliedMigrations, unknownMigrations } from '#store/migrate';
import { readTls } from '#store/tls';
import { fromNow, NOW } from '#store/values';
import type { Services } from './services.ts';

const MAX_NAMED = 10;
const MAX_CLOCK_OFFSET_MS = 2_000;

type Finding = Omit<Check, 'name'>;

const ok = (detail: string): Finding => ({ status: 'ok', detail });
const failed = (detail: string, fix: string): Finding => ({ status: 'failed', detail, fix });
const warning = (detail: string, fix: string): Finding => ({ status: 'warning', detail, fix });

function named(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}

async function postgres({ db, settings: { stores } }: Services): Promise<Finding> {
  const { rows } = await sql<{ version: string; fsync: string }>`
    select current_setting('server_version') as version, current_setting('fsync') as fsync`.execute(
    db,
  );
  const detail = `Version ${rows[0]?.version} answers.`;
  const weakness = stores.databaseUrl && readTls(stores.databaseUrl).weakness;
  if (weakness) return warning(`${detail} ${weakness}.`, 'Use sslmode=verify-full.');
  return rows[0]?.fsync === 'on'
    ? ok(detail)
    : warning(`${detail} fsync is off.`, 'Turn it on, or a power cut may lose data.');
}

async function redis({ queues }: Services): Promise<Finding> {
  const policy = await queues.jobs.evictionPolicy();
  const state = await queues.jobs.state();
  if (state === 'read_only')
    return failed('It is a read-only replica, so no job runs.', 'Point REDIS_URL at the primary.');
  if (state === 'cluster')
    return failed('It is in cluster mode, so no job runs.', 'Use a Redis with cluster mode off.');
  if (policy === undefined || state === 'unreachable')
    return failed(
      `It does not answer (${queues.jobs.failure}), so no job runs.`,
      'Check Redis and REDIS_URL.',
    );
  if (policy === 'noeviction') return ok('It answers, and evicts nothing.');
  const fix = 'Set maxmemory-policy to noeviction.';
  return policy === 'unknown'
    ? warning('It does not say what it evicts.', fix)
    : failed(`Its policy ${policy} may evict jobs.`, fix);
}

async function secretKey({ db, sealer }: Services): Promise<Finding> {
  const { byKey, unopened } = await countSealed(db, sealer);
  if (unopened.length > 0)
    return failed(`It does not open: ${named(unopened)}.`, 'Store those again.');
  const total = [...byKey.values()].reduce((sum, count) => sum + count, 0);
  if (sealer.keyIds.length === 1) return ok(`It opens all ${total} sealed values.`);
  const underOld = total - (byKey.get(sealer.newestKeyId) ?? 0);
  return underOld > 0
    ? warning(`${underOld} of ${total} values need the old key.`, 'Run `drover secret-key rotate`.')
    : warning('No value needs the old key.', 'Take a backup, then remove the old key.');
}

async function migrations({ db }: Services): Promise<Finding> {
  const names = (await appliedMigrations(db)).map(({ name }) => name);
  const unknown = unknownMigrations(names);
  if (unknown.length === 0) return ok(`The schema is at ${names.at(-1)}.`);
  return warning(
    `A newer release has applied ${named(unknown)}.`,
    'This replica can serve. Use the newer release to back up or to rotate the secret key.',
  );
}

async function replicas({ db }: Services): Promise<Finding> {
  const rows = await db
    .selectFrom('replicas')
    .select(['name', 'watches', 'version', sql<boolean>`expires_at > ${NOW}`.as('alive')])
    .where('silent_at', '>', NOW)
    .orderBy('name')
    .execute();
  const [alive, lost] = [true, false].map((state) =>
    rows
      .filter((row) => row.alive === state)
      .map(({ name, version }) => (version ? `${name} (${version})` : name)),
  );
  const detail = `Running: ${named(alive ?? [])}.`;
  if (!rows.some((row) => row.alive && row.watches)) {
    return failed(
      `${detail} None runs jobs and watchers.`,
      'Start one with the role "all" or "worker".',
    );
  }
  return lost?.length
    ? warning(`${detail} Silent: ${named(lost)}.`, 'Look in their logs.')
    : ok(detail);
}

async function clocks({ db }: Services): Promise<Finding> {
  const rows = await db
    .selectFrom('replicas')
    .select(['name', 'clock_offset_ms'])
    .where('expires_at', '>', NOW)
    .where(sql`abs(clock_offset_ms)`, '>', MAX_CLOCK_OFFSET_MS)
    .orderBy('name')
    .execute();
  if (rows.length === 0) return ok("No replica's clock is off from Postgres's.");
  const offsets = rows.map(
    ({ name, clock_offset_ms: ms }) =>
      `${name} is ${Math.round(Math.abs(ms) / 1000)} s ${ms > 0 ? 'ahead' : 'behind'}`,
  );
  return warning(
    `Compared with Postgres's clock, ${named(offsets)}.`,
    "Keep the replicas' machines and Postgres's in time with NTP.",
  );
}

async function jobs({ db, timing }: Services): Promise<Finding> {
  const longAgo = fromNow(-timing.leaseMs);
  const { rows } = await sql<{ what: string }>`
    select kind || ' on ' || host as what from jobs
      where outcome is null and lease_expires_at < ${longAgo} and deadline > ${NOW}
    union all select 'operation ' || operation_id || ' on ' || host from gates
      where operation_id is not null and expires_at < ${longAgo}`.execute(db);
  if (rows.length === 0) return ok('Nothing is waiting for a worker.');
  return failed(
    `No worker has taken: ${named(rows.map((row) => row.what))}.`,
    'Check Redis, and that a worker is running.',
  );
}

async function remnants({ db }: Services, actor: Actor): Promise<Finding> {
  const open = (await listRemnants(db, actor)).remnants.filter(
    (remnant) => remnant.state === 'open',
  );
  if (open.length === 0) return ok('None is open.');
  return failed(
    `Open on ${named(open.map((remnant) => remnant.host))}.`,
    'See `drover remnant list`.',
  );
}

async function schedules({ db }: Services): Promise<Finding> {
  const names = await ambiguousSchedules(db);
  if (names.length === 0) return ok('The times of each have one meaning.');
  return warning(
    `The zone or the days of ${named(names)} may not mean what was intended.`,
    'Check the next time in `drover schedule show`. Delete each and create it again, which says what to write.',
  );
}

const CHECKS = {
  Postgres: postgres,
  Redis: redis,
  'secret key': secretKey,
  migrations,
  replicas,
  clocks,
  jobs,
  remnants,
  schedules,
};

/** Checks Drover itself, as this replica sees it. */
export async function diagnose(services: Services, actor: Actor): Promise<Diagnosis> {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Checking Drover itself');
  const checks = Object.entries(CHECKS).map(async ([name, check]) => ({
    name,
    ...(await check(services, actor)),
  }));
  return diagnosisOf(await Promise.all(checks));
}
