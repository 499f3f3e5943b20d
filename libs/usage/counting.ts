// Counts each finished turn once, however often and wherever it is read.
import { createHash } from 'node:crypto';
import { type RawBuilder, sql } from 'kysely';
import type { FinishedTurn, Harvest } from '#directory/harvest-read';
import type { SessionHost } from '#directory/session-table';
import type { Db, Tx } from '#store/database';
import { json } from '#store/values';
import { isNothing, spendOf } from './spend.ts';

const PRUNE_BATCH = 50_000;

export const TODAY = sql<string>`(now() at time zone 'UTC')::date`;

function digest(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

export function placeOf(host: string, instanceId: string, turnId: string): string {
  return digest(host, instanceId, turnId);
}

export function labelsOf(host: SessionHost): RawBuilder<unknown> {
  return sql`coalesce((select labels from hosts
    where name = ${host.name} and incarnation_id = ${host.incarnation_id}), '{}')`;
}

function entryOf(host: string, harvest: Harvest, turn: FinishedTurn): { place: string }[] {
  const { id, startedAt, completedAt } = turn;
  const spend = spendOf(turn);
  if (isNothing(spend) && !turn.lacksTokens) return [];
  const { input, output, total } = spend;
  const endedAt = completedAt ?? startedAt;
  const entry = {
    // Leaves out the session, so that a fork's copy of a turn matches too. Leaves out the cost, because a hub
    // recalculates it from current prices.
    fingerprint: digest(id, startedAt, completedAt, input, output, total, endedAt ? '' : host),
    place: placeOf(host, harvest.instanceId, id),
    ended_ms: endedAt ?? harvest.updatedAtMs,
    lacks_tokens: turn.lacksTokens || (total === 0 && spend.cost > 0),
    is_lost: turn.lacksTokens && completedAt === undefined,
    ...spend,
  };
  return [entry];
}

/** Turns older than the retention period are skipped, because the record that they were counted is gone. */
export async function countTurns(
  tx: Tx,
  host: SessionHost,
  harvest: Harvest,
  retentionDays: number,
): Promise<void> {
  const entries = harvest.turns.flatMap((turn) => entryOf(host.name, harvest, turn));
  if (entries.length === 0) return;
  const places = entries.map(({ place }) => place);
  // A lost turn may have reported a higher cost while it ran than its history shows.
  await sql`
    with seen as (
      delete from usage_open_turns where place = any(${places}::uuid[])
      returning place, cost, currency
    ), given as (
      select distinct on (fingerprint) fingerprint, entry.place, input, output, cached,
        "cacheWritten", thought, total, lacks_tokens,
        coalesce(seen.cost, entry.cost) as cost, coalesce(seen.currency, entry.currency) as currency,
        (to_timestamp(least(ended_ms / 1000, extract(epoch from now()))) at time zone 'UTC')::date as day
      from jsonb_to_recordset(${json(entries)}::jsonb) as entry (fingerprint uuid, place uuid,
        ended_ms numeric, input bigint, output bigint, cached bigint, "cacheWritten" bigint,
        thought bigint, total bigint, cost numeric, currency text, lacks_tokens boolean,
        is_lost boolean)
      left join seen on seen.place = entry.place and is_lost and seen.cost > entry.cost
    ), counted as (
      insert into usage_turns (fingerprint, place, day)
      select fingerprint, place, day from given where day >= ${TODAY} - ${retentionDays}::int
      order by fingerprint on conflict do nothing returning fingerprint
    )
    insert into usage_days as days (day, host, incarnation_id, project, model, currency, labels,
      turns, input_tokens, output_tokens, cache_read_tokens, total_tokens, cost, cache_write_tokens,
      thought_tokens, turns_with_partial_tokens, turns_without_tokens)
    select day, ${host.name}, ${host.incarnation_id}, ${harvest.project}, ${harvest.model}, currency,
      ${labelsOf(host)}, count(*) filter (where total > 0 or currency <> ''),
      sum(input), sum(output), sum(cached), sum(total), sum(cost),
      sum("cacheWritten"), sum(thought), count(*) filter (where lacks_tokens and total > 0),
      count(*) filter (where lacks_tokens and total = 0)
    from given join counted using (fingerprint) group by day, currency order by day, currency
    on conflict (day, host, incarnation_id, project, model, currency) do update set
      labels = excluded.labels,
      turns = days.turns + excluded.turns,
      input_tokens = days.input_tokens + excluded.input_tokens,
      output_tokens = days.output_tokens + excluded.output_tokens,
      cache_read_tokens = days.cache_read_tokens + excluded.cache_read_tokens,
      cache_write_tokens = days.cache_write_tokens + excluded.cache_write_tokens,
      thought_tokens = days.thought_tokens + excluded.thought_tokens,
      turns_with_partial_tokens = days.turns_with_partial_tokens + excluded.turns_with_partial_tokens,
      turns_without_tokens = days.turns_without_tokens + excluded.turns_without_tokens,
      total_tokens = days.total_tokens + excluded.total_tokens,
      cost = days.cost + excluded.cost`.execute(tx);
}

export async function pruneUsage(db: Db, retentionDays: number): Promise<void> {
  const oldest = sql`${TODAY} - ${retentionDays}::int`;
  await sql`delete from usage_days where day < ${oldest}`.execute(db);
  await sql`delete from usage_open_turns as turn where day < ${oldest}
    or exists (select from usage_turns where usage_turns.place = turn.place)`.execute(db);
  await sql`delete from usage_turns where fingerprint = any(array(
    select fingerprint from usage_turns where day < ${oldest} limit ${PRUNE_BATCH}))`.execute(db);
}
