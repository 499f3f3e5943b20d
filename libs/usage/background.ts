import type { FeatureWork } from '#work/feature';
import type { LeaseStore } from '#work/lease';
import { budgetTimer } from './budgets.ts';
import { pruneUsage } from './counting.ts';

export function usageWork({ db, timing }: LeaseStore, usageDays: number): FeatureWork {
  return {
    timers: [budgetTimer(db, timing.leaseMs / 2)],
    pruning: [() => pruneUsage(db, usageDays)],
  };
}
