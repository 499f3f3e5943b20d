import { type RawBuilder, sql } from 'kysely';
import { type Actor, type Labels, requireScope } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import { parseSelector } from '#api/labels';
import type { UsageGroup, UsageQuery, UsageReport, UsageRow, UsageTotal } from '#api/usage';
import { TOKEN_KINDS } from '#appwire/tokens';
import { hostNotFound } from '#hosts/hosts';
import type { Db } from '#store/database';
import { currentTime, DAY_MS, json, storable } from '#store/values';

const DEFAULT_DAYS = 30;
const MAX_ROWS = 50_000;
const COUNTS = [
  'turns',
  ...TOKEN_KINDS,
  'turnsWithPartialTokens',
  'turnsWithoutTokens',
  'turnsWithoutCost',
] as const;

export interface UsageFilter {
  selectors: Labels[];
  host?: string;
  project?: string | null;
  model?: string | null;
}

const COLUMNS = sql`day, host, incarnation_id, project, model, currency, labels,
  input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, thought_tokens,
  total_tokens, cost`;

/** A turn's running figures may be saved just after its final ones, and then do not count. */
const SPENDING = sql`(select ${COLUMNS}, turns, turns_with_partial_tokens, turns_without_tokens
  from usage_days
  union all select ${COLUMNS}, 0, 0, 0 from usage_open_turns as turn
    where not exists (select from usage_turns where usage_turns.place = turn.place))`;

/** The `from` and `where` of a query on all spending, to which more conditions may be added. */
export function usageMatching({ selectors, ...columns }: UsageFilter): RawBuilder<unknown> {
  const conditions = [
    sql`true`,
    ...selectors
      .filter((selector) => Object.keys(selector).length > 0)
      .map((selector) => sql`coalesce(hosts.labels, spending.labels) @> ${json(selector)}::jsonb`),
    ...(['host', 'project', 'model'] as const).flatMap((column) => {
      const value = columns[column];
      return value ? [sql`${sql.ref(column)} = ${storable(value)}`] : [];
    }),
  ];
  return sql`from ${SPENDING} as spending left join hosts
    on hosts.name = spending.host and hosts.incarnation_id = spending.incarnation_id
    where ${sql.join(conditions, sql` and `)}`;
}

function dayOf(ms: number): string {
  return new Date(ms).toISOString().slice(0, 10);
}

function timeOf(day: string): number {
  const ms = Date.parse(day);
  if (ms >= 0 && dayOf(ms) === day) return ms;
  throw invalidRequest(`${day} is not a day since 1970.`, 'Write it like 2026-03-02.');
}

function rangeOf(query: UsageQuery, now: Date): { from: string; to: string } {
  const to = query.to ?? dayOf(now.getTime());
  const from = query.from ?? dayOf(Math.max(0, timeOf(to) - (DEFAULT_DAYS - 1) * DAY_MS));
  if (timeOf(from) <= timeOf(to)) return { from, to };
  throw invalidRequest(`The first day, ${from}, is after the last, ${to}.`);
}

/** A misspelt name must be an error, not look like a host that spent nothing. A removed host is still known. */
async function requireKnown(db: Db, { selector }: Actor, host: string): Promise<void> {
  const { rows } = await sql`select from hosts
    where name = ${storable(host)} and labels @> ${json(selector)}::jsonb
    union all select ${usageMatching({ selectors: [selector], host })} limit 1`.execute(db);
  if (rows.length === 0) throw hostNotFound(host);
}

function add(sum: UsageTotal, more: UsageTotal): void {
  for (const count of COUNTS) sum[count] += more[count];
  for (const [currency, amount] of Object.entries(more.cost)) {
    sum.cost[currency] = Number(((sum.cost[currency] ?? 0) + amount).toFixed(8));
  }
}

export async function reportUsage(db: Db, actor: Actor, query: UsageQuery): Promise<UsageReport> {
  requireScope(actor, 'read');
  const { from, to } = rangeOf(query, await currentTime(db));
  const { host, project, model } = query;
  const groupBy = [...new Set((query.groupBy ?? 'day').split(','))] as UsageGroup[];
  const selectors = [actor.selector, parseSelector(query.selector ?? '')];
  if (host) await requireKnown(db, actor, host);

  const groups = sql.join(groupBy.map((group) => sql.ref(group)));
  const shown = groupBy.map((group) =>
    group === 'day' ? sql`to_char(day, 'YYYY-MM-DD') as day` : sql.ref(group),
  );
  const { rows } = await sql<UsageRow>`
    select ${sql.join(shown)}, sum(turns)::float8 as turns,
      sum(input)::float8 as "inputTokens", sum(output)::float8 as "outputTokens",
      sum(cached)::float8 as "cacheReadTokens", sum(total)::float8 as "totalTokens",
      sum(cache_written)::float8 as "cacheWriteTokens", sum(thought)::float8 as "thoughtTokens",
      sum(partial)::float8 as "turnsWithPartialTokens", sum("unknown")::float8 as "turnsWithoutTokens",
      coalesce(jsonb_object_agg(currency, cost) filter (where currency <> ''), '{}') as cost,
      coalesce(sum(turns + "unknown") filter (where currency = ''), 0)::float8 as "turnsWithoutCost"
    from (
      select ${groups}, currency, sum(turns) as turns, sum(input_tokens) as input,
        sum(output_tokens) as output, sum(cache_read_tokens) as cached,
        sum(cache_write_tokens) as cache_written, sum(thought_tokens) as thought,
        sum(turns_with_partial_tokens) as partial, sum(turns_without_tokens) as "unknown",
        sum(total_tokens) as total, sum(cost) as cost
      ${usageMatching({ selectors, host, project, model })} and day between ${from} and ${to}
      group by ${groups}, currency
    ) by_currency group by ${groups} order by ${groups} limit ${MAX_ROWS + 1}`.execute(db);
  if (rows.length > MAX_ROWS) {
    const message = `The report would have over ${MAX_ROWS} rows.`;
    throw new DroverError('too_large', message, 'Ask for fewer days, or fewer groups.');
  }
  const total = {
    ...Object.fromEntries(COUNTS.map((count) => [count, 0])),
    cost: {},
  } as UsageTotal;
  for (const row of rows) add(total, row);
  return { from, to, groupBy, rows, total };
}
