import { setTimeout as delay } from 'node:timers/promises';

/** Resolves after `ms`, or at once when `signal` aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => {});
}

/** 500 ms, doubling to `maxMs`, less up to half so that peers do not retry in step. */
export function backoff(failures: number, maxMs: number): number {
  return Math.min(500 * 2 ** failures, maxMs) * (0.5 + Math.random() / 2);
}

/**
 * Runs `run` every `intervalMs`, never twice at once. The returned function stops it, and
 * resolves when a run in progress has ended.
 */
export function repeat(
  intervalMs: number,
  run: () => Promise<unknown>,
  onError: (error: unknown) => void,
): () => Promise<void> {
  const stopping = new AbortController();
  const loop = (async () => {
    for (;;) {
      await pause(intervalMs, stopping.signal);
      if (stopping.signal.aborted) return;
      await run().catch(onError);
    }
  })();
  return () => {
    stopping.abort();
    return loop;
  };
}

/**
 * Wraps `run` so that runs never overlap, and every call is served by a run that began after it.
 * Calls made during one run share the next.
 */
export function coalesce(run: () => Promise<void>): () => Promise<void> {
  let last: Promise<void> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () => {
    if (next) return next;
    next = last.then(() => {
      next = undefined;
      return run();
    });
    last = next.catch(() => {});
    return next;
  };
}
