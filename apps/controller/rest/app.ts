import { Problem } from '#api/common';
import type { ServerOptions } from '#controller/server';
import type { Services } from '#controller/services';
import type { Api } from './api.ts';
import { cordonRoutes } from './cordons.ts';
import { consoleRoutes } from './console.ts';
import { credentialRoutes } from './credentials.ts';
import { devicePairingRoute } from './device-pairing.ts';
import { diagnosisRoutes } from './diagnosis.ts';
import { emptyApp } from './empty-app.ts';
import { eventRoutes } from './events.ts';
import { healthRoutes } from './health.ts';
import { hostBatchRoutes } from './host-batches.ts';
import { hostRoutes } from './hosts.ts';
import { honourIdempotencyKeys } from './idempotency.ts';
import { inboxRoutes } from './inbox.ts';
import { inventoryRoutes } from './inventory.ts';
import { metricsRoute } from './metrics.ts';
import { describeRoutes, documentRoutes } from './openapi.ts';
import { operationRoutes } from './operations.ts';
import { releaseRoutes } from './releases.ts';
import { remnantRoutes } from './remnants.ts';
import { rolloutRoutes } from './rollouts.ts';
import { rpcRoute } from './rpc.ts';
import { scheduleRoutes } from './schedules.ts';
import { searchRoute } from './search.ts';
import { exportRoute } from './session-export.ts';
import { sessionFileRoutes } from './session-files.ts';
import { resolveSessionNames, sessionRoutes } from './sessions.ts';
import { shareRoutes } from './shares.ts';
import { requireCaller, signInRoutes } from './sign-in.ts';
import { sshKeyRoutes } from './ssh-key.ts';
import { tokenRoutes } from './tokens.ts';
import { usageRoutes } from './usage.ts';
import { webhookRoutes } from './webhooks.ts';

const PROBLEM = {
  description: 'A problem',
  content: { 'application/problem+json': { schema: Problem } },
};

function versionOne(api: Api, services: Services, bundledHub: URL): void {
  api.addHook('onRoute', (route) => {
    if (!route.schema?.['x-scope']) throw new Error(`${route.url} names no scope`);
    const response = { ...(route.schema?.response as object), default: PROBLEM };
    route.schema = { ...route.schema, security: [{ bearer: [] }], response };
  });
  api.addHook('onRequest', requireCaller(services));
  honourIdempotencyKeys(api, services);
  resolveSessionNames(api, services);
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
  tokenRoutes(api, services);
  hostRoutes(api, services);
  cordonRoutes(api, services);
  hostBatchRoutes(api, services);
  inventoryRoutes(api, services);
  sshKeyRoutes(api, services);
  operationRoutes(api, services);
  rolloutRoutes(api, services);
  eventRoutes(api, services);
  webhookRoutes(api, services);
  scheduleRoutes(api, services);
  remnantRoutes(api, services);
  diagnosisRoutes(api, services);
  searchRoute(api, services);
  usageRoutes(api, services);
  credentialRoutes(api, services);
  releaseRoutes(api, services, bundledHub);
  sessionRoutes(api, services);
  exportRoute(api, services);
  shareRoutes(api, services);
  inboxRoutes(api, services);
  rpcRoute(api, services);
}

/** The HTTP side of a replica, not yet listening. A worker serves only health and metrics. */
export async function buildApp(options: ServerOptions & { services: Services }): Promise<Api> {
  const { services, settings, role, log, bundledHub } = options;
  const whereElse =
    role === 'worker'
      ? 'This replica is a worker and has no API. Call one whose role is relay or all.'
      : 'See /openapi.json.';
  const app = emptyApp(services, log, whereElse);
  await describeRoutes(app, settings);
  healthRoutes(app, services, settings);
  await metricsRoute(app, services, role);
  if (role !== 'worker') {
    await documentRoutes(app);
    signInRoutes(app, services);
    await app.register((pages) => consoleRoutes(pages, services, options.consoleDir));
    sessionFileRoutes(app, services);
    devicePairingRoute(app, services);
    await app.register(async (api) => versionOne(api, services, bundledHub), { prefix: '/v1' });
  }
  return app;
}
