import type { DroverError } from '#api/error';
import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import type { Presence } from '#work/presence';
import type { IdempotencyKeys } from './idempotency.ts';
import type { Installation } from './installation.ts';
import { installationTimer } from './installation-check.ts';
import { prunePairings } from './pairing.ts';
import { pruneSignIns } from './sign-ins.ts';
import { pruneTokens } from './token-admin.ts';
import { type TokenRechecker, TOKENS_TOPIC } from './token-rechecker.ts';
import { VAULT_TOPIC, type VaultMasker } from './vault-masker.ts';

export function accessPresence(
  context: {
    db: Db;
    installation: Installation;
    masker: VaultMasker;
    tokenRechecker: TokenRechecker;
  },
  onUnfit: (reason: DroverError) => void,
): Presence {
  const { db, installation, masker, tokenRechecker } = context;
  return {
    start: masker.refresh,
    wakeups: { [VAULT_TOPIC]: masker.refresh, [TOKENS_TOPIC]: tokenRechecker.check },
    timers: [
      tokenRechecker.timer,
      { name: 'masked keys', when: masker.isStale, run: masker.refresh },
      installationTimer(db, installation, onUnfit),
    ],
  };
}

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
