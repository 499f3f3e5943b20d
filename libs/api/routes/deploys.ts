import { PlanHostsBody, PlanReport } from '#api/host-batches';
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
import type { RouteTable } from './route.ts';
import { DIGEST, EARLIER, NOW, ON_HOST, OPERATION_ID } from './samples.ts';

const PLAN_TOKEN = 'Zk3v9QpL0sXw7nB2…';
const PENDING = {
  id: OPERATION_ID,
  clientOperationId: 'pipeline-412',
  host: 'build',
  generation: 1,
  incarnationId: 'c2d84f60-91ab-4e37-b5d2-7a0e3f6c1948',
  kind: 'deploy',
  state: 'pending',
  progress: [],
  progressTotal: 0,
  createdAt: EARLIER,
  updatedAt: EARLIER,
  hostRemoved: false,
  actor: 'ci',
  rolledBack: false,
  cancelRequested: false,
};
const DEPLOYING = { ...PENDING, version: '1.5.0' };
const COMPLETE = {
  ...DEPLOYING,
  state: 'complete',
  progress: [{ ts: NOW, message: 'Restarting the hub.' }],
  progressTotal: 1,
  result: { ok: true, message: 'build runs 1.5.0.' },
  updatedAt: NOW,
};
const PLANNED = {
  outcome: 'planned',
  plan: {
    host: 'build',
    generation: 1,
    targetPath: '/home/ci/.local/bin/evener',
    controllerRevision: '1.5.0',
    restartFollows: true,
    factsRevision: '8c41e07b…',
    hubTomlFingerprint: 'e3b0c442…',
    factsCapturedAt: EARLIER,
    factsAgeSec: 0,
    runningVersion: '1.4.0',
    runningHealthy: true,
  },
  token: PLAN_TOKEN,
  digest: DIGEST,
  warnings: [],
};
const ON_OPERATION = { params: { id: '7' } };

export const DEPLOY_ROUTES = {
  'POST /v1/hosts/{name}/plan': {
    id: 'planDeploy',
    summary: 'Plan a deploy or a rollback',
    scope: 'hosts:operate',
    repeatable: true,
    secrets: ['token'],
    params: HostParams,
    body: PlanOptions,
    reply: PlanResult,
    example: {
      ...ON_HOST,
      body: { version: '1.5.0' },
      reply: PLANNED,
    },
  },
  'POST /v1/host-plans': {
    id: 'planDeploys',
    summary: 'Plan for many hosts, with a result for each',
    scope: 'hosts:operate',
    repeatable: true,
    // The results hold plan tokens.
    secrets: ['results'],
    body: PlanHostsBody,
    reply: PlanReport,
    example: {
      body: { selector: 'env=dev', version: '1.5.0' },
      reply: { results: [{ host: 'build', result: PLANNED }] },
    },
  },
  'POST /v1/hosts/{name}/deploy': {
    id: 'deploy',
    summary: 'Carry out a plan',
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    body: DeployBody,
    status: 202,
    reply: OperationView,
    example: {
      ...ON_HOST,
      body: { token: PLAN_TOKEN, operationId: 'pipeline-412' },
      reply: DEPLOYING,
    },
  },
  'POST /v1/hosts/{name}/restart': {
    id: 'restart',
    summary: 'Restart a hub',
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    body: RestartBody,
    status: 202,
    reply: OperationView,
    example: {
      ...ON_HOST,
      body: { operationId: 'pipeline-412' },
      reply: { ...PENDING, kind: 'restart' },
    },
  },
  'GET /v1/operations': {
    id: 'listOperations',
    summary: 'List deploys and restarts',
    scope: 'read',
    query: OperationQuery,
    reply: OperationList,
    example: { reply: { operations: [COMPLETE] } },
  },
  'GET /v1/operations/{id}': {
    id: 'getOperation',
    summary: 'Show an operation, or wait for its end',
    scope: 'read',
    params: OperationParams,
    query: OperationWait,
    reply: OperationView,
    example: { ...ON_OPERATION, reply: COMPLETE },
  },
  'POST /v1/operations/{id}/cancel': {
    id: 'cancelOperation',
    summary: 'Stop at the next safe point',
    scope: 'hosts:operate',
    repeatable: true,
    params: OperationParams,
    reply: OperationView,
    example: {
      ...ON_OPERATION,
      reply: { ...DEPLOYING, state: 'running', cancelRequested: true },
    },
  },
} satisfies RouteTable;
