import type { DeployContext } from '#deploys/context';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import { runKeyMove } from './key-move.ts';
import { MOVE_KEY, rotationTimer } from './rotation.ts';

export function sshKeyWork(context: DeployContext): FeatureWork {
  return {
    jobs: [handle(MOVE_KEY, (job) => runKeyMove(context, job))],
    timers: [rotationTimer(context)],
  };
}
