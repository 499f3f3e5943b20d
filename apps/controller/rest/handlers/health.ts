import type { DOCTOR_ROUTES, HEALTH_ROUTES } from '#api/routes/health';
import { diagnose } from '#controller/doctor';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { databaseHealth } from '#store/database';

export function healthHandlers({ db, queues }: Services): Handlers<typeof HEALTH_ROUTES> {
  return {
    'GET /healthz': () => ({ status: 'ok' as const }),
    'GET /readyz': async (_request, reply) => {
      const [postgres, ...queueStates] = await Promise.all([
        databaseHealth(db),
        ...Object.values(queues).map((queue) => queue.state()),
      ]);
      const jobs = queueStates.find((state) => state !== 'ok') ?? 'ok';
      // Sessions need no Redis, so its absence must not take every replica out of service. A Redis that answers but
      // cannot be used may be a problem of this replica only.
      if (postgres !== 'ok' || jobs === 'read_only' || jobs === 'cluster')
        return reply.code(503).send({ status: 'unready', postgres, jobs });
      return { status: jobs === 'ok' ? 'ready' : 'degraded', postgres, jobs };
    },
  };
}

export function doctorHandlers(services: Services): Handlers<typeof DOCTOR_ROUTES> {
  return { 'GET /v1/doctor': ({ actor }) => diagnose(services, actor) };
}
