import type { Fleet } from '#hosts/context';
import type { FeatureWork } from '#work/feature';
import { handle } from '#work/jobs';
import { runKeyMove } from './key-move.ts';
import { MOVE_KEY, rotationTimer } from './rotation.ts';

export function sshKeyWork(fleet: Fleet): FeatureWork {
  return {
    jobs: [handle(MOVE_KEY, (job) => runKeyMove(fleet, job))],
    timers: [rotationTimer(fleet)],
  };
}
