import type { FeatureWork } from '#work/feature';
import { type DriftServices, watchDrift } from './drift.ts';
import { pruneRollouts } from './records.ts';
import { rollbackTimer } from './rollback.ts';
import type { RolloutServices } from './step.ts';
import { rolloutQueue } from './worker.ts';

export function rolloutWork(
  services: DriftServices & RolloutServices,
  driftIntervalSec: number,
  rolloutDays: number,
): FeatureWork {
  const { db, timing } = services;
  return {
    queues: [rolloutQueue(services)],
    timers: [
      rollbackTimer(services),
      {
        name: 'drift',
        everyMs: timing.leaseMs,
        run: (draining) => watchDrift(services, driftIntervalSec, draining),
      },
    ],
    pruning: [() => pruneRollouts(db, rolloutDays)],
  };
}
