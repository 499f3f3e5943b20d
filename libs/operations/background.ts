import type { Fleet } from '#fleet/context';
import { MOVE_KEY } from '#fleet/key-rotation';
import { CLEAN_UP, RETRY_TEARDOWN, runTeardownRetry } from '#fleet/teardown';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import type { Dispatch } from './accept.ts';
import { ATTACH, runAttach } from './attach.ts';
import { runCleanUp } from './clean-up.ts';
import { ADOPT, runAdopt } from './fencing.ts';
import { runKeyMove } from './key-move.ts';
import { PLAN, runPlan } from './plan.ts';
import { compactOperations } from './records.ts';
import { pruneFiles } from './release-files.ts';
import { pruneReleases } from './releases.ts';
import { operationQueue } from './runner.ts';
import { INSTALL_SERVICE, runInstallService } from './service.ts';
import { REVIVE, runRevive } from './start-hub.ts';

export function operationWork(
  fleet: Fleet,
  dispatch: Dispatch,
  retention: Record<'operationDays' | 'operationsPerHost' | 'releaseDays', number>,
): FeatureWork {
  const { db } = fleet;
  return {
    jobs: [
      handle(ATTACH, (job) => runAttach(fleet, dispatch, job)),
      handle(PLAN, (job) => runPlan(fleet, job)),
      handle(ADOPT, (job) => runAdopt(fleet, job)),
      handle(INSTALL_SERVICE, (job) => runInstallService(fleet, job)),
      handle(REVIVE, (job) => runRevive(fleet, job)),
      handle(MOVE_KEY, (job) => runKeyMove(fleet, job)),
      handle(CLEAN_UP, (job) => runCleanUp(fleet, job)),
      handle(RETRY_TEARDOWN, (job) => runTeardownRetry(fleet, job, () => runCleanUp(fleet, job))),
    ],
    queues: [operationQueue(fleet)],
    pruning: [
      () => compactOperations(db, retention.operationDays, retention.operationsPerHost),
      () => pruneReleases(db, retention.releaseDays),
      () => pruneFiles(db),
    ],
  };
}
