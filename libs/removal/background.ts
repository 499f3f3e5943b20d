import type { DeployContext } from '#deploys/context';
import { CLEAN_UP, remnantTimer, RETRY_TEARDOWN, runTeardownRetry } from '#hosts/teardown';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import { runCleanUp } from './clean-up.ts';

export function removalWork(context: DeployContext): FeatureWork {
  return {
    jobs: [
      handle(CLEAN_UP, (job) => runCleanUp(context, job)),
      handle(RETRY_TEARDOWN, (job) =>
        runTeardownRetry(context, job, () => runCleanUp(context, job)),
      ),
    ],
    timers: [remnantTimer(context)],
  };
}
