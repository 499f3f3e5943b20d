import type { AddressInfo } from 'node:net';
import type { Services } from '#controller/services';
import type { Settings } from '#controller/settings';
import manifest from '#package' with { type: 'json' };
import { formatHostPort } from '#ssh/address';
import type { Api } from './api.ts';
import { healthHandlers } from './handlers/health.ts';
import { serveRoutes } from './serve.ts';

/** Drover's own probes, and the one that Evener's clients ask. */
export function healthRoutes(app: Api, services: Services, { listen }: Settings): void {
  const startedAt = new Date().toISOString();
  serveRoutes(app, healthHandlers(services));
  app.get('/api/health', () => ({
    version: manifest.version,
    boot_id: services.replicaId,
    mobile_api_version: 1,
    started_at: startedAt,
    hub_addr: formatHostPort(
      listen.host,
      (app.server.address() as AddressInfo | null)?.port ?? listen.port,
    ),
    capabilities: { transcript_follow: true, fork: true, remote_sources: true },
  }));
}
