// What unfinished turns have spent so far. A row stays until the turn's final figures replace it, so the spending still
// counts if the host never comes back.
import { sql } from 'kysely';
import type { Harvest } from '#directory/harvest-read';
import type { SessionHost } from '#directory/session-table';
import type { Db, Tx } from '#store/database';
import { json } from '#store/values';
import { labelsOf, placeOf, TODAY } from './counting.ts';
import { isNothing, minus, NO_SPEND, orElse, plus, type Spend, spendOf } from './spend.ts';

/** What a session that runs only commands gives as its model. */
const NO_MODEL = 'shell';

/** An open turn, and what it takes to file its spending. */
export interface RunningTurn extends Pick<Harvest, 'instanceId' | 'project' | 'model'> {
  id: string;
  /** The session's totals before this turn. */
  before: Spend;
}

interface Baseline {
  spend: Spend;
  /** How far the history had been read, and the model at whose prices the hub gave the totals. */
  throughEntry: number;
  model: string;
}

/** Figures only grow, so a report that arrives late changes nothing. */
export async function saveRunningSpend(
  db: Db | Tx,
  host: SessionHost,
  turn: RunningTurn,
  spend: Spend,
): Promise<void> {
  if (isNothing(spend)) return;
  const place = placeOf(host.name, turn.instanceId, turn.id);
  await sql`
    insert into usage_open_turns as turn (place, day, host, incarnation_id, project, model, currency,
      labels, input_tokens, output_tokens, cache_read_tokens, total_tokens, cost, cache_write_tokens,
      thought_tokens)
    values (${place}, ${TODAY}, ${host.name}, ${host.incarnation_id}, ${turn.project}, ${turn.model},
      ${spend.currency}, ${labelsOf(host)}, ${spend.input}, ${spend.output}, ${spend.cached},
      ${spend.total}, ${spend.cost}, ${spend.cacheWritten}, ${spend.thought})
    on conflict (place) do update set
      day = excluded.day,
      currency = coalesce(nullif(excluded.currency, ''), turn.currency),
      input_tokens = greatest(turn.input_tokens, excluded.input_tokens),
      output_tokens = greatest(turn.output_tokens, excluded.output_tokens),
      cache_read_tokens = greatest(turn.cache_read_tokens, excluded.cache_read_tokens),
      cache_write_tokens = greatest(turn.cache_write_tokens, excluded.cache_write_tokens),
      thought_tokens = greatest(turn.thought_tokens, excluded.thought_tokens),
      total_tokens = greatest(turn.total_tokens, excluded.total_tokens),
      cost = greatest(turn.cost, excluded.cost)
    where excluded.total_tokens > turn.total_tokens or excluded.cost > turn.cost`.execute(db);
}

/**
 * The session's totals without its open turn, for a hub that reports only totals while a turn runs.
 * When in doubt it is the totals themselves, so that nothing is counted twice.
 */
function spentBefore(harvest: Harvest, earlier: Baseline | null | undefined): Spend {
  const totals = spendOf(harvest.totals);
  if (!harvest.openTurn) return totals;
  const isEarlierValid =
    earlier?.throughEntry === harvest.afterEntry && earlier.model === harvest.model;
  // A stored baseline may have fewer kinds of token.
  const start =
    harvest.afterEntry === 0 ? NO_SPEND : isEarlierValid && { ...NO_SPEND, ...earlier.spend };
  const ended = harvest.turns.filter(({ isNew }) => isNew);
  // What a failed or lost turn spent may appear only in the session's totals.
  const hasGap = ended.some(
    (turn) => !turn.isCompleted && (turn.lacksTokens || isNothing(spendOf(turn))),
  );
  return start && harvest.isWhole && !hasGap ? ended.map(spendOf).reduce(plus, start) : totals;
}

/** Counts the harvest's open turn, and returns it if it may spend more. */
export async function countOpenTurn(
  tx: Tx,
  host: SessionHost,
  sessionId: string,
  harvest: Harvest,
): Promise<RunningTurn | undefined> {
  if (harvest.model === NO_MODEL) return undefined;
  const { openTurn, instanceId, project, model, throughEntry } = harvest;
  const session = { host: host.name, id: sessionId };
  const row = await tx
    .selectFrom('search_sessions')
    .select(sql<Baseline | null>`usage_baseline`.as('baseline'))
    .where((columns) => columns.and(session))
    .executeTakeFirst();
  const before = spentBefore(harvest, row?.baseline);
  await tx
    .updateTable('search_sessions')
    .set({ usage_baseline: json({ spend: before, throughEntry, model } satisfies Baseline) })
    .where((columns) => columns.and(session))
    .execute();
  if (!openTurn) return undefined;
  const turn = { id: openTurn.id, instanceId, project, model, before };
  const spend = orElse(spendOf(openTurn), minus(spendOf(harvest.totals), before));
  await saveRunningSpend(tx, host, turn, spend);
  return harvest.isRunning ? turn : undefined;
}
