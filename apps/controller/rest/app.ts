import type { Logger } from 'pino';
import type { Role } from '#controller/role';
import type { Services } from '#controller/services';
import type { Settings } from '#controller/settings';
import type { Api } from './api.ts';
import { consoleRoutes } from './console.ts';
import { devicePairingRoute } from './device-pairing.ts';
import { emptyApp } from './empty-app.ts';
import { versionOneHandlers } from './handlers/index.ts';
import { resolveSessionNames } from './handlers/sessions.ts';
import { healthRoutes } from './health.ts';
import { honourIdempotencyKeys } from './idempotency.ts';
import { metricsRoute } from './metrics.ts';
import { documentRoutes } from './openapi.ts';
import { serveRoutes } from './serve.ts';
import { sessionFileRoutes } from './session-files.ts';
import { requireCaller, signInRoutes } from './sign-in.ts';

export interface AppOptions {
  settings: Settings;
  role: Role;
  log: Logger;
  /** The built hub that `release add --bundled` stamps. */
  bundledHub: URL;
  consoleDir: URL;
}

/** Not released when the client leaves, since its handler runs on. */
function limitCalls(api: Api, { calls }: Services): void {
  api.decorateRequest('releaseCall');
  api.addHook('preValidation', async (request) => {
    request.releaseCall = await calls.take(request.actor);
  });
  api.addHook('onSend', async (request) => request.releaseCall?.());
}

function versionOne(api: Api, services: Services, bundledHub: URL): void {
  api.addHook('onRoute', ({ config, url }) => {
    if (!config?.access?.scope) throw new Error(`${url} names no scope`);
  });
  api.addHook('onRequest', requireCaller(services));
  honourIdempotencyKeys(api, services);
  resolveSessionNames(api, services);
  limitCalls(api, services);
  // A call whose fields are all optional needs no body.
  api.addHook('preValidation', async (request) => {
    request.body ??= {};
  });
  api.addHook('onResponse', async ({ log, method, routeOptions, actor }, reply) => {
    const line = { method, route: routeOptions.url, status: reply.statusCode, actor: actor?.name };
    log[method === 'GET' ? 'debug' : 'info'](
      { ...line, ms: Math.round(reply.elapsedTime) },
      'request',
    );
  });
  serveRoutes(api, versionOneHandlers(services, bundledHub));
}

/** The HTTP side of a replica, not yet listening. A worker serves only health and metrics. */
export async function buildApp(options: AppOptions & { services: Services }): Promise<Api> {
  const { services, settings, role, log, bundledHub } = options;
  const whereElse =
    role === 'worker'
      ? 'This replica is a worker and has no API. Call one whose role is relay or all.'
      : 'See /openapi.json.';
  const app = emptyApp(services, log, whereElse);
  healthRoutes(app, services, settings);
  await metricsRoute(app, services, role);
  if (role !== 'worker') {
    await documentRoutes(app, settings);
    signInRoutes(app, services);
    await app.register((pages) => consoleRoutes(pages, services, options.consoleDir));
    sessionFileRoutes(app, services);
    devicePairingRoute(app, services);
    await app.register(async (api) => versionOne(api, services, bundledHub));
  }
  return app;
}
