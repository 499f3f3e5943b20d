import type { FeatureWork } from '#work/feature';
import { type DriftServices, watchDrift } from './drift.ts';
import { pruneRollouts } from './rollouts/records.ts';
import type { RolloutServices } from './rollouts/step.ts';
import { rolloutQueue } from './rollouts/worker.ts';
import { scheduleTimer } from './schedules/due.ts';
import { firingQueue } from './schedules/firing.ts';

export function automationWork(
  services: DriftServices & RolloutServices,
  driftIntervalSec: number,
  rolloutDays: number,
): FeatureWork {
  const { db, timing } = services.fleet;
  return {
    queues: [rolloutQueue(services), firingQueue(services)],
    timers: [
      scheduleTimer(services.fleet),
      {
        name: 'drift',
        everyMs: timing.leaseMs,
        run: (draining) => watchDrift(services, driftIntervalSec, draining),
      },
    ],
    pruning: [() => pruneRollouts(db, rolloutDays)],
  };
}
