import { stringify } from 'csv-stringify/sync';
import type { UsageReport } from '#api/usage';

/** A spreadsheet may also split a line at these, and take what follows for a formula. */
const FORMULA_START = /(^|[;,])(?=[\s"]*[=+\-@＝＋－＠])/g;

function inert(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, ' ').replace(FORMULA_START, "$1'");
}

/** One line for each row. No cell is a formula, and none holds a control character. */
export function usageCsv({ groupBy, rows, total }: UsageReport): string {
  const currencies = [...new Set(['USD', ...Object.keys(total.cost).sort()])];
  const header = [
    ...groupBy,
    'turns',
    'input_tokens',
    'output_tokens',
    'cache_read_tokens',
    'total_tokens',
    'turns_without_cost',
    ...currencies.map((currency) => `cost_${currency.toLowerCase()}`),
  ];
  const lines = rows.map((row) => [
    ...groupBy.map((group) => inert(row[group] ?? '')),
    row.turns,
    row.inputTokens,
    row.outputTokens,
    row.cacheReadTokens,
    row.totalTokens,
    row.turnsWithoutCost,
    ...currencies.map((currency) => row.cost[currency]),
  ]);
  return stringify([header, ...lines]);
}
