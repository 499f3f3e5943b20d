import { setTimeout as sleep } from 'node:timers/promises';
import { note } from '#cli/terminal/output';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;
/** A hub's restart is over sooner, and needs no comment. */
const QUIET_MS = 3000;

/** Long enough for a replica to restart, or for another to take its place. */
export const OUTAGE_MS = 60_000;

/** Repeats `attempt`, which must be safe to repeat, while it fails for a passing reason. */
export async function rideOut<Result>(
  attempt: () => Promise<Result>,
  isPassing: (error: unknown) => boolean,
  patienceMs: number = OUTAGE_MS,
): Promise<Result> {
  let firstFailure: number | undefined;
  let hasSpoken = false;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      const waited = performance.now() - (firstFailure ??= performance.now());
      if (!isPassing(error) || waited > patienceMs) throw error;
      if (waited > QUIET_MS && !hasSpoken) {
        hasSpoken = true;
        note(`Trying again for up to ${patienceMs / 1000} s: ${(error as Error).message}`);
      }
      await sleep(pause);
    }
  }
}
