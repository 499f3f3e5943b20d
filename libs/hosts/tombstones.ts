import { sql } from 'kysely';
import { DroverError } from '#api/error';
import type { Db, Tx } from '#store/database';
import { DAY_MS, fromNow } from '#store/values';

export const MAX_TOMBSTONES = 64;
const MAX_RETAINED_ROWS = 500;
const MAX_RETAINED_BYTES = 1024 * 1024;

const IS_PINNED = sql<boolean>`exists (
  select from remnants where remnants.host = hosts.name and remnants.cleared_at is null)`;

/** Drops the oldest tombstone if a new one would not fit. A tombstone with an open remnant is never dropped. */
export async function makeRoomForTombstone(tx: Tx): Promise<void> {
  const tombstones = await tx
    .selectFrom('hosts')
    .select(['name', IS_PINNED.as('pinned')])
    .where('removed_at', 'is not', null)
    .orderBy('removed_at')
    .execute();
  if (tombstones.length < MAX_TOMBSTONES) return;
  const oldest = tombstones.find((tombstone) => !tombstone.pinned);
  if (!oldest) {
    throw new DroverError(
      'tombstone_capacity',
      `All ${MAX_TOMBSTONES} removed hosts that Drover remembers have an open remnant.`,
      'Clear one first; `drover remnant list` shows them.',
      { bound: 'count', blockingNames: tombstones.map((tombstone) => tombstone.name) },
    );
  }
  await tx.deleteFrom('hosts').where('name', '=', oldest.name).execute();
}

/** Keeps a removed host's newest session rows, and returns what its tombstone says of them. */
export async function retainSessions(
  tx: Tx,
  name: string,
): Promise<{ retained_rows: number; rows_truncated: boolean }> {
  // Markers of deleted sessions are not worth keeping.
  await tx
    .deleteFrom('sessions')
    .where('host', '=', name)
    .where('status', '=', 'deleted')
    .execute();
  const { numAffectedRows } = await sql`
    delete from sessions where host = ${name} and id in (
      select id from (
        select id, row_number() over newest as position, sum(octet_length(thread)) over newest as bytes
        from sessions where host = ${name} window newest as (order by updated_sec desc, id)
      ) ranked where position > ${MAX_RETAINED_ROWS} or bytes > ${MAX_RETAINED_BYTES})`.execute(tx);
  const { count } = await tx
    .selectFrom('sessions')
    .select(sql<number>`count(*)`.as('count'))
    .where('host', '=', name)
    .executeTakeFirstOrThrow();
  return { retained_rows: count, rows_truncated: Boolean(numAffectedRows) };
}

export async function pruneTombstones(db: Db, days: number): Promise<void> {
  await db
    .deleteFrom('hosts')
    .where('removed_at', '<', fromNow(-days * DAY_MS))
    .where(sql<boolean>`not ${IS_PINNED}`)
    .execute();
  await db
    .deleteFrom('credential_deliveries')
    .where('host', 'not in', db.selectFrom('hosts').select('name'))
    .execute();
}
