import type { AddressInfo } from 'node:net';
import { Type } from 'typebox';
import type { Services } from '#controller/services';
import type { Settings } from '#controller/settings';
import manifest from '#package' with { type: 'json' };
import { formatHostPort } from '#ssh/address';
import { databaseHealth } from '#store/database';
import { type Api, described } from './api.ts';

const Readiness = Type.Object({
  status: Type.Enum(['ready', 'degraded', 'unready']),
  postgres: Type.Enum(['ok', 'unreachable', 'read_only']),
  jobs: Type.Enum(['ok', 'unreachable', 'stuck', 'read_only', 'cluster']),
});

export function healthRoutes(app: Api, { fleet, queues }: Services, { listen }: Settings): void {
  const startedAt = new Date().toISOString();

  app.get(
    '/healthz',
    {
      schema: {
        ...described('getLiveness', 'Answers while the process runs'),
        response: { 200: Type.Object({ status: Type.Literal('ok') }) },
      },
    },
    () => ({ status: 'ok' as const }),
  );

  app.get(
    '/readyz',
    {
      schema: {
        ...described('getReadiness', 'Whether to send this replica traffic'),
        response: { 200: Readiness, 503: Readiness },
      },
    },
    async (_request, reply) => {
      const [postgres, ...queueStates] = await Promise.all([
        databaseHealth(fleet.db),
        ...Object.values(queues).map((queue) => queue.state()),
      ]);
      const jobs = queueStates.find((state) => state !== 'ok') ?? 'ok';
      // Sessions need no Redis, so its absence must not take every replica out of service.
      // One that answers but cannot be used may be this replica's trouble alone.
      if (postgres !== 'ok' || jobs === 'read_only' || jobs === 'cluster')
        return reply.code(503).send({ status: 'unready', postgres, jobs });
      return reply.send({ status: jobs === 'ok' ? 'ready' : 'degraded', postgres, jobs });
    },
  );

  app.get('/api/health', { schema: { hide: true } }, () => ({
    version: manifest.version,
    boot_id: fleet.replicaId,
    mobile_api_version: 1,
    started_at: startedAt,
    hub_addr: formatHostPort(
      listen.host,
      (app.server.address() as AddressInfo | null)?.port ?? listen.port,
    ),
    capabilities: { transcript_follow: true, fork: true, remote_sources: true },
  }));
}
