import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import { pruneGates } from './gate.ts';
import { pruneReceipts } from './receipts.ts';
import { pruneRemnants } from './remnants.ts';
import { pruneTombstones } from './tombstones.ts';

export function hostWork(
  db: Db,
  retention: Record<'receiptDays' | 'remnantDays' | 'removedHostDays', number>,
): FeatureWork {
  return {
    pruning: [
      () => pruneGates(db),
      () => pruneReceipts(db, retention.receiptDays),
      () => pruneRemnants(db, retention.remnantDays),
      () => pruneTombstones(db, retention.removedHostDays),
    ],
  };
}
