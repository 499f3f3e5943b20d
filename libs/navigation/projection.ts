// The projection turns changed sessions and hosts into navigation's rows, revisions and announcements. It has one
// writer at a time and uses one transaction, so whatever is announced can be read on every replica.
import { type RawBuilder, sql } from 'kysely';
import type { Invalidation } from '#api/navigation';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import {
  dropLeftovers,
  findHostChanges,
  HOST_CHANGES,
  type HostChange,
  recountHosts,
  storeHostChanges,
} from './host-changes.ts';
import { batches, refOf, type SessionKey } from './keys.ts';
import { isChanged, refreshRows, type RowChange } from './rows.ts';
import { projectsOn } from './view-projects.ts';
import { buildView, type Changes, updateView } from './view-update.ts';

const BATCH = 1000;
/** Uses `now()`, not `clock_timestamp()`, which cannot be used in an index scan. */
const IS_DUE = sql<boolean>`retier_sec <= extract(epoch from now())::bigint`;

export interface Touched {
  sessions?: SessionKey[];
  projects?: Changes['projects'];
  pinSections?: boolean;
}

export function asOnlyWriter<Result>(db: Db, work: (tx: Tx) => Promise<Result>): Promise<Result> {
  return transact(db, async (tx) => {
    await lockUntilCommit(tx, 'navigation');
    return work(tx);
  });
}

async function loadHosts(tx: Tx): Promise<Changes['hosts']> {
  const hosts = await tx
    .selectFrom('navigation_hosts')
    .select(['name', 'labels', 'online', 'live', 'working', 'needs_you', 'errors'])
    .orderBy('name')
    .execute();
  return new Map(hosts.map((host) => [host.name, host]));
}

/** What a change of a host touches: its projects, and the sessions that run there or need someone. */
async function touchedBy(tx: Tx, names: string[]): Promise<Touched> {
  const sessions = await tx
    .selectFrom('navigation_rows')
    .select(['host', 'id'])
    .where('running', '=', true)
    .where(sql<boolean>`host = any(${names})`)
    .union(
      tx
        .selectFrom('inbox_items')
        .select(['host', 'id'])
        .where(sql<boolean>`host = any(${names})`),
    )
    .execute();
  return { sessions, projects: await projectsOn(tx, names) };
}

/** The caller is the only writer. Returns what each view is told, by its id. */
export async function project(
  tx: Tx,
  touched: Touched,
  hostChanges: HostChange[] = [],
): Promise<Map<string, Invalidation>> {
  const views = await tx.selectFrom('navigation_views').selectAll().execute();
  for (const [index, view] of views.entries())
    if (!view.built) views[index] = await buildView(tx, view, await loadHosts(tx));

  const changedHosts = new Map(hostChanges.map((change) => [change.name, change]));
  const ofHosts = hostChanges.length > 0 ? await touchedBy(tx, [...changedHosts.keys()]) : {};
  if (hostChanges.length > 0) await storeHostChanges(tx, hostChanges);
  await dropLeftovers(tx, hostChanges);
  const sessions = [...(touched.sessions ?? []), ...(ofHosts.sessions ?? [])];
  const rows: RowChange[] = [];
  for (const batch of batches(
    [...new Map(sessions.map((key) => [refOf(key), key])).values()],
    BATCH,
  ))
    rows.push(...(await refreshRows(tx, batch)));

  const told = new Map<string, Invalidation>();
  const recounted = new Set([
    ...changedHosts.keys(),
    ...rows.filter(isChanged).map(({ host }) => host),
  ]);
  if (recounted.size > 0) await recountHosts(tx, [...recounted]);
  const projects = [...(touched.projects ?? []), ...(ofHosts.projects ?? [])];
  const pinSections = touched.pinSections ?? false;
  if (views.length === 0 || (recounted.size + projects.length === 0 && !pinSections)) return told;

  const changes = { hosts: await loadHosts(tx), changedHosts, rows, projects, pinSections };
  for (const view of views) {
    const invalidation = await updateView(tx, view, changes);
    if (invalidation) told.set(view.id, invalidation);
  }
  return told;
}

/** Whether a projection would find work, asked without taking the lock. */
export function needsProjection({ hostsToo }: { hostsToo: boolean }): RawBuilder<boolean> {
  return sql`((select max(serial) from session_changes) is not null
    or (select min(retier_sec) from navigation_rows) <= extract(epoch from now())
    or exists (select from navigation_views where not built)
    or ${hostsToo ? sql`exists (${HOST_CHANGES})` : sql`false`})`;
}

/** Projects one batch of what is pending. */
export function projectPending(db: Db): Promise<{ announced: boolean; isDone: boolean }> {
  return asOnlyWriter(db, async (tx) => {
    // Newest first, so that a status change does not wait behind an upgrade's backlog.
    const { rows: sessions } = await sql<SessionKey>`
      with taken as (delete from session_changes where serial = any(array(
        select serial from session_changes order by serial desc limit ${BATCH})) returning host, id)
      select host, id from taken union all
      (select host, id from navigation_rows where ${IS_DUE} order by retier_sec limit ${BATCH})
    `.execute(tx);
    // Hosts are read after the sessions, so that every session's host is known to this projection.
    const told = await project(tx, { sessions }, await findHostChanges(tx));
    return { announced: told.size > 0, isDone: sessions.length < BATCH };
  });
}
