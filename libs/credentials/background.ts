import type { Vault } from '#access/vault';
import type { HostCache } from '#connections/host-cache';
import type { Links } from '#connections/links';
import type { Fleet } from '#hosts/context';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import { SYNC_KEYS, syncKeys } from './key-worker.ts';
import { revokeTimer } from './pending-revokes.ts';

export function credentialWork(services: {
  fleet: Fleet;
  hostCache: HostCache;
  links: Links;
  vault: Vault;
}): FeatureWork {
  const { fleet } = services;
  return {
    jobs: [handle(SYNC_KEYS, (job) => syncKeys(fleet, services, job))],
    timers: [revokeTimer(fleet)],
  };
}
