import type { RolloutHostState, RolloutPace, RolloutState, RolloutSummary } from '#api/rollouts';
import { formatDuration, plural, type Tone } from '#console/ui/index.ts';

export const ROLLOUT_TONES: Record<RolloutState, Tone> = {
  running: 'accent',
  paused: 'warning',
  stopping: 'warning',
  complete: 'success',
  failed: 'danger',
  cancelled: 'neutral',
};

export function describeRollout(
  rollout: Pick<RolloutSummary, 'kind' | 'release' | 'rollbackOf'>,
): string {
  if (rollout.kind === 'rollback') return `Rollback of rollout ${rollout.rollbackOf}`;
  return rollout.kind === 'restart' ? 'Rolling restart' : `Release ${rollout.release}`;
}

const LEFT_ALONE: string[] = ['current', 'blocked'] satisfies RolloutHostState[];

/** The counts of the hosts that the rollout meant to change. */
export function takenCounts({ counts }: RolloutSummary): [RolloutHostState, number][] {
  const taken = Object.entries(counts).filter(([state]) => !LEFT_ALONE.includes(state));
  return taken as [RolloutHostState, number][];
}

export function describeProgress(rollout: RolloutSummary): string {
  const total = takenCounts(rollout).reduce((sum, [, count]) => sum + count, 0);
  return `${(rollout.counts.done ?? 0).toLocaleString('en')} of ${plural(total, 'host')} done`;
}

export function describePace(pace: RolloutPace): string {
  const { canary, batchSize, maxFailures, soakSec, check, drain } = pace;
  return [
    canary > 0
      ? `${plural(canary, 'canary', 'canaries')}, then ${batchSize} at a time.`
      : `${batchSize} at a time.`,
    canary > 0 && check && `A canary must pass \`${check}\`.`,
    canary > 0 && soakSec > 0 && `A canary soaks for ${formatDuration(soakSec)}.`,
    drain && 'Each host is drained first.',
    maxFailures > 0
      ? `Up to ${plural(maxFailures, 'host')} may fail.`
      : 'The first failure stops it.',
  ]
    .filter(Boolean)
    .join(' ');
}
