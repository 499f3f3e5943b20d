import type { UsageTotal } from '#api/usage';
import { lacksTokens, qualified } from '#api/usage-gaps';
import { compact } from '#console/transcript/text.ts';

export const TOKENS = 'tokens';

/** `unit` is `tokens` or a currency. Currencies are never added to each other. */
export function amountOf(total: UsageTotal, unit: string): number {
  return unit === TOKENS ? total.totalTokens : (total.cost[unit] ?? 0);
}

export function formatAmount(amount: number, unit: string): string {
  if (unit === TOKENS) return compact(amount);
  const digits = amount > 0 && amount < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString('en', { style: 'currency', currency: unit, ...digits });
}

export const AT_LEAST = '≥ ';

export function formatTokens(total: UsageTotal, count = total.totalTokens): string {
  return qualified(count, compact(count), lacksTokens(total), AT_LEAST);
}

export function formatCosts({ cost, turnsWithoutCost }: UsageTotal): string {
  const costs = Object.entries(cost).map(([currency, amount]) => formatAmount(amount, currency));
  return qualified(costs.length, costs.join(' + ') || '–', turnsWithoutCost > 0, AT_LEAST);
}

/** Round values from zero that cover `highest`. */
export function ticksFor(highest: number): number[] {
  const rough = (highest || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((times) => times * power >= rough) ?? 10);
  const count = Math.max(1, Math.ceil(highest / step));
  return Array.from({ length: count + 1 }, (_, index) => index * step);
}
