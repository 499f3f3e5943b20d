import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import type { IdempotencyKeys } from './idempotency.ts';
import { prunePairings } from './pairing.ts';
import { pruneSignIns } from './sign-ins.ts';
import { pruneTokens } from './token-admin.ts';

export function accessWork(db: Db, idempotency: IdempotencyKeys, tokenDays: number): FeatureWork {
  return {
    pruning: [
      () => idempotency.prune(),
      () => prunePairings(db),
      () => pruneSignIns(db),
      () => pruneTokens(db, tokenDays),
    ],
  };
}
