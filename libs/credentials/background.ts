import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import { type KeyServices, SYNC_KEYS, syncKeys } from './key-worker.ts';
import { revokeTimer } from './pending-revokes.ts';

export function credentialWork(services: KeyServices): FeatureWork {
  return {
    jobs: [handle(SYNC_KEYS, (job) => syncKeys(services, job))],
    timers: [revokeTimer(services)],
  };
}
