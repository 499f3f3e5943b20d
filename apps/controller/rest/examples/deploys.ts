import { DIGEST, EARLIER, type Examples, NOW, ON_HOST, OPERATION_ID } from './example.ts';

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

export const DEPLOYS: Examples = {
  planDeploy: {
    ...ON_HOST,
    body: { version: '1.5.0' },
    reply: PLANNED,
  },
  planDeploys: {
    body: { selector: 'env=dev', version: '1.5.0' },
    reply: { results: [{ host: 'build', result: PLANNED }] },
  },
  deploy: {
    ...ON_HOST,
    body: { token: PLAN_TOKEN, operationId: 'pipeline-412' },
    reply: DEPLOYING,
  },
  restart: {
    ...ON_HOST,
    body: { operationId: 'pipeline-412' },
    reply: { ...PENDING, kind: 'restart' },
  },
  listOperations: { reply: { operations: [COMPLETE] } },
  getOperation: { ...ON_OPERATION, reply: COMPLETE },
  cancelOperation: {
    ...ON_OPERATION,
    reply: { ...DEPLOYING, state: 'running', cancelRequested: true },
  },
};

const VERSION = { version: '1.5.0' };
const RELEASE = {
  ...VERSION,
  platform: 'linux/amd64',
  family: 'evener',
  digest: DIGEST,
  size: 48_211_904,
  isTarget: true,
  createdAt: EARLIER,
};

export const RELEASES: Examples = {
  listReleases: { reply: { releases: [RELEASE] } },
  addRelease: { params: VERSION, reply: RELEASE },
  addBundledRelease: {
    body: VERSION,
    reply: { ...RELEASE, platform: 'any', family: 'drover', size: 912_384 },
  },
  removeRelease: { params: { version: '1.4.0' } },
  useRelease: { body: VERSION, reply: VERSION },
};
