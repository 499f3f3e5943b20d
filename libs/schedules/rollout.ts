import { SYSTEM } from '#api/actor';
import type { RolloutSpec, RolloutView } from '#api/rollouts';
import { pause } from '#async/repeat';
import { requireRollout, viewRollout } from '#rollouts/records';
import { startUnattendedRollout } from '#rollouts/start';
import type { Attempt } from './attempt.ts';
import type { Outcome } from './records.ts';

const LOOK_MS = 500;
const LOOKS_PER_ATTEMPT = 60;

function outcomeOf({ id, state, ok, counts, reason }: RolloutView): Outcome {
  const ending = state === 'failed' ? 'has failed' : `is ${state}`;
  const hosts = Object.entries(counts).map(([hostState, count]) => `${count} ${hostState}`);
  return {
    state: ok ? 'succeeded' : 'failed',
    message: `Rollout ${id} ${ending}: ${hosts.join(', ')}. ${reason ?? ''}`.trim(),
  };
}

/** Undefined until the rollout has ended. */
export async function runRollout(
  attempt: Attempt,
  spec: RolloutSpec,
): Promise<Outcome | undefined> {
  const { services, signal } = attempt;
  const { db } = services;
  // In one commit, so that a firing which has ended or been deleted meanwhile starts nothing.
  if (attempt.progress.rolloutId === undefined)
    await startUnattendedRollout(
      services,
      await attempt.begin(),
      spec,
      { idempotencyId: attempt.id, decidedAt: attempt.scheduleCreatedAt },
      (tx, id) => attempt.save({ rolloutId: String(id) }, tx),
    );
  const id = Number(attempt.progress.rolloutId);
  for (let looks = 0; looks < LOOKS_PER_ATTEMPT && !signal.aborted; looks++) {
    const { finished_at, selector } = await requireRollout(db, SYSTEM, id);
    // Hosts that no longer match the selector are left out, since the owner may not be allowed to see them.
    if (finished_at) return outcomeOf(await viewRollout(db, { ...SYSTEM, selector }, id));
    await pause(LOOK_MS, signal);
  }
  return undefined;
}
