import { isObject } from '#appwire/protocol';
import { parseCost } from './cost.ts';

const MAX_TOKENS = 1e12;

/** What a turn or a session has spent. */
export interface Spend {
  input: number;
  output: number;
  cached: number;
  cacheWritten: number;
  /** A part of `output`. */
  thought: number;
  total: number;
  cost: number;
  /** Empty if no cost was reported. */
  currency: string;
}

export const NO_SPEND: Spend = {
  input: 0,
  output: 0,
  cached: 0,
  cacheWritten: 0,
  thought: 0,
  total: 0,
  cost: 0,
  currency: '',
};

function tokens(value: unknown): number {
  const isSane = Number.isInteger(value) && Number(value) > 0 && Number(value) <= MAX_TOKENS;
  return isSane ? Number(value) : 0;
}

/** Reads `usage` and `cost` as a hub gives them for a turn or a thread. Nonsense counts as nothing. */
export function spendOf(reported: { usage?: unknown; cost?: unknown }): Spend {
  const usage = isObject(reported.usage) ? reported.usage : {};
  const input = tokens(usage.inputTokens);
  const output = tokens(usage.outputTokens);
  const cached = tokens(usage.cacheReadTokens);
  const cacheWritten = tokens(usage.cacheWriteTokens);
  const thought = tokens(usage.thoughtTokens);
  const total = tokens(usage.totalTokens) || input + output + cached + cacheWritten;
  const { amount: cost = 0, currency = '' } = parseCost(reported.cost) ?? {};
  return { input, output, cached, cacheWritten, thought, total, cost, currency };
}

export function isNothing({ total, currency }: Spend): boolean {
  return total === 0 && currency === '';
}

/** The tokens and the cost of `spend`. Whichever of the two it lacks comes from `fallback`. */
export function orElse(spend: Spend, fallback: Spend): Spend {
  const { cost, currency } = spend.currency ? spend : fallback;
  return { ...(spend.total > 0 ? spend : fallback), cost, currency };
}

export function plus(spend: Spend, more: Spend): Spend {
  return combine({ ...spend, currency: spend.currency || more.currency }, more, 1);
}

export function minus(spend: Spend, less: Spend): Spend {
  const rest = combine(spend, less, -1);
  return rest.cost > 0 ? rest : { ...rest, currency: '' };
}

function combine(spend: Spend, other: Spend, sign: 1 | -1): Spend {
  const count = (kind: Exclude<keyof Spend, 'currency'>): number =>
    Math.max(0, spend[kind] + sign * other[kind]);
  return {
    input: count('input'),
    output: count('output'),
    cached: count('cached'),
    cacheWritten: count('cacheWritten'),
    thought: count('thought'),
    total: count('total'),
    cost: other.currency === spend.currency ? Number(count('cost').toFixed(8)) : spend.cost,
    currency: spend.currency,
  };
}
