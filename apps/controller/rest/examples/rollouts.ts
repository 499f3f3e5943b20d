import { DIGEST, EARLIER, type Examples, NOW, OPERATION_ID } from './example.ts';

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

export const ROLLOUTS: Examples = {
  planRollout: {
    body: { release: '1.5.0', selector: 'env=prod', batch: '5', soakSec: 600 },
    reply: {
      ...SCOPE,
      planId: PLAN_ID,
      hosts: [{ ...HOST, action: 'change', platform: 'linux/amd64', warnings: [] }],
      warnings: [],
    },
  },
  startRollout: { body: { planId: PLAN_ID }, reply: STARTED },
  listRollouts: { reply: { rollouts: [SUMMARY] } },
  getRollout: { ...ON_ROLLOUT, reply: RUNNING },
  pauseRollout: { ...ON_ROLLOUT, reply: { ...RUNNING, state: 'paused', reason: 'ci paused it.' } },
  resumeRollout: { ...ON_ROLLOUT, reply: RUNNING },
  cancelRollout: {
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
  retryRollout: { ...ON_ROLLOUT, reply: STARTED },
  rollBackRollout: {
    ...ON_ROLLOUT,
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
  listDrift: {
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
};
