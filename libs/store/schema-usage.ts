import type { Generated } from 'kysely';
import type { Labels } from '#api/actor';
import type { BudgetPeriod } from '#api/usage';
import type { Json } from './columns.ts';

export interface UsageTables {
  /** The turns that have been counted. */
  usage_turns: {
    /** A digest of the fields that a fork's copy of the turn shares with it. */
    fingerprint: string;
    /** A digest of its host, session and id. */
    place: string;
    day: string;
  };
  usage_days: {
    day: string;
    host: string;
    incarnation_id: string;
    project: string;
    model: string;
    /** Empty for the turns that reported no cost. */
    currency: string;
    /** The host's labels when it was last counted. They decide who sees the row once the host is gone. */
    labels: Json<Labels>;
    /** Turns that reported tokens or a cost. One with neither counts only in `turns_without_tokens`. */
    turns: number;
    input_tokens: string;
    output_tokens: string;
    cache_read_tokens: string;
    total_tokens: string;
    cost: string;
    cache_write_tokens: Generated<string>;
    thought_tokens: Generated<string>;
    turns_with_partial_tokens: Generated<string>;
    turns_without_tokens: Generated<string>;
  };
  /** What turns had spent when last heard of, until their final figures are counted. */
  usage_open_turns: Omit<UsageTables['usage_days'], `turns${string}`> & { place: string };
  budgets: {
    name: string;
    period: BudgetPeriod;
    amount: number;
    /** `tokens`, or a currency. */
    unit: string;
    selector: Json<Labels>;
    project: string | null;
    model: string | null;
    /** The period that `spent` and `announced_percent` belong to. */
    period_start: string | null;
    spent: Generated<number>;
    announced_percent: Generated<number>;
    checked_at: Generated<Date>;
  };
}
