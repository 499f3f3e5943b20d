import { keepPreviousData, useQuery, type UseQueryResult } from '@tanstack/react-query';
import type { UsageReport, UsageRow, UsageTotal } from '#api/usage';
import { lacksTokens } from '#api/usage-gaps';
import { api } from '#console/api/index.ts';
import { amountOf, TOKENS } from './amounts.ts';

export const GROUPS = { host: 'Host', project: 'Project', model: 'Model' };
export type Group = keyof typeof GROUPS;

const DAY_MS = 86_400_000;
const MAX_SERIES = 5;
const POLL_MS = 15_000;

export interface Series {
  name: string;
  /** An index into the palette, or `other` for what has no colour of its own. */
  colour: number | 'other';
  /** One for each day. */
  amounts: number[];
}

export interface Usage {
  group: Group;
  unit: string;
  days: string[];
  /** The days on which more was spent in this unit than is known. */
  incompleteDays: string[];
  total: UsageTotal;
  /** Largest first. */
  rows: UsageRow[];
  series: Series[];
}

function lastDays(count: number): string[] {
  const first = Date.now() - (count - 1) * DAY_MS;
  return Array.from({ length: count }, (_, index) =>
    new Date(first + index * DAY_MS).toISOString().slice(0, 10),
  );
}

/** Reads daily figures only for the largest few, since every host on every day would be 90,000 rows. */
async function readUsage(
  dayCount: number,
  group: Group,
  wanted: string,
  signal: AbortSignal,
): Promise<Usage> {
  const days = lastDays(dayCount);
  const read = (query: object): Promise<UsageReport> =>
    api('GET /v1/usage', { query: { from: days[0], to: days.at(-1), ...query } }, { signal });
  const [daily, { rows, total }] = await Promise.all([
    read({ groupBy: 'day' }),
    read({ groupBy: group }),
  ]);
  const unit = Object.hasOwn(total.cost, wanted) ? wanted : TOKENS;
  const amountsIn = (report: UsageReport): number[] => {
    const byDay = new Map(report.rows.map((row) => [row.day, amountOf(row, unit)]));
    return days.map((day) => byDay.get(day) ?? 0);
  };
  rows.sort((a, b) => amountOf(b, unit) - amountOf(a, unit));
  const spending = rows.filter((row) => amountOf(row, unit) > 0);
  const names = spending.flatMap((row) => row[group] || []).slice(0, MAX_SERIES);
  const series: Series[] = await Promise.all(
    names.map(async (name, colour) => ({
      name,
      colour,
      amounts: amountsIn(await read({ groupBy: 'day', [group]: name })),
    })),
  );
  if (spending.length > names.length) {
    const amounts = amountsIn(daily).map((all, day) => Math.max(0, all - sumOn(series, day)));
    series.push({ name: 'Others', colour: 'other', amounts });
  }
  const incompleteDays = daily.rows
    .filter((row) => (unit === TOKENS ? lacksTokens(row) : row.turnsWithoutCost > 0))
    .flatMap(({ day }) => day ?? []);
  return { group, unit, days, incompleteDays, total, rows, series };
}

export function sumOn(series: readonly Series[], day: number): number {
  return series.reduce((sum, { amounts }) => sum + (amounts[day] ?? 0), 0);
}

export function useUsage(dayCount: number, group: Group, unit: string): UseQueryResult<Usage> {
  return useQuery({
    queryKey: ['usage', dayCount, group, unit],
    queryFn: ({ signal }) => readUsage(dayCount, group, unit, signal),
    placeholderData: keepPreviousData,
    refetchInterval: POLL_MS,
    meta: { on: ['budget'] },
  });
}
