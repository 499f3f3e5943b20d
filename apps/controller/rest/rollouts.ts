import { DriftQuery, DriftReport } from '#api/drift';
import {
  RolloutList,
  RolloutParams,
  RolloutPlan,
  RolloutQuery,
  RolloutSpec,
  RolloutView,
  StartRolloutBody,
} from '#api/rollouts';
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
import type { Services } from '#controller/services';
import { type Api, described, REPEATABLE } from './api.ts';

const CONTROLS = [
  ['pause', 'Begin no further host', pauseRollout],
  ['resume', "Go on, with this token's rights", resumeRollout],
  ['cancel', 'End it once its running operations have', cancelRollout],
  ['retry', 'Take up the hosts that failed or were not reached', retryRollout],
] as const;

export function rolloutRoutes(api: Api, services: Services): void {
  const { fleet } = services;
  const onRollout = { params: RolloutParams, response: { 200: RolloutView } };

  api.post(
    '/rollouts/plan',
    {
      config: REPEATABLE,
      schema: {
        ...described('planRollout', 'Plan a rollout or a rolling restart', 'hosts:operate'),
        body: RolloutSpec,
        response: { 200: RolloutPlan },
      },
    },
    ({ actor, body }) => planRollout(fleet, actor, body),
  );

  api.post(
    '/rollouts',
    {
      config: REPEATABLE,
      schema: {
        ...described('startRollout', "Carry out a rollout's plan", 'hosts:operate'),
        body: StartRolloutBody,
        response: { 202: RolloutView },
      },
    },
    async ({ actor, body }, reply) =>
      reply.code(202).send(await startRollout(fleet, actor, body.planId)),
  );

  api.get(
    '/rollouts',
    {
      schema: {
        ...described('listRollouts', 'List rollouts', 'read'),
        querystring: RolloutQuery,
        response: { 200: RolloutList },
      },
    },
    ({ actor, query }) => listRollouts(fleet.db, actor, query),
  );

  api.get(
    '/rollouts/:id',
    {
      schema: { ...described('getRollout', 'Show a rollout and its hosts', 'read'), ...onRollout },
    },
    ({ actor, params }) => getRollout(fleet.db, actor, params.id),
  );

  for (const [verb, summary, control] of CONTROLS) {
    api.post(
      `/rollouts/:id/${verb}`,
      {
        // A second retry would be another attempt.
        config: { retry: { repeatable: verb !== 'retry' } },
        schema: { ...described(`${verb}Rollout`, summary, 'hosts:operate'), ...onRollout },
      },
      ({ actor, params }) => control(fleet, actor, params.id),
    );
  }

  api.post(
    '/rollouts/:id/rollback',
    {
      config: REPEATABLE,
      schema: {
        ...described('rollBackRollout', 'Start a rollout that undoes this one', 'hosts:operate'),
        params: RolloutParams,
        response: { 202: RolloutView },
      },
    },
    async ({ actor, params, retryId }, reply) =>
      reply.code(202).send(await rollBackRollout(fleet, actor, params.id, retryId)),
  );

  api.get(
    '/drift',
    {
      schema: {
        ...described('listDrift', 'List the hosts that differ from their target', 'read'),
        querystring: DriftQuery,
        response: { 200: DriftReport },
      },
    },
    ({ actor, query }) => listDrift(services, actor, query, services.draining.signal),
  );
}
