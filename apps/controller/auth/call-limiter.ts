import type { TokenRechecker } from '#access/token-rechecker';
import { type Actor, limitKeyOf } from '#api/actor';
import { DroverError } from '#api/error';
import type { PoolShare } from '#store/pool-share';

const AT_ONCE = 2;
/** A call that takes longer is probably waiting for a host or a job, so others may pass it. */
const SLOW_MS = 500;
/** They may only while fewer connections than this are in use, which leaves some for others. */
const MAX_BUSY_TO_PASS = 4;
const MAX_WAITING = 5_000;
const MAX_WAIT_MS = 30_000;
const REVIEW_MS = 5;

/** Ends the call's hold on its place. It may be called more than once. */
export type Release = () => void;

type Pool = Pick<PoolShare, 'inUse' | 'inUseLongerThan'>;

interface Caller {
  readonly key: string;
  running: number;
  /** The running calls that are not slow yet, oldest first. */
  readonly recent: Set<{ slowAt: number }>;
  readonly waiting: Set<{ deadline: number; settle(outcome: Release | DroverError): void }>;
}

function tooMany(): DroverError {
  const message = 'This token has too many calls in flight on this replica.';
  const next = 'Wait for its other calls to end, then try again.';
  return new DroverError('too_many_requests', message, next, { retryAfterSec: 1 });
}

/**
 * Makes each caller's calls wait behind its own, so that no caller takes the Postgres pool. More
 * than `AT_ONCE` run only while the pool shows that the earlier ones are not using it.
 */
export class CallLimiter {
  readonly #pool: Pool;
  readonly #rechecker: Pick<TokenRechecker, 'watch'>;
  readonly #callers = new Map<string, Caller>();
  #isReviewDue = false;

  constructor(pool: Pool, rechecker: Pick<TokenRechecker, 'watch'>) {
    this.#pool = pool;
    this.#rechecker = rechecker;
  }

  async run<Result>(who: Actor | string, work: () => Promise<Result>): Promise<Result> {
    const release = await this.take(who);
    try {
      return await work();
    } finally {
      release();
    }
  }

  /** `who` is a secret while its actor is not known yet. A call that waits ends with its token. */
  take(who: Actor | string): Promise<Release> {
    const key = typeof who === 'string' ? `secret ${who}` : limitKeyOf(who);
    const caller: Caller = this.#callers.get(key) ?? {
      key,
      running: 0,
      recent: new Set(),
      waiting: new Set(),
    };
    this.#callers.set(key, caller);
    const { waiting } = caller;
    if (waiting.size === 0 && caller.running < AT_ONCE) return Promise.resolve(this.#start(caller));
    if (waiting.size >= MAX_WAITING) return Promise.reject(tooMany());
    return new Promise((resolve, reject) => {
      const settle = (outcome: Release | DroverError): void => {
        waiting.delete(call);
        stopWatching?.();
        if (outcome instanceof DroverError) reject(outcome);
        else resolve(outcome);
      };
      const call = { deadline: performance.now() + MAX_WAIT_MS, settle };
      const stopWatching = typeof who === 'string' ? undefined : this.#rechecker.watch(who, settle);
      waiting.add(call);
      this.#reviewSoon();
    });
  }

  #start(caller: Caller): Release {
    const call = { slowAt: performance.now() + SLOW_MS };
    let isReleased = false;
    caller.running += 1;
    caller.recent.add(call);
    return () => {
      if (isReleased) return;
      isReleased = true;
      caller.running -= 1;
      caller.recent.delete(call);
      if (caller.running < AT_ONCE) this.#startNext(caller);
      if (caller.running === 0) this.#callers.delete(caller.key);
    };
  }

  #startNext(caller: Caller): void {
    const [next] = caller.waiting;
    next?.settle(this.#start(caller));
  }

  #mayPass({ recent }: Caller): boolean {
    // When all of its calls are slow, other callers' quick queries must not keep this one waiting.
    if (recent.size === 0) return this.#pool.inUseLongerThan(SLOW_MS) < MAX_BUSY_TO_PASS;
    return this.#pool.inUse < (recent.size < AT_ONCE ? MAX_BUSY_TO_PASS : 1);
  }

  #reviewSoon(): void {
    if (this.#isReviewDue) return;
    this.#isReviewDue = true;
    setTimeout(() => {
      this.#isReviewDue = false;
      const now = performance.now();
      for (const caller of this.#callers.values()) {
        const { recent, waiting } = caller;
        for (const call of waiting) {
          if (call.deadline > now) break;
          call.settle(tooMany());
        }
        for (const call of recent) if (call.slowAt <= now) recent.delete(call);
        if (waiting.size > 0 && this.#mayPass(caller)) this.#startNext(caller);
        if (waiting.size > 0) this.#reviewSoon();
      }
    }, REVIEW_MS);
  }
}
