import { DriftQuery, DriftReport } from '#api/drift';
import {
  RollbackBody,
  RolloutList,
  RolloutParams,
  RolloutPlan,
  RolloutQuery,
  RolloutSpec,
  RolloutView,
  StartRolloutBody,
} from '#api/rollouts';
import type { RouteTable } from './route.ts';
import { DIGEST, EARLIER, NOW, OPERATION_ID } from './samples.ts';

const PLAN_ID = '9a3e51c4-7d02-4b6f-8c19-e5f0a7d2b843';
const ON_ROLLOUT = { params: { id: '3' } };
const SCOPE = {
  kind: 'deploy',
  release: '1.5.0',
  selector: 'env=prod',
  pace: {
    canary: 1,
    batchSize: 5,
    maxFailures: 0,
    soakSec: 600,
    checkTimeoutSec: 600,
    drain: false,
    drainTimeoutSec: 1800,
    replace: false,
  },
};
const SUMMARY = {
  ...SCOPE,
  id: '3',
  state: 'running',
  counts: { soaking: 1 },
  actor: 'ci',
  createdAt: EARLIER,
};
const HOST = { host: 'build', batch: 0, from: '1.4.0', digest: DIGEST };
const WAITING = { ...HOST, to: '1.5.0', state: 'waiting', changed: false, since: NOW };
const SOAKING = { ...WAITING, state: 'soaking', changed: true, operationId: OPERATION_ID };
const STARTED = { ...SUMMARY, counts: { waiting: 1 }, hosts: [WAITING] };
const RUNNING = { ...SUMMARY, hosts: [SOAKING] };

export const ROLLOUT_ROUTES = {
  'POST /v1/rollouts/plan': {
    id: 'planRollout',
    summary: 'Plan a rollout or a rolling restart',
    scope: 'hosts:operate',
    repeatable: true,
    body: RolloutSpec,
    reply: RolloutPlan,
    example: {
      body: { release: '1.5.0', selector: 'env=prod', batch: '5', soakSec: 600 },
      reply: {
        ...SCOPE,
        planId: PLAN_ID,
        hosts: [{ ...HOST, action: 'change', platform: 'linux/amd64', warnings: [] }],
        warnings: [],
      },
    },
  },
  'POST /v1/rollouts': {
    id: 'startRollout',
    summary: "Carry out a rollout's plan",
    scope: 'hosts:operate',
    repeatable: true,
    body: StartRolloutBody,
    status: 202,
    reply: RolloutView,
    example: { body: { planId: PLAN_ID }, reply: STARTED },
  },
  'GET /v1/rollouts': {
    id: 'listRollouts',
    summary: 'List rollouts',
    scope: 'read',
    query: RolloutQuery,
    reply: RolloutList,
    example: { reply: { rollouts: [SUMMARY] } },
  },
  'GET /v1/rollouts/{id}': {
    id: 'getRollout',
    summary: 'Show a rollout and its hosts',
    scope: 'read',
    params: RolloutParams,
    reply: RolloutView,
    example: { ...ON_ROLLOUT, reply: RUNNING },
  },
  'POST /v1/rollouts/{id}/pause': {
    id: 'pauseRollout',
    summary: 'Begin no further host',
    scope: 'hosts:operate',
    repeatable: true,
    params: RolloutParams,
    reply: RolloutView,
    example: { ...ON_ROLLOUT, reply: { ...RUNNING, state: 'paused', reason: 'ci paused it.' } },
  },
  'POST /v1/rollouts/{id}/resume': {
    id: 'resumeRollout',
    summary: "Go on, with this token's rights",
    scope: 'hosts:operate',
    repeatable: true,
    params: RolloutParams,
    reply: RolloutView,
    example: { ...ON_ROLLOUT, reply: RUNNING },
  },
  'POST /v1/rollouts/{id}/cancel': {
    id: 'cancelRollout',
    summary: 'End it once its running operations have',
    scope: 'hosts:operate',
    repeatable: true,
    params: RolloutParams,
    reply: RolloutView,
    example: {
      ...ON_ROLLOUT,
      reply: {
        ...SUMMARY,
        state: 'cancelled',
        reason: 'ci cancelled it.',
        finishedAt: NOW,
        counts: { cancelled: 1 },
        hosts: [{ ...SOAKING, state: 'cancelled' }],
      },
    },
  },
  // It is not repeatable, because a second retry would be another attempt.
  'POST /v1/rollouts/{id}/retry': {
    id: 'retryRollout',
    summary: 'Take up the hosts that failed or were not reached',
    scope: 'hosts:operate',
    params: RolloutParams,
    reply: RolloutView,
    example: { ...ON_ROLLOUT, reply: STARTED },
  },
  'POST /v1/rollouts/{id}/rollback': {
    id: 'rollBackRollout',
    summary: 'Start a rollout that undoes this one',
    scope: 'hosts:operate',
    repeatable: true,
    params: RolloutParams,
    body: RollbackBody,
    status: 202,
    reply: RolloutView,
    example: {
      ...ON_ROLLOUT,
      body: { cancel: true },
      reply: {
        id: '4',
        kind: 'rollback',
        rollbackOf: '3',
        state: 'running',
        selector: SCOPE.selector,
        pace: { ...SCOPE.pace, canary: 0, soakSec: 0, maxFailures: 1 },
        counts: { waiting: 1 },
        actor: 'ci',
        createdAt: NOW,
        hosts: [{ ...WAITING, batch: 1, from: '1.5.0', to: '1.4.0' }],
      },
    },
  },
  'GET /v1/drift': {
    id: 'listDrift',
    summary: 'List the hosts that differ from their target',
    scope: 'read',
    query: DriftQuery,
    reply: DriftReport,
    example: {
      reply: {
        hosts: [
          {
            host: 'build',
            target: '1.5.0',
            differences: [{ kind: 'binary', expected: '1.5.0', actual: '1.4.0' }],
            checkedAt: NOW,
          },
        ],
        compared: 20,
        changing: [],
      },
    },
  },
} satisfies RouteTable;
