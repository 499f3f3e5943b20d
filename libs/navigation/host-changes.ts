import { sql } from 'kysely';
import type { Labels } from '#api/actor';
import { IS_ATTACHED } from '#hosts/hosts';
import type { Db, Tx } from '#store/database';
import { json } from '#store/values';
import { Urgency } from './classify.ts';

interface HostState {
  incarnation_id: string;
  labels: Labels;
  online: boolean;
}

export interface HostChange {
  name: string;
  before: HostState | null;
  after: HostState | null;
}

/** Found by comparing, because nothing is written when a host goes offline through its watcher's lease expiring. */
export const HOST_CHANGES = sql<HostChange>`
    select coalesce(was.name, now.name) as name, to_jsonb(was) as before, to_jsonb(now) as after
    from (select name, incarnation_id, labels, online from navigation_hosts) was
    full join (select name collate "C" as name, incarnation_id, labels, ${IS_ATTACHED} as online
      from hosts where removed_at is null) now on was.name = now.name
    where (was.incarnation_id, was.labels, was.online)
      is distinct from (now.incarnation_id, now.labels, now.online)`;

export async function findHostChanges(db: Db | Tx): Promise<HostChange[]> {
  return (await HOST_CHANGES.execute(db)).rows;
}

export async function storeHostChanges(tx: Tx, changes: HostChange[]): Promise<void> {
  const names = changes.map(({ name }) => name);
  const present = changes.flatMap(({ name, after }) => (after ? [{ ...after, name }] : []));
  await sql`delete from navigation_hosts where name = any(${names})`.execute(tx);
  await sql`insert into navigation_hosts (name, incarnation_id, labels, online)
    select name, incarnation_id, labels, online
    from jsonb_populate_recordset(null::navigation_hosts, ${json(present)})`.execute(tx);
}

/** Drops a removed host's saved sessions in bulk. Those that were running or in the inbox are removed one by one. */
export async function dropLeftovers(tx: Tx, changes: HostChange[]): Promise<void> {
  for (const { name, before, after } of changes) {
    if (!before || before.incarnation_id === after?.incarnation_id) continue;
    await tx
      .deleteFrom('navigation_rows')
      .where('host', '=', name)
      .where('running', '=', false)
      .where('id', 'not in', tx.selectFrom('inbox_items').select('id').where('host', '=', name))
      .execute();
    await tx.deleteFrom('navigation_tallies').where('host', '=', name).execute();
  }
}

export async function recountHosts(tx: Tx, names: string[]): Promise<void> {
  await sql`update navigation_hosts set (live, working, needs_you, errors) = (
      select count(urgency), count(*) filter (where urgency = ${Urgency.works}),
        count(*) filter (where urgency in (${Urgency.asks}, ${Urgency.warns})),
        count(*) filter (where urgency = ${Urgency.error})
      from navigation_rows where host = navigation_hosts.name and running)
    where name = any(${names})`.execute(tx);
}
