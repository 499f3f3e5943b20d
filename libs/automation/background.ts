import type { FeatureWork } from '#work/feature';
import { type DriftServices, watchDrift } from './drift.ts';
import { pruneRollouts } from './rollouts/records.ts';

export function automationWork(
  services: DriftServices,
  driftIntervalSec: number,
  rolloutDays: number,
): FeatureWork {
  const { db, timing } = services.fleet;
  return {
    timers: [
      {
        name: 'drift',
        everyMs: timing.leaseMs,
        run: (draining) => watchDrift(services, driftIntervalSec, draining),
      },
    ],
    pruning: [() => pruneRollouts(db, rolloutDays)],
  };
}
