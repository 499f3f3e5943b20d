import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

/** How long one piece of work may block the event loop before it yields. */
export const SLICE_MS = 4;

/** A computation that yields wherever it may be interrupted. */
export type Work<Result = void> = Generator<void, Result, void>;

/** Runs work to its end without yielding. Only for input that is known to be small. */
export function finish<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

export async function inSlices<Result>(work: Work<Result>): Promise<Result> {
  let until = performance.now() + SLICE_MS;
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() < until) continue;
    await yieldToEventLoop();
    until = performance.now() + SLICE_MS;
  }
}
