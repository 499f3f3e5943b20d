import { type RawBuilder, sql } from 'kysely';
import { explain, isAboutHost } from '#api/error';
import type { InspectContext } from '#deploys/context';
import { lookAtHub } from '#deploys/hub-look';
import { lastFinishedOperation } from '#deploys/records';
import { findHost, type Host } from '#hosts/hosts';
import type { Db } from '#store/database';
import type { HubSnapshot } from '#store/schema-rollouts';
import { fromNow, json, NOW, storable } from '#store/values';

const HOSTS_PER_PASS = 64;
const LOOK_TIMEOUT_MS = 60_000;

const NEW_HOSTS = sql`select name from hosts
  where intent = 'attached' and removed_at is null and name not in (select host from host_drift)`;

export function hasDueHosts(intervalMs: number): RawBuilder<boolean> {
  return sql`exists (${NEW_HOSTS})
    or exists (select from host_drift where taken_at <= ${fromNow(-intervalMs)})`;
}

/** Claims the attached hosts that no replica has checked for `intervalMs`. */
export async function takeDueHosts(db: Db, intervalMs: number): Promise<string[]> {
  await sql`insert into host_drift (host) ${NEW_HOSTS}
    order by name for key share skip locked on conflict do nothing`.execute(db);
  const { rows } = await sql<{ host: string }>`
    with due as materialized (
      select host from host_drift where taken_at <= ${fromNow(-intervalMs)}
      order by taken_at limit ${HOSTS_PER_PASS} for update skip locked)
    update host_drift set taken_at = ${NOW} where host in (select host from due)
    returning host`.execute(db);
  return rows.map(({ host }) => host);
}

/** What the host runs, or why that is not known. */
async function look(
  context: InspectContext,
  host: Host,
  signal: AbortSignal,
): Promise<HubSnapshot | string> {
  // Repeated refused logins can get Drover's address banned.
  if (host.blocked) return host.last_attach_error ?? 'It refused the last login.';
  // Read first, so that an operation which ends during the check makes the result stale.
  const lastOperation = await lastFinishedOperation(context.db, host.name);
  const deadline = AbortSignal.timeout(LOOK_TIMEOUT_MS);
  try {
    const { seen, running } = await lookAtHub(context, host, AbortSignal.any([signal, deadline]));
    const builds = { build: seen.launchCheck?.version, running: running?.version };
    return { generation: host.generation, lastOperation, digest: seen.digest, ...builds };
  } catch (error) {
    if (deadline.aborted) return 'It did not answer within a minute.';
    if (!isAboutHost(error)) throw error;
    signal.throwIfAborted();
    return storable(explain(error));
  }
}

export async function snapshotHost(
  context: InspectContext,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  const host = await findHost(context.db, name);
  if (!host) return;
  const found = await look(context, host, signal);
  await sql`insert into host_drift (host) select name from hosts where name = ${name}
    for key share on conflict do nothing`.execute(context.db);
  await context.db
    .updateTable('host_drift')
    .set(
      typeof found === 'string'
        ? { problem: found }
        : { problem: null, sighting: json(found), checked_at: NOW },
    )
    .where('host', '=', name)
    .execute();
}
