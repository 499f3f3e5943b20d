// Counts each finished turn once, however often and wherever it is read.
import { createHash } from 'node:crypto';
import { sql } from 'kysely';
import type { FinishedTurn, Harvest } from '#directory/harvest-read';
import type { SessionHost } from '#directory/session-table';
import type { Db, Tx } from '#store/database';
import { json } from '#store/values';
import { parseCost } from './cost.ts';

const MAX_TOKENS_PER_TURN = 1e12;
const PRUNE_BATCH = 50_000;

export const TODAY = sql<string>`(now() at time zone 'UTC')::date`;

function digest(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

function tokens(value: unknown): number {
  const isSane =
    Number.isInteger(value) && Number(value) > 0 && Number(value) <= MAX_TOKENS_PER_TURN;
  return isSane ? Number(value) : 0;
}

function entryOf(host: string, harvest: Harvest, turn: FinishedTurn): object[] {
  const { id, usage, startedAt, completedAt } = turn;
  const input = tokens(usage?.inputTokens);
  const output = tokens(usage?.outputTokens);
  const cached = tokens(usage?.cacheReadTokens);
  const total = tokens(usage?.totalTokens) || input + output + cached;
  const cost = parseCost(turn.cost);
  if (total === 0 && !cost) return [];
  const endedAt = completedAt ?? startedAt;
  return [
    {
      // Names no session, so that a fork's copy has it too. The cost is left out because a hub
      // works it out again from today's prices.
      fingerprint: digest(id, startedAt, completedAt, input, output, total, endedAt ? '' : host),
      place: digest(host, harvest.instanceId, id),
      ended_ms: Math.min(endedAt ?? harvest.updatedAtMs ?? Infinity, Date.now()),
      input,
      output,
      cached,
      total,
      cost: cost?.amount ?? 0,
      currency: cost?.currency ?? '',
    },
  ];
}

/** A turn from before the retention is left out: the proof that it was counted is gone. */
export async function countTurns(
  tx: Tx,
  host: SessionHost,
  harvest: Harvest,
  retentionDays: number,
): Promise<void> {
  const entries = harvest.turns.flatMap((turn) => entryOf(host.name, harvest, turn));
  if (entries.length === 0) return;
  await sql`
    with given as (
      select distinct on (fingerprint) *,
        (to_timestamp(ended_ms / 1000) at time zone 'UTC')::date as day
      from jsonb_to_recordset(${json(entries)}::jsonb) as entry (fingerprint uuid, place uuid,
        ended_ms bigint, input bigint, output bigint, cached bigint, total bigint, cost numeric,
        currency text)
    ), counted as (
      insert into usage_turns (fingerprint, place, day)
      select fingerprint, place, day from given where day >= ${TODAY} - ${retentionDays}::int
      order by fingerprint on conflict do nothing returning fingerprint
    )
    insert into usage_days as days (day, host, incarnation_id, project, model, currency, labels,
      turns, input_tokens, output_tokens, cache_read_tokens, total_tokens, cost)
    select day, ${host.name}, ${host.incarnation_id}, ${harvest.project}, ${harvest.model}, currency,
      coalesce((select labels from hosts
        where name = ${host.name} and incarnation_id = ${host.incarnation_id}), '{}'),
      count(*), sum(input), sum(output), sum(cached), sum(total), sum(cost)
    from given join counted using (fingerprint) group by day, currency order by day, currency
    on conflict (day, host, incarnation_id, project, model, currency) do update set
      labels = excluded.labels,
      turns = days.turns + excluded.turns,
      input_tokens = days.input_tokens + excluded.input_tokens,
      output_tokens = days.output_tokens + excluded.output_tokens,
      cache_read_tokens = days.cache_read_tokens + excluded.cache_read_tokens,
      total_tokens = days.total_tokens + excluded.total_tokens,
      cost = days.cost + excluded.cost`.execute(tx);
}

export async function pruneUsage(db: Db, retentionDays: number): Promise<void> {
  const oldest = sql`${TODAY} - ${retentionDays}::int`;
  await sql`delete from usage_days where day < ${oldest}`.execute(db);
  await sql`delete from usage_turns where fingerprint = any(array(
    select fingerprint from usage_turns where day < ${oldest} limit ${PRUNE_BATCH}))`.execute(db);
}
