import { setMaxListeners } from 'node:events';
import { type RawBuilder, sql } from 'kysely';
import { hasCode } from '#api/error';
import { coalesce, pause, repeat } from '#async/repeat';
import type { Log } from '#store/redis';
import type { Wakeups } from '#store/wakeups';
import type { LeaseStore } from './lease.ts';
import { type Claimed, type Queue, wasInterrupted } from './queue.ts';
import type { JobQueue } from './redis-queue.ts';

const MAX_TICK_MS = 1_000;
const OFFERS_AT_ONCE = 500;
const CLAIMS_AT_ONCE = 64;
const FINISH_GRACE_MS = 5_000;
const WAKE_TOPIC = 'work';

export interface WorkContext extends LeaseStore {
  readonly wakeups: Wakeups;
  readonly log: Log;
}

/** Runs on every replica that has it, and never twice at once on one. */
export interface Timer {
  readonly name: string;
  /** Each tick by default. */
  readonly everyMs?: number;
  /** Skips the run while this is false. It is part of the worker's one query, so it adds none. */
  readonly when?: RawBuilder<boolean> | (() => RawBuilder<boolean>);
  /** Postgres has answered that `when` is false. */
  onSkipped?(): void;
  run(draining: AbortSignal): Promise<unknown>;
}

interface Due {
  name: string;
  /** Null for a timer. */
  id: string | null;
  epoch: number;
}

/** Tells workers to look at a queue now, instead of at their next tick. Call it after the commit. */
export function wake(wakeups: Wakeups, queue: string): void {
  wakeups.publish(WAKE_TOPIC, queue);
}

/**
 * Finds due work with one query each tick, and runs it. A queue whose name is also in `redis` gets its rows through
 * BullMQ. For any other queue, the worker that finds a row takes it.
 */
export class Worker {
  readonly #context: WorkContext;
  readonly #queues: Queue[];
  readonly #timers: Timer[];
  readonly #redis: Partial<Record<string, JobQueue>>;
  /** What the next query asks about. */
  readonly #wanted = new Set<string>();
  /** The runs that did not come through BullMQ. */
  readonly #runs = new Map<Claimed, { queue: Queue; ended: Promise<void> }>();
  readonly #timerRuns = new Map<Timer, Promise<void>>();
  readonly #timerDueAt = new Map<Timer, number>();
  readonly #failing = new Set<string>();
  readonly #draining = new AbortController();
  readonly #stopping = new AbortController();
  readonly #stops: (() => unknown)[] = [];
  readonly #poll = coalesce(() => this.#logged('work', () => this.#startWhatIsDue()));

