import type { Fleet } from '#hosts/context';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import type { Dispatch } from './accept.ts';
import { ATTACH, runAttach } from './attach.ts';
import { ADOPT, runAdopt } from './fencing.ts';
import { PLAN, runPlan } from './plan.ts';
import { compactOperations } from './records.ts';
import { operationQueue } from './runner.ts';
import { INSTALL_SERVICE, runInstallService } from './service.ts';
import { REVIVE, runRevive } from './start-hub.ts';

export function deployWork(
  fleet: Fleet,
  dispatch: Dispatch,
  retention: Record<'operationDays' | 'operationsPerHost', number>,
): FeatureWork {
  const { operationDays, operationsPerHost } = retention;
  return {
    jobs: [
      handle(ATTACH, (job) => runAttach(fleet, dispatch, job)),
      handle(PLAN, (job) => runPlan(fleet, job)),
      handle(ADOPT, (job) => runAdopt(fleet, job)),
      handle(INSTALL_SERVICE, (job) => runInstallService(fleet, job)),
      handle(REVIVE, (job) => runRevive(fleet, job)),
    ],
    queues: [operationQueue(fleet)],
    pruning: [() => compactOperations(fleet.db, operationDays, operationsPerHost)],
  };
}
