import type { Fleet } from '#hosts/context';
import type { FeatureWork } from '#work/feature';
import { budgetTimer } from './budgets.ts';
import { pruneUsage } from './counting.ts';

export function usageWork({ db, timing }: Fleet, usageDays: number): FeatureWork {
  return {
    timers: [budgetTimer(db, timing.leaseMs / 2)],
    pruning: [() => pruneUsage(db, usageDays)],
  };
}
