import { randomUUID } from 'node:crypto';
import { DroverError } from '#api/error';
import { HostParams } from '#api/hosts';
import {
  DeployBody,
  OperationList,
  OperationParams,
  OperationQuery,
  OperationView,
  OperationWait,
  PlanOptions,
  PlanResult,
  RestartBody,
} from '#api/operations';
import type { Services } from '#controller/services';
import { Topic } from '#fleet/context';
import { acceptDeploy, acceptRestart } from '#operations/accept';
import { planDeploy } from '#operations/plan';
import { getOperation, listOperations } from '#operations/records';
import { cancelOperation } from '#operations/runner';
import { type Api, described, REPEATABLE } from './api.ts';
import { whileAllowed } from './streams.ts';

export function operationRoutes(api: Api, services: Services): void {
  const { fleet, dispatch } = services;
  const accepted = { params: HostParams, response: { 202: OperationView } };
  const onOperation = { params: OperationParams, response: { 200: OperationView } };

  api.post(
    '/hosts/:name/plan',
    {
      config: { retry: { repeatable: true, secrets: ['token'] } },
      schema: {
        ...described('planDeploy', 'Plan a deploy or a rollback', 'hosts:operate'),
        params: HostParams,
        body: PlanOptions,
        response: { 200: PlanResult },
      },
    },
    ({ actor, params, body }) => planDeploy(fleet, actor, params.name, body),
  );

  api.post(
    '/hosts/:name/deploy',
    {
      config: REPEATABLE,
      schema: {
        ...described('deploy', 'Carry out a plan', 'hosts:operate'),
        ...accepted,
        body: DeployBody,
      },
    },
    async ({ actor, params, body, retryId }, reply) => {
      const request = { operationId: retryId ?? randomUUID(), ...body, ...params };
      return reply.code(202).send(await acceptDeploy(fleet, dispatch, actor, request));
    },
  );

  api.post(
    '/hosts/:name/restart',
    {
      config: REPEATABLE,
      schema: {
        ...described('restart', 'Restart a hub', 'hosts:operate'),
        ...accepted,
        body: RestartBody,
      },
    },
    async ({ actor, params, body, retryId }, reply) => {
      const request = { operationId: retryId ?? randomUUID(), ...body, ...params };
      return reply.code(202).send(await acceptRestart(fleet, dispatch, actor, request));
    },
  );

  api.get(
    '/operations',
    {
      schema: {
        ...described('listOperations', 'List deploys and restarts', 'read'),
        querystring: OperationQuery,
        response: { 200: OperationList },
      },
    },
    ({ actor, query }) => listOperations(fleet.db, actor, query),
  );

  api.get(
    '/operations/:id',
    {
      schema: {
        ...described('getOperation', 'Show an operation, or wait for its end', 'read'),
        ...onOperation,
        querystring: OperationWait,
      },
    },
    async ({ actor, params, query: { waitSec } }, reply) => {
      let operation = await getOperation(fleet.db, actor, params.id);
      if (operation.result || !waitSec) return operation;
      const allowed = whileAllowed(services, reply);
      await fleet.wakeups.until(Topic.operation(Number(params.id)), waitSec * 1000, async () => {
        if (allowed.aborted) return true;
        operation = await getOperation(fleet.db, actor, params.id);
        return operation.result;
      });
      if (allowed.reason instanceof DroverError) throw allowed.reason;
      return operation;
    },
  );

  api.post(
    '/operations/:id/cancel',
    {
      config: REPEATABLE,
      schema: {
        ...described('cancelOperation', 'Stop at the next safe point', 'hosts:operate'),
        ...onOperation,
      },
    },
    ({ actor, params }) => cancelOperation(fleet, actor, params.id),
  );
}
