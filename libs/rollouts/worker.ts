import { SYSTEM } from '#api/actor';
import { explain, internalError } from '#api/error';
import { isActive } from '#api/rollouts';
import { defineQueue, type Queue, wasInterrupted } from '#work/queue';
import { requireRollout } from './records.ts';
import { saveOutcome } from './save.ts';
import { retryLater, type Outcome, type RolloutServices, type Step } from './step.ts';
import { STEPS } from './steps.ts';

const STEPS_AT_ONCE = 64;

/** Runs the next step of each host that is due, in any rollout. A step may be dropped at any point. */
export function rolloutQueue(services: RolloutServices): Queue {
  return defineQueue({
    name: 'rollouts',
    concurrency: STEPS_AT_ONCE,
    table: {
      name: 'rollout_hosts',
      key: ['rollout_id', 'position'],
      dueAt: 'due_at',
      epoch: 'turns',
    },
    async run({ row, signal }) {
      const rollout = await requireRollout(services.db, SYSTEM, row.rollout_id);
      const step = {
        services,
        rollout,
        row,
        ageMs: row.now.getTime() - row.since.getTime(),
        signal,
      };
      const outcome = await attempt(step);
      if (outcome) await saveOutcome(step, outcome);
    },
  });
}

/** A bug in Drover must not keep a host in the rollout for ever. */
async function attempt(step: Step): Promise<Outcome | undefined> {
  const { state, host } = step.row;
  try {
    if (!isActive(state)) throw new Error(`a host that is ${state} has no step`);
    return await STEPS[state](step);
  } catch (error) {
    if (wasInterrupted(error, step.signal)) throw error;
    step.services.log.error({ err: error, host }, "a rollout's step failed");
    return retryLater(step, explain(internalError()), (message) => ({ state: 'failed', message }));
  }
}
