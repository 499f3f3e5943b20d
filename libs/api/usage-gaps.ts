// How the CLI and the console say that a figure is not all that was spent.
import type { BudgetView, UsageTotal } from './usage.ts';

function turns(count: number): string {
  return `${count} ${count === 1 ? 'turn' : 'turns'}`;
}

export function lacksTokens(total: UsageTotal): boolean {
  return total.turnsWithPartialTokens + total.turnsWithoutTokens > 0;
}

/** Such as `2 turns in part, 1 turn unknown`. Empty if every token is counted. */
export function describeTokenGaps(total: UsageTotal): string {
  const { turnsWithPartialTokens: partial, turnsWithoutTokens: unknown } = total;
  const gaps = [partial && `${turns(partial)} in part`, unknown && `${turns(unknown)} unknown`];
  return gaps.filter(Boolean).join(', ');
}

export function describeBudgetGaps({ incompleteTurns, unit }: BudgetView): string {
  if (incompleteTurns === 0) return '';
  return `${turns(incompleteTurns)} ${unit === 'tokens' ? 'not counted in full' : 'without a cost'}`;
}

/** A sum with missing parts is a lower bound. If it is zero, it is shown as unknown. */
export function qualified(
  amount: number,
  text: string,
  isPartial: boolean,
  prefix: string,
): string {
  if (!isPartial) return text;
  return amount === 0 ? 'unknown' : prefix + text;
}
