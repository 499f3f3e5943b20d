import type { Vault } from '#access/vault';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import { pruneStarts } from './admission.ts';
import type { Fleet } from './context.ts';
import { pruneGates } from './gate.ts';
import { rotationTimer } from './key-rotation.ts';
import { SYNC_KEYS, syncKeys } from './key-worker.ts';
import type { Links } from './links.ts';
import { revokeTimer } from './pending-revokes.ts';
import { pruneReceipts } from './receipts.ts';
import { pruneRemnants } from './remnants.ts';
import { pruneReplicas } from './replica.ts';
import type { Roster } from './roster.ts';
import { remnantTimer } from './teardown.ts';
import { pruneTombstones } from './tombstones.ts';

export function fleetWork(
  services: { fleet: Fleet; roster: Roster; links: Links; vault: Vault },
  retention: Record<'receiptDays' | 'remnantDays' | 'removedHostDays', number>,
): FeatureWork {
  const { fleet } = services;
  const { db } = fleet;
  return {
    jobs: [handle(SYNC_KEYS, (job) => syncKeys(fleet, services, job))],
    timers: [remnantTimer(fleet), rotationTimer(fleet), revokeTimer(fleet)],
    pruning: [
      () => pruneGates(db),
      () => pruneStarts(db),
      () => pruneReplicas(db),
      () => pruneReceipts(db, retention.receiptDays),
      () => pruneRemnants(db, retention.remnantDays),
      () => pruneTombstones(db, retention.removedHostDays),
    ],
  };
}
