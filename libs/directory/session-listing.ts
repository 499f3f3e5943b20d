// Brings a host's rows in the session table in line with its `thread/list`.
import { type RawBuilder, sql } from 'kysely';
import type { WireError } from '#appwire/errors';
import { type Db, lockUntilCommit, transact } from '#store/database';
import { json, type Moment } from '#store/values';
import { DELETED, type SessionHost, toRow, upsert } from './session-table.ts';

/** A hub that is asked for no limit takes its newest 100 sessions, and adds the other live ones. */
const DEFAULT_LIMIT = 100;
/** A hub drops some rows after counting them, so a list that is just under its limit may be incomplete too. */
const WHOLE_BELOW = DEFAULT_LIMIT / 2;
const MAX_ROWS_PER_HOST = 5000;

export interface ListAnswer {
  threads: unknown[];
  /** The limit that was requested. */
  limit: number | undefined;
  hasNextPage: boolean;
  askedAt: Moment;
}

/** What a saved `thread/list` left in the table. */
export interface Listing {
  host: SessionHost;
  askedAt: Moment;
  rowCount: number;
  /** A saved session that is newer than this should have been listed. */
  coversFrom: number;
  liveIds: string[];
  /** Rows that the list should have named but did not. It may be incomplete, so each must be read to find out. */
  missing: { id: string; live: boolean }[];
}

/** The rows that a listing should have named, had they still been on the host. */
function coveredBy(incarnationId: unknown, coversFrom: unknown): RawBuilder<boolean> {
  return sql`(live or updated_sec > ${coversFrom} or incarnation_id <> ${incarnationId})`;
}

/** The listings whose hosts' rows are no longer just as they left them. */
export async function findDisturbed(db: Db, listings: Listing[]): Promise<Listing[]> {
  const given = listings.map(({ host, askedAt, rowCount, coversFrom }, index) => ({
    index,
    name: host.name,
    incarnation: host.incarnation_id,
    asked_at: askedAt,
    row_count: rowCount,
    covers_from: coversFrom,
  }));
  const { rows } = await sql<{ index: number }>`
    select index from jsonb_to_recordset(${json(given)}::jsonb) as listing (index int, name text,
      incarnation uuid, asked_at timestamptz, row_count int, covers_from bigint)
    where (select count(*) <> row_count or count(*) filter (where seen_at <> asked_at) > 0
      from sessions where host = name
        and (seen_at >= asked_at or ${coveredBy(sql`incarnation`, sql`covers_from`)}))`.execute(db);
  return rows.map(({ index }) => listings[index]!);
}

/** Sessions missing from the list are deleted only if the list is certainly complete. */
export async function saveListing(
  db: Db,
  host: SessionHost,
  { threads, limit = DEFAULT_LIMIT, hasNextPage, askedAt }: ListAnswer,
): Promise<Listing> {
  const listed = threads.slice(0, MAX_ROWS_PER_HOST).flatMap((thread) => toRow(host, thread));
  const rows = [...new Map(listed.map((row) => [row.id, row])).values()];
  const isWhole = !hasNextPage && threads.length < WHOLE_BELOW;
  const isFull = hasNextPage || threads.length >= limit;
  const savedTimes = rows.filter((row) => !row.live).map((row) => row.updated_sec);
  const coversFrom = isFull ? Math.min(Number.MAX_SAFE_INTEGER - 1, ...savedTimes) : -1;

  const unlisted = sql`host = ${host.name} and seen_at < ${askedAt}::timestamptz`;
  const missing = await transact(db, async (tx) => {
    await lockUntilCommit(tx, `sessions ${host.name}`);
    await upsert(tx, rows, askedAt);
    await sql`delete from sessions where ${unlisted} and (${sql.lit(isWhole)}
      or status = ${DELETED} or incarnation_id <> ${host.incarnation_id})`.execute(tx);
    await sql`delete from sessions where host = ${host.name} and id in (select id from sessions
      where host = ${host.name} order by updated_sec desc offset ${MAX_ROWS_PER_HOST})`.execute(tx);
    if (isWhole) return [];
    const found = await sql<Listing['missing'][number]>`select id, live from sessions
      where ${unlisted} and ${coveredBy(host.incarnation_id, coversFrom)} order by updated_sec desc`.execute(
      tx,
    );
    return found.rows;
  });
  const liveIds = rows.filter((row) => row.live).map((row) => row.id);
  return { host, askedAt, rowCount: rows.length, coversFrom, liveIds, missing };
}

/** Whether a hub said that it has no such session. Evener says so only in the message text. */
export function isSessionGone({ info, data, message }: WireError): boolean {
  if (info === 'resourceNotFound' || data?.mutationOutcome === 'targetDeleted') return true;
  return message.startsWith('thread not found');
}

/** Removes a row, unless the host has reported the session since `askedAt`. */
export async function dropSession(
  db: Db,
  host: SessionHost,
  id: string,
  askedAt: Moment,
): Promise<void> {
  await sql`delete from sessions
    where host = ${host.name} and id = ${id} and seen_at < ${askedAt}::timestamptz`.execute(db);
}
