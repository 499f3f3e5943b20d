import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import type { Dispatch } from './accept.ts';
import { ATTACH, runAttach } from './attach.ts';
import type { DeployContext } from './context.ts';
import { ADOPT, runAdopt } from './fencing.ts';
import { PLAN, runPlan } from './plan.ts';
import { compactOperations } from './records.ts';
import { operationQueue } from './runner.ts';
import { INSTALL_SERVICE, runInstallService } from './service.ts';
import { REVIVE, runRevive } from './start-hub.ts';

export function deployWork(
  context: DeployContext,
  dispatch: Dispatch,
  retention: Record<'operationDays' | 'operationsPerHost', number>,
): FeatureWork {
  const { operationDays, operationsPerHost } = retention;
  return {
    jobs: [
      handle(ATTACH, (job) => runAttach(context, dispatch, job)),
      handle(PLAN, (job) => runPlan(context, job)),
      handle(ADOPT, (job) => runAdopt(context, job)),
      handle(INSTALL_SERVICE, (job) => runInstallService(context, job)),
      handle(REVIVE, (job) => runRevive(context, job)),
    ],
    queues: [operationQueue(context)],
    pruning: [() => compactOperations(context.db, operationDays, operationsPerHost)],
  };
}
