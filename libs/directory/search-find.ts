// Finds the newest sessions that match, at a cost that does not grow with the fleet. A GIN index returns every match at
// once, which suits a rare word. For a common word it is cheaper to walk back from the newest session until there are
// enough. Both ways give the same answer.
import { type RawBuilder, sql } from 'kysely';
import type { Labels } from '#api/actor';
import type { Db } from '#store/database';
import { json } from '#store/values';
import { DELETED } from './session-table.ts';
import { queryOf } from './words.ts';

const SAMPLE_BYTES = 64 * 8192;
const MIN_SAMPLED_MATCHES = 3;
const MAX_WALK = 10_000;
/** Up to this many hosts are each walked by their own index, and merged. */
const MAX_MERGED_HOSTS = 32;
const NEWEST_FIRST = sql`order by updated_sec desc, host desc, id desc`;

export type WordTable = 'search_sessions' | 'search_messages';

export interface Reach {
  selector: Labels;
  /** Absent for the whole fleet. */
  hosts?: string[];
}

/** What to look for in one table, and what a sample of that table says of it. */
export interface Wanted {
  table: WordTable;
  words: string[];
  /** The words to look up in the index. It reads every matching row, so only the rarest are used. */
  rarest: string[];
  isCommon: boolean;
}

export interface Found {
  host: string;
  id: string;
}

/** Uses the function, not the operator, so that the planner cannot choose the GIN index. */
export function hasWords(words: string[]): RawBuilder<boolean> {
  return sql`ts_match_vq(words, ${queryOf(words)}::tsquery)`;
}

export async function sampleWords(db: Db, table: WordTable, words: string[]): Promise<Wanted> {
  if (words.length === 0) return { table, words, rarest: words, isCommon: true };
  const share = sql`least(1, ${SAMPLE_BYTES}::float8 / greatest(1, pg_relation_size(${table})))`;
  const counts = [words, ...(words.length > 1 ? words.map((word) => [word]) : [])].map(
    (some) => sql`count(*) filter (where ${hasWords(some)})::int`,
  );
  const { rows } = await sql<{ share: number; sampled: number; counts: number[] }>`
    select ${share} as share, count(*) as sampled, array[${sql.join(counts)}] as counts
    from ${sql.table(table)} tablesample system (100 * ${share}) repeatable (0)`.execute(db);
  const sample = rows[0]!;
  const [together = 0, ...each] = sample.counts;
  const ceiling = Math.max(MIN_SAMPLED_MATCHES - 1, Math.min(...each));
  // Compares the rows that the index would return with the rows walked to fill a page of 20.
  const isWalkCheaper = together / sample.share > (20 * sample.sampled) / together;
  return {
    table,
    words,
    rarest: words.filter((_word, index) => (each[index] ?? 0) <= ceiling),
    isCommon: together >= MIN_SAMPLED_MATCHES && isWalkCheaper,
  };
}

function isVisible({ selector }: Reach): RawBuilder<boolean> {
  return sql`(select true from hosts where hosts.name = candidate.host and removed_at is null
    and hosts.incarnation_id = candidate.incarnation_id and labels @> ${json(selector)}::jsonb)`;
}

function newestSessions({ hosts }: Reach, among: RawBuilder<boolean>): RawBuilder<unknown> {
  // Hiding the limit from the planner makes it choose a plan that returns its first rows quickly.
  const newest = (onHost: RawBuilder<unknown>): RawBuilder<unknown> =>
    sql`(select host, id, incarnation_id, updated_sec from sessions
      where ${onHost} and ${among} and status <> ${DELETED}
      ${NEWEST_FIRST} limit (select ${sql.lit(MAX_WALK)}))`;
  if (!hosts) return newest(sql`true`);
  // As an expression, so that the planner does not fetch and sort all of these hosts' rows.
  if (hosts.length > MAX_MERGED_HOSTS) return newest(sql`host || '' = any(${hosts})`);
  const each = hosts.map((host) => newest(sql`host = ${host}`));
  return sql`(select * from (${sql.join(each, sql` union all `)}) merged
    ${NEWEST_FIRST} limit (select ${sql.lit(MAX_WALK)}))`;
}

/** Undefined if the walk reached its bound first. */
async function walk(
  db: Db,
  { table, words }: Wanted,
  reach: Reach,
  among: RawBuilder<boolean>,
  limit: number,
): Promise<Found[] | undefined> {
  const matches = sql`(select true from ${sql.table(table)} indexed
    where indexed.host = candidate.host and indexed.id = candidate.id and ${hasWords(words)} limit 1)`;
  const { rows } = await sql<Found & { step: number }>`
    select host, id, step from (
      select *, row_number() over (rows unbounded preceding) as step
      from ${newestSessions(reach, among)} newest
    ) candidate
    where step = ${MAX_WALK} or (${words.length > 0 ? matches : sql`true`} and ${isVisible(reach)})
    limit ${limit}`.execute(db);
  return rows.some(({ step }) => step === MAX_WALK) ? undefined : rows;
}

async function lookUp(
  db: Db,
  { table, words, rarest }: Wanted,
  reach: Reach,
  among: RawBuilder<boolean>,
  limit: number,
): Promise<Found[]> {
  const matches = sql`words @@ ${queryOf(rarest)}::tsquery and ${hasWords(words)}`;
  const { rows } = await sql<Found>`
    with matching as materialized (
      select distinct host, id from ${sql.table(table)} where ${words.length > 0 ? matches : sql`true`}
        and ${reach.hosts ? sql`host = any(${reach.hosts})` : sql`true`})
    select host, id from (
      select session.* from matching, lateral (
        select host, id, incarnation_id, updated_sec from sessions
        where host = matching.host and id = matching.id and ${among} and status <> ${DELETED}
        limit 1) session
      ${NEWEST_FIRST} offset 0
    ) candidate where ${isVisible(reach)} limit ${limit}`.execute(db);
  return rows;
}

/** The first `limit` matches, taking `stretches` in order, and newest first within each. */
export async function findSessions(
  db: Db,
  wanted: Wanted,
  reach: Reach,
  stretches: RawBuilder<boolean>[],
  limit: number,
): Promise<Found[]> {
  const found: Found[] = [];
  for (const among of stretches) {
    const missing = limit - found.length;
    if (missing === 0 || reach.hosts?.length === 0) break;
    const walked = wanted.isCommon ? await walk(db, wanted, reach, among, missing) : undefined;
    found.push(...(walked ?? (await lookUp(db, wanted, reach, among, missing))));
  }
  return found;
}
