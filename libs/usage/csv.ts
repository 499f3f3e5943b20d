import { stringify } from 'csv-stringify/sync';
import type { UsageReport, UsageRow } from '#api/usage';
import { lacksTokens } from '#api/usage-gaps';

/** These come last, and only where a row has one, so that the other columns keep their places. */
const FURTHER_COLUMNS = [
  ['cache_write_tokens', 'cacheWriteTokens'],
  ['thought_tokens', 'thoughtTokens'],
  ['turns_with_partial_tokens', 'turnsWithPartialTokens'],
  ['turns_without_tokens', 'turnsWithoutTokens'],
] as const;

/** A spreadsheet may also split a line at these, and take what follows for a formula. */
const FORMULA_START = /(^|[;,])(?=[\s"]*[=+\-@＝＋－＠])/g;

function inert(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, ' ').replace(FORMULA_START, "$1'");
}

/** An empty cell is a count that is not known. */
function tokens(row: UsageRow, count: number): number | undefined {
  return count === 0 && lacksTokens(row) ? undefined : count;
}

/** One line for each row. No cell is a formula, and none holds a control character. */
export function usageCsv({ groupBy, rows, total }: UsageReport): string {
  const currencies = [...new Set(['USD', ...Object.keys(total.cost).sort()])];
  const further = FURTHER_COLUMNS.filter(([, field]) => total[field] > 0);
  const header = [
    ...groupBy,
    'turns',
    'input_tokens',
    'output_tokens',
    'cache_read_tokens',
    'total_tokens',
    'turns_without_cost',
    ...currencies.map((currency) => `cost_${currency.toLowerCase()}`),
    ...further.map(([name]) => name),
  ];
  const lines = rows.map((row) => [
    ...groupBy.map((group) => inert(row[group] ?? '')),
    row.turns,
    ...[row.inputTokens, row.outputTokens, row.cacheReadTokens, row.totalTokens].map((count) =>
      tokens(row, count),
    ),
    row.turnsWithoutCost,
    ...currencies.map((currency) => row.cost[currency]),
    ...further.map(([name, field]) =>
      name.startsWith('turns') ? row[field] : tokens(row, row[field]),
    ),
  ]);
  return stringify([header, ...lines]);
}
