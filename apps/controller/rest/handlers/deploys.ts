import { randomUUID } from 'node:crypto';
import { DroverError } from '#api/error';
import type { DEPLOY_ROUTES } from '#api/routes/deploys';
import type { Handlers } from '#controller/rest/serve';
import { whileAllowed } from '#controller/rest/streams';
import type { Services } from '#controller/services';
import { acceptDeploy, acceptRestart } from '#deploys/accept';
import { planDeploys } from '#deploys/host-batches';
import { planDeploy } from '#deploys/plan';
import { getOperation, listOperations } from '#deploys/records';
import { cancelOperation } from '#deploys/runner';
import { Topic } from '#hosts/context';

export function deployHandlers(services: Services): Handlers<typeof DEPLOY_ROUTES> {
  const { db, wakeups, dispatch } = services;
  return {
    'POST /v1/hosts/{name}/plan': ({ actor, params, body }) =>
      planDeploy(services, actor, params.name, body),
    'POST /v1/host-plans': async ({ actor, body }) => ({
      results: await planDeploys(services, actor, body),
    }),
    'POST /v1/hosts/{name}/deploy': ({ actor, params, body, retryId }) => {
      const request = { operationId: retryId ?? randomUUID(), ...body, ...params };
      return acceptDeploy(services, dispatch, actor, request);
    },
    'POST /v1/hosts/{name}/restart': ({ actor, params, body, retryId }) => {
      const request = { operationId: retryId ?? randomUUID(), ...body, ...params };
      return acceptRestart(db, dispatch, actor, request);
    },
    'GET /v1/operations': ({ actor, query }) => listOperations(db, actor, query),
    'GET /v1/operations/{id}': async ({ actor, params, query: { waitSec } }, reply) => {
      let operation = await getOperation(db, actor, params.id);
      if (operation.result || !waitSec) return operation;
      const allowed = whileAllowed(services, reply);
      await wakeups.until(Topic.operation(Number(params.id)), waitSec * 1000, async () => {
        if (allowed.aborted) return true;
        operation = await getOperation(db, actor, params.id);
        return operation.result;
      });
      if (allowed.reason instanceof DroverError) throw allowed.reason;
      return operation;
    },
    'POST /v1/operations/{id}/cancel': ({ actor, params }) =>
      cancelOperation(services, actor, params.id),
  };
}
