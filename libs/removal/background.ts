import type { Fleet } from '#hosts/context';
import { CLEAN_UP, remnantTimer, RETRY_TEARDOWN, runTeardownRetry } from '#hosts/teardown';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import { runCleanUp } from './clean-up.ts';

export function removalWork(fleet: Fleet): FeatureWork {
  return {
    jobs: [
      handle(CLEAN_UP, (job) => runCleanUp(fleet, job)),
      handle(RETRY_TEARDOWN, (job) => runTeardownRetry(fleet, job, () => runCleanUp(fleet, job))),
    ],
    timers: [remnantTimer(fleet)],
  };
}
