import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { DroverError } from '#api/error';
import { note } from '#cli/terminal/output';
import type { Target } from './target.ts';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;
/** A hub's restart is over sooner, and needs no comment. */
const QUIET_MS = 3000;

/** Long enough for a replica to restart, or for another to take its place. */
export const OUTAGE_MS = 60_000;

/** Reads `Retry-After`, which a proxy may give as a date. */
export function retryAfter({ headers }: IncomingMessage): { retryAfterSec?: number } {
  const given = headers['retry-after'] ?? '';
  const seconds = /^\d+$/.test(given) ? Number(given) : (Date.parse(given) - Date.now()) / 1000;
  return seconds > 0 ? { retryAfterSec: Math.ceil(seconds) } : {};
}

/** For a 429 whose body is not at hand, or not Drover's. */
export function tooManyRequests({ url }: Target, response: IncomingMessage): DroverError {
  const { retryAfterSec = 1 } = retryAfter(response);
  const message = `Drover at ${url} has had too many requests.`;
  const next = `Try again in ${retryAfterSec} s.`;
  return new DroverError('too_many_requests', message, next, { retryAfterSec });
}

function askedPauseMs(error: unknown): number {
  const seconds = (error as { data?: { retryAfterSec?: unknown } }).data?.retryAfterSec;
  return typeof seconds === 'number' ? seconds * 1000 : 0;
}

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
      const now = performance.now();
      const waited = now - (firstFailure ??= now);
      if (!isPassing(error)) throw error;
      const asked = askedPauseMs(error);
      if (waited + asked > patienceMs) throw error;
      if (waited + asked > QUIET_MS && !hasSpoken) {
        hasSpoken = true;
        note(`Trying again for up to ${patienceMs / 1000} s: ${(error as Error).message}`);
      }
      await sleep(Math.max(pause, asked));
    }
  }
}
