import { revokeClearedShares } from '#access/cleared-shares';
import { SYSTEM } from '#api/actor';
import type { HarvestReader } from '#directory/harvester';
import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import { pruneShares } from './shares.ts';

export function sessionWork(db: Db, tokenDays: number): FeatureWork {
  return { pruning: [() => pruneShares(db, tokenDays)] };
}

/** Ends the share links of a session that was cleared on its host. */
export const endClearedShares: HarvestReader = (host) => async (tx, sessionId, harvest) => {
  const { instanceId: threadId, askedAt, continues } = harvest;
  if (continues) return;
  await revokeClearedShares(tx, SYSTEM, { host: host.name, sessionId, threadId, askedAt });
};
