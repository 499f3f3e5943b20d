const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;
/** Longer than a hub's restart, which is not worth a message. */
const QUIET_MS = 3000;

/** Long enough for a replica to restart, or for another to take its place. */
export const OUTAGE_MS = 60_000;

export interface RetryOptions {
  /** How long to go on after the first failure. Default: `OUTAGE_MS`. */
  forMs?: number;
  longestPauseMs?: number;
  signal?: AbortSignal;
  /** Called once if the retries go on for long enough to be noticed. */
  onDelay?: (message: string) => void;
}

/** Ends early, without an error, when `signal` aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener('abort', end);
  });
}

function askedPauseMs(error: unknown): number {
  const seconds = (error as { data?: { retryAfterSec?: unknown } }).data?.retryAfterSec;
  return typeof seconds === 'number' ? seconds * 1000 : 0;
}

/** Repeats `attempt`, which must be safe to repeat, while it fails with a retryable error. */
export async function retry<Result>(
  attempt: () => Promise<Result>,
  isRetryable: (error: unknown) => boolean,
  { forMs = OUTAGE_MS, longestPauseMs = LONGEST_PAUSE_MS, signal, onDelay }: RetryOptions = {},
): Promise<Result> {
  let firstFailure: number | undefined;
  let hasTold = false;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, longestPauseMs)) {
    try {
      return await attempt();
    } catch (error) {
      const now = performance.now();
      const waited = now - (firstFailure ??= now);
      if (!isRetryable(error)) throw error;
      const asked = askedPauseMs(error);
      if (waited + asked > forMs) throw error;
      if (waited + asked > QUIET_MS && !hasTold) {
        hasTold = true;
        onDelay?.(`Trying again for up to ${forMs / 1000} s: ${(error as Error).message}`);
      }
      // The random part keeps callers that failed together from retrying in step.
      await pause(Math.max(pauseMs * (0.5 + Math.random() / 2), asked), signal);
      if (signal?.aborted) throw error;
    }
  }
}
