import { sql } from 'kysely';
import type { Db } from '#store/database';
import { DAY_MS, fromNow } from '#store/values';
import { asOnlyWriter } from './projection.ts';

/** Limits marks on sessions or projects that no host lists, since anyone who may write can create them. */
const MAX_STRAY_MARKS = 100_000;

const MARKS = [
  [
    sql`session_marks`,
    sql`navigation_rows listed where (listed.host, listed.id) = (mark.host, mark.id)`,
  ],
  [
    sql`project_marks`,
    sql`navigation_tallies listed where (listed.host, listed.project_key) = (mark.host, mark.project_key)`,
  ],
] as const;

/** A mark outlives what it marks, since a session that left a host's list may come back. */
export async function pruneMarks(db: Db, retentionDays: number): Promise<void> {
  for (const [table, listed] of MARKS) {
    await sql`update ${table} mark set touched_at = now()
      where touched_at < ${fromNow(-DAY_MS)} and exists (select from ${listed})`.execute(db);
    await sql`delete from ${table} where ctid in (select ctid from (
        select ctid, touched_at, row_number() over (order by touched_at desc) as position
        from ${table} mark where not exists (select from ${listed})) strays
      where position > ${MAX_STRAY_MARKS} or touched_at < ${fromNow(-(retentionDays + 1) * DAY_MS)})
    `.execute(db);
  }
}

/** A client that returns to a pruned view is given a new generation, and reloads. */
export function pruneViews(db: Db): Promise<void> {
  return asOnlyWriter(db, async (tx) => {
    await tx.deleteFrom('navigation_views').where('used_at', '<', fromNow(-DAY_MS)).execute();
    await sql`delete from navigation_resources where gone_at < now() - interval '1 day'`.execute(
      tx,
    );
  });
}
