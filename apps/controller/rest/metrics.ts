import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { prometheusContentType } from 'prom-client';
import { requireScope, requireWholeFleet } from '#api/actor';
import { startMetrics } from '#controller/metrics/registry';
import type { Role } from '#controller/role';
import type { Services } from '#controller/services';
import type { Api } from './api.ts';

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** The scraper's own token needs no store, so an outage can be seen. */
async function admit(
  { settings, authenticator }: Services,
  request: IncomingMessage,
): Promise<void> {
  const given = request.headers.authorization?.replace(/^Bearer +/i, '') ?? '';
  const { metricsToken } = settings;
  if (metricsToken && timingSafeEqual(digest(given), digest(metricsToken))) return;
  const { actor } = await authenticator.admit(request);
  requireScope(actor, 'read');
  requireWholeFleet(actor, '/metrics');
}

export async function metricsRoute(app: Api, services: Services, role: Role): Promise<void> {
  const scrape = await startMetrics(services, role);
  app.get('/metrics', async (request, reply) => {
    await admit(services, request.raw);
    const text = await scrape();
    return reply.type(prometheusContentType).header('cache-control', 'no-store').send(text);
  });
}
