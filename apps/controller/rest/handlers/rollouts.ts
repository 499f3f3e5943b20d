import type { ROLLOUT_ROUTES } from '#api/routes/rollouts';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { cancelRollout, pauseRollout, resumeRollout, retryRollout } from '#rollouts/control';
import { listDrift } from '#rollouts/drift';
import { planRollout } from '#rollouts/plan';
import { getRollout, listRollouts } from '#rollouts/records';
import { rollBackRollout } from '#rollouts/rollback';
import { startRollout } from '#rollouts/start';

export function rolloutHandlers(services: Services): Handlers<typeof ROLLOUT_ROUTES> {
  const { db } = services;
  return {
    'POST /v1/rollouts/plan': ({ actor, body }) => planRollout(services, actor, body),
    'POST /v1/rollouts': ({ actor, body }) => startRollout(services, actor, body.planId),
    'GET /v1/rollouts': ({ actor, query }) => listRollouts(db, actor, query),
    'GET /v1/rollouts/{id}': ({ actor, params }) => getRollout(db, actor, params.id),
    'POST /v1/rollouts/{id}/pause': ({ actor, params }) => pauseRollout(services, actor, params.id),
    'POST /v1/rollouts/{id}/resume': ({ actor, params }) =>
      resumeRollout(services, actor, params.id),
    'POST /v1/rollouts/{id}/cancel': ({ actor, params }) =>
      cancelRollout(services, actor, params.id),
    'POST /v1/rollouts/{id}/retry': ({ actor, params }) => retryRollout(services, actor, params.id),
    'POST /v1/rollouts/{id}/rollback': ({ actor, params, body, retryId }) =>
      rollBackRollout(services, actor, params.id, body, retryId),
    'GET /v1/drift': ({ actor, query }) =>
      listDrift(services, actor, query, services.draining.signal),
  };
}
