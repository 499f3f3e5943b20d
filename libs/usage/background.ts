import type { HarvestReader } from '#directory/harvester';
import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import type { LeaseStore } from '#work/lease';
import { budgetTimer } from './budgets.ts';
import { countTurns, pruneUsage } from './counting.ts';
import { SpendMeter } from './meter.ts';
import { countOpenTurn } from './open-turns.ts';

export function usageWork({ db, timing }: LeaseStore, usageDays: number): FeatureWork {
  return {
    timers: [budgetTimer(db, timing.leaseMs / 2)],
    pruning: [() => pruneUsage(db, usageDays)],
  };
}

export function countUsage(db: Db, usageDays: number): HarvestReader {
  return (host, client) => {
    const meter = new SpendMeter(db, host, client);
    return async (tx, id, harvest) => {
      await countTurns(tx, host, harvest, usageDays);
      meter.follow(id, await countOpenTurn(tx, host, id, harvest));
    };
  };
}
