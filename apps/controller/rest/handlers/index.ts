import type { HEALTH_ROUTES } from '#api/routes/health';
import type { Routes } from '#api/routes/index';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { credentialHandlers } from './credentials.ts';
import { deployHandlers } from './deploys.ts';
import { eventHandlers } from './events.ts';
import { doctorHandlers } from './health.ts';
import { hostHandlers } from './hosts.ts';
import { inventoryHandlers } from './inventory.ts';
import { releaseHandlers } from './releases.ts';
import { remnantHandlers } from './remnants.ts';
import { rolloutHandlers } from './rollouts.ts';
import { rpcHandlers } from './rpc.ts';
import { scheduleHandlers } from './schedules.ts';
import { searchHandlers } from './search.ts';
import { sessionHandlers } from './sessions.ts';
import { shareHandlers } from './shares.ts';
import { sshHandlers } from './ssh.ts';
import { tokenHandlers } from './tokens.ts';
import { usageHandlers } from './usage.ts';
import { webhookHandlers } from './webhooks.ts';

/** The handlers of `/v1`. The type checker refuses a route that has none. */
export function versionOneHandlers(
  services: Services,
  bundledHub: URL,
): Handlers<Omit<Routes, keyof typeof HEALTH_ROUTES>> {
  return {
    ...credentialHandlers(services),
    ...deployHandlers(services),
    ...eventHandlers(services),
    ...doctorHandlers(services),
    ...hostHandlers(services),
    ...inventoryHandlers(services),
    ...releaseHandlers(services, bundledHub),
    ...remnantHandlers(services),
    ...rolloutHandlers(services),
    ...rpcHandlers(services),
    ...scheduleHandlers(services),
    ...searchHandlers(services),
    ...sessionHandlers(services),
    ...shareHandlers(services),
    ...sshHandlers(services),
    ...tokenHandlers(services),
    ...usageHandlers(services),
    ...webhookHandlers(services),
  };
}
