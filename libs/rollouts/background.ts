import type { FeatureWork } from '#work/feature';
import type { Timer } from '#work/worker';
import { type DriftServices, watchDrift } from './drift.ts';
import { hasDueHosts } from './drift-snapshots.ts';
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
  const drift: Timer = {
    name: 'drift',
    everyMs: timing.leaseMs,
    when: hasDueHosts(driftIntervalSec * 1000),
    run: (draining) => watchDrift(services, driftIntervalSec, draining),
  };
  return {
    queues: [rolloutQueue(services)],
    timers: [rollbackTimer(services), ...(driftIntervalSec === 0 ? [] : [drift])],
    pruning: [() => pruneRollouts(db, rolloutDays)],
  };
}