  constructor(
    context: WorkContext,
    { queues = [], timers = [] }: { queues?: Queue[]; timers?: Timer[] },
    redis: Partial<Record<string, JobQueue>> = {},
  ) {
    this.#context = context;
    this.#queues = queues;
    this.#timers = timers.filter(({ when }) => when);
    this.#redis = redis;
    const draining = this.#draining.signal;
    setMaxListeners(0, draining, this.#stopping.signal);
    const tickMs = Math.min(MAX_TICK_MS, context.timing.leaseMs / 4);
    const every = (ms: number, run: () => Promise<void>): void =>
      void this.#stops.push(repeat(ms, run, () => {}));

    // These timers do not wait for the query, so that nothing delays renewing the replica's own lease.
    for (const timer of timers.filter(({ when }) => !when))
      every(timer.everyMs ?? tickMs, () => this.#logged(timer.name, () => timer.run(draining)));
    for (const queue of queues) {
      redis[queue.name]?.work(queue.concurrency, async (id) => {
        const claimed = await queue.claim(context, id, false);
        if (claimed) await this.#run(queue, id, claimed, this.#stopping.signal);
      });
    }
    const names = [...queues, ...this.#timers].map(({ name }) => name);
    every(tickMs, () => this.#look(...names));
    this.#stops.push(context.wakeups.on(WAKE_TOPIC, (name) => void this.#look(String(name))));
  }

  /** What does not finish in time is handed to another replica, or to this one's next start. */
  async stop(): Promise<void> {
    this.#draining.abort();
    const redis = this.#queues.flatMap(({ name }) => this.#redis[name] ?? []);
    const drained = (): Promise<unknown> => Promise.all(redis.map((queue) => queue.drained()));
    await Promise.all([
      ...this.#stops.map((stop) => stop()),
      ...redis.map((queue) => queue.stopWorking()),
      this.#poll(),
    ]);
    const ended = Promise.all([drained(), ...[...this.#runs.values()].map((run) => run.ended)]);
    await Promise.race([ended, pause(FINISH_GRACE_MS, this.#stopping.signal)]);
    this.#stopping.abort();
    const released = [...this.#runs.keys()].map(({ lease }) => lease.release());
    await Promise.allSettled([drained(), ...released, ...this.#timerRuns.values()]);
  }

  #look(...names: string[]): Promise<void> {
    for (const name of names) this.#wanted.add(name);
    return this.#poll();
  }

  #room(queue: Queue): number {
    if (this.#redis[queue.name]) return OFFERS_AT_ONCE;
    const running = [...this.#runs.values()].filter((run) => run.queue === queue);
    return Math.min(CLAIMS_AT_ONCE, queue.concurrency - running.length);
  }

  #mayRun(timer: Timer): boolean {
    return !this.#timerRuns.has(timer) && performance.now() >= (this.#timerDueAt.get(timer) ?? 0);
  }

  async #startWhatIsDue(): Promise<void> {
    const { signal: draining } = this.#draining;
    const queues = this.#queues.filter(({ name }) => this.#wanted.has(name));
    const timers = this.#timers.filter((it) => this.#wanted.has(it.name) && this.#mayRun(it));
    this.#wanted.clear();
    const parts = [
      ...queues.map((queue) => queue.due(this.#room(queue))),
      ...timers.map(({ name, when }) => {
        const condition = typeof when === 'function' ? when() : when;
        return sql`select ${sql.lit(name)}, null, 0 where ${condition}`;
      }),
    ];
    if (parts.length === 0 || draining.aborted) return;
    const query = sql<Due>`select * from (${sql.join(parts, sql` union all `)}) as due (name, id, epoch)`;
    const { rows } = await query.execute(this.#context.db).catch((error: unknown) => {
      // One broken condition, as on a schema that is too new, must not stop the other timers.
      if (!hasCode(error, 'store_unavailable')) for (const timer of timers) this.#startTimer(timer);
      throw error;
    });

    for (const timer of timers) {
      const isDue = rows.some(({ name, id }) => name === timer.name && id === null);
      if (isDue) this.#startTimer(timer);
      else timer.onSkipped?.();
    }
    for (const queue of queues) {
      const due = rows.flatMap(({ name, id, epoch }) =>
        name === queue.name && id !== null ? [{ id, epoch }] : [],
      );
      const redis = this.#redis[queue.name];
      if (redis && due.length > 0) {
        // Not awaited, so that a silent Redis does not hold up the work that needs none.
        const offers = due.map(({ id, epoch }) => redis.offer(id, epoch));
        void this.#logged(queue.name, () => Promise.all(offers));
      } else {
        for (const { id } of due) if (!draining.aborted) await this.#take(queue, id);
      }
    }
  }

  #startTimer(timer: Timer): void {
    if (this.#draining.signal.aborted) return;
    const run = this.#logged(timer.name, () => timer.run(this.#draining.signal)).then(() => {
      this.#timerRuns.delete(timer);
      this.#timerDueAt.set(timer, performance.now() + (timer.everyMs ?? 0));
    });
    this.#timerRuns.set(timer, run);
  }

  /**
   * Runs a row without BullMQ. Such runs are short steps, so they are aborted as soon as the replica begins to stop.
   */
  async #take(queue: Queue, id: string): Promise<void> {
    const claimed = await queue.claim(this.#context, id, true);
    if (!claimed) return;
    const ended = this.#run(queue, id, claimed, this.#draining.signal).then(() => {
      this.#runs.delete(claimed);
      void this.#look(queue.name);
    });
    this.#runs.set(claimed, { queue, ended });
  }

  async #run({ name }: Queue, id: string, claimed: Claimed, stopping: AbortSignal): Promise<void> {
    const { lease } = claimed;
    const ended = new AbortController();
    const signal = AbortSignal.any([stopping, lease.lost, ended.signal]);
    setMaxListeners(0, signal);
    try {
      await claimed.run({ signal, draining: this.#draining.signal });
    } catch (err) {
      if (!wasInterrupted(err, signal))
        this.#context.log.error({ err, queue: name, id }, 'a job stopped; it will be tried again');
      // Letting the lease expire delays the next try.
      if (!stopping.aborted) await lease.abandon();
    }
    ended.abort();
    // If Postgres is down, the lease expires by itself.
    await lease.release().catch(() => {});
  }

  /** An outage is logged when it begins and when it ends, not at every tick. */
  async #logged(work: string, run: () => Promise<unknown>): Promise<void> {
    const { log } = this.#context;
    try {
      await run();
      if (this.#failing.delete(work)) log.info({ work }, 'background work runs again');
    } catch (err) {
      if (!hasCode(err, 'store_unavailable')) log.error({ err, work }, 'background work failed');
      else if (!this.#failing.has(work)) log.warn({ work }, err.message);
      this.#failing.add(work);
    }
  }
}
