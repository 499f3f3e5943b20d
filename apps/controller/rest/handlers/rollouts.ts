import type { ROLLOUT_ROUTES } from '#api/routes/rollouts';
import { listDrift } from '#automation/drift';
import {
  cancelRollout,
  pauseRollout,
  resumeRollout,
  retryRollout,
} from '#automation/rollouts/control';
import { planRollout } from '#automation/rollouts/plan';
import { getRollout, listRollouts } from '#automation/rollouts/records';
import { rollBackRollout } from '#automation/rollouts/rollback';
import { startRollout } from '#automation/rollouts/start';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';

export function rolloutHandlers(services: Services): Handlers<typeof ROLLOUT_ROUTES> {
  const { fleet } = services;
  return {
    'POST /v1/rollouts/plan': ({ actor, body }) => planRollout(fleet, actor, body),
    'POST /v1/rollouts': ({ actor, body }) => startRollout(fleet, actor, body.planId),
    'GET /v1/rollouts': ({ actor, query }) => listRollouts(fleet.db, actor, query),
    'GET /v1/rollouts/{id}': ({ actor, params }) => getRollout(fleet.db, actor, params.id),
    'POST /v1/rollouts/{id}/pause': ({ actor, params }) => pauseRollout(fleet, actor, params.id),
    'POST /v1/rollouts/{id}/resume': ({ actor, params }) => resumeRollout(fleet, actor, params.id),
    'POST /v1/rollouts/{id}/cancel': ({ actor, params }) => cancelRollout(fleet, actor, params.id),
    'POST /v1/rollouts/{id}/retry': ({ actor, params }) => retryRollout(fleet, actor, params.id),
    'POST /v1/rollouts/{id}/rollback': ({ actor, params, retryId }) =>
      rollBackRollout(fleet, actor, params.id, retryId),
    'GET /v1/drift': ({ actor, query }) =>
      listDrift(services, actor, query, services.draining.signal),
  };
}
