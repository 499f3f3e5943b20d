// The general way to do something later, once, on whichever replica is alive.
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError, internalError, outcomeUnknown } from '#api/error';
import type { Db, Tx } from '#store/database';
import { redisUnavailable } from '#store/redis';
import { fromNow, json, NOW } from '#store/values';
import { defineQueue, type Queue, type Run, wasInterrupted } from './queue.ts';
import type { JobQueue } from './redis-queue.ts';
import { wake, type WorkContext } from './worker.ts';

/** Most of a job's time is spent waiting for a host. */
const CONCURRENCY = 64;
const MAX_INTERRUPTIONS = 5;
const KEEP_MS = 10 * 60_000;

/** Names a kind of job and carries its types. Neither input nor result may hold a secret. */
export interface JobKind<Input, Result> {
  readonly name: string;
  /** Limits each attempt, and the wait of a caller of `run`. */
  readonly timeoutMs: number;
  /** The wait before a failed job is tried again. Undefined gives up. */
  readonly backoff?: (earlierFailures: number, error: DroverError) => number | undefined;
  readonly types?: (input: Input) => Result;
}

export interface Job<Input> {
  readonly actor: Actor;
  readonly host: string;
  readonly input: Input;
  /** True when an earlier worker took this job and did not finish. */
  readonly resumed: boolean;
  /** Aborts at the timeout, at shutdown, or when another worker has taken over. */
  readonly signal: AbortSignal;
}

export interface NewJob<Input> extends Pick<Job<Input>, 'actor' | 'host' | 'input'> {
  /**
   * Jobs of one kind and key run one at a time. Those that wait merge into one, with the newest input and the earliest
   * time. So every request is followed by a run that begins after it.
   */
  readonly key?: string;
  readonly delayMs?: number;
}

export interface Handler extends Omit<JobKind<never, unknown>, 'types'> {
  run(job: Job<never>): Promise<unknown>;
}

type Outcome = { result?: unknown; error?: DroverError };

export function handle<Input, Result>(
  kind: JobKind<Input, Result>,
  run: (job: Job<Input>) => Promise<Result>,
): Handler {
  return { ...kind, run };
}

function timedOut(kind: string, host: string): DroverError {
  return new DroverError(
    'timed_out',
    `The ${kind} job for ${host} did not finish in time, and its outcome is unknown.`,
    `Check that a replica with the role "all" or "worker" is running, and see \`drover host status ${host}\`.`,
  );
}

function givenUp(kind: string, host: string): DroverError {
  return outcomeUnknown(
    `The ${kind} job for ${host} was cut short ${MAX_INTERRUPTIONS} times, as its worker stopped or lost Postgres.`,
    `See the replicas' logs and \`drover host status ${host}\`, then try again.`,
  );
}

export class Jobs {
  readonly #context: WorkContext;
  readonly #redis: JobQueue;

  constructor(context: WorkContext, redis: JobQueue) {
    this.#context = context;
    this.#redis = redis;
  }

  /**
   * Queues a job that nobody waits for, and that waits for a worker however long that takes. In a
   * transaction it commits with the rest, and starts at the next tick or at `wake`.
   */
  async enqueue<Input>(kind: JobKind<Input, unknown>, job: NewJob<Input>, tx?: Tx): Promise<void> {
    const { actor, host, input, key, delayMs = 0 } = job;
    const newest = { host, input: json(input), actor: json(actor) };
    const isRunning = sql`jobs.outcome is null and jobs.attempts > jobs.ended_attempts`;
    await (tx ?? this.#context.db)
      .insertInto('jobs')
      .values({
        ...newest,
        id: key === undefined ? undefined : sql`md5(${`${kind.name} ${key}`})::uuid`,
        kind: kind.name,
        lease_expires_at: fromNow(delayMs),
        deadline: sql`'infinity'`,
      })
      .onConflict((conflict) =>
        conflict.column('id').doUpdateSet({
          ...newest,
          outcome: null,
          ended_attempts: sql`case when ${isRunning} then jobs.ended_attempts else jobs.attempts end`,
          again_at: sql`case when ${isRunning} then least(jobs.again_at, excluded.lease_expires_at) end`,
          lease_expires_at: sql`case when ${isRunning} then jobs.lease_expires_at
            when jobs.outcome is null then least(jobs.lease_expires_at, excluded.lease_expires_at)
            else excluded.lease_expires_at end`,
        }),
      )
      .execute();
    if (!tx) this.wake();
  }

  wake(): void {
    wake(this.#context.wakeups, 'jobs');
  }

  /** Queues a job and waits for its result. Without Redis it is refused, and never runs. */
  async run<Input, Result>(
    kind: JobKind<Input, Result>,
    actor: Actor,
    host: string,
    input: Input,
  ): Promise<Result> {
    const { db, wakeups } = this.#context;
    const { id } = await db
      .insertInto('jobs')
      .values({
        kind: kind.name,
        host,
        input: json(input),
        actor: json(actor),
        deadline: fromNow(kind.timeoutMs),
      })
      .returning('id')
      .executeTakeFirstOrThrow();
    await this.#redis.offer(id, 0).catch(() => this.#withdraw(id));
    const outcome = await wakeups.until(`job ${id}`, kind.timeoutMs, async () => {
      const job = await db
        .selectFrom('jobs')
        .select((row) => ['outcome', row('lease_expires_at', '<', fromNow(-2_000)).as('untaken')])
        .where('id', '=', id)
        .executeTakeFirstOrThrow();
      if (job.outcome) return job.outcome;
      if (job.untaken && (await this.#redis.health()) === 'unreachable') {
        await this.#withdraw(id);
        throw redisUnavailable();
      }
      return undefined;
    });
    if (!outcome) throw timedOut(kind.name, host);
    if (outcome.error) throw DroverError.from(outcome.error);
    return outcome.result as Result;
  }

  /** Deletes a job that has not started, so that a caller who is told "unavailable" never finds that it ran. */
  async #withdraw(id: string): Promise<void> {
    const { numDeletedRows } = await this.#context.db
      .deleteFrom('jobs')
      .where('id', '=', id)
      .where('attempts', '=', 0)
      .executeTakeFirstOrThrow();
    if (numDeletedRows > 0n) throw redisUnavailable();
  }
}

/** Undefined if the attempt was interrupted. */
async function attempt(
  { log }: WorkContext,
  handler: Handler,
  run: Run<'jobs'>,
): Promise<Outcome | undefined> {
  const { kind, host, actor, input, attempts, ended_attempts } = run.row;
  const interruptions = attempts - 1 - ended_attempts;
  if (interruptions >= MAX_INTERRUPTIONS) return { error: givenUp(kind, host) };
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), handler.timeoutMs);
  const signal = AbortSignal.any([run.signal, timeout.signal]);
  try {
    const job = { actor, host, input: input as never, resumed: interruptions > 0, signal };
    return { result: await handler.run(job) };
  } catch (error) {
    if (timeout.signal.aborted) return { error: timedOut(kind, host) };
    if (wasInterrupted(error, signal)) return undefined;
    if (error instanceof DroverError) return { error };
    log.error({ err: error, kind, host }, 'a job failed');
    return { error: internalError() };
  } finally {
    clearTimeout(timer);
  }
}

export function jobQueue(context: WorkContext, handlers: Handler[]): Queue {
  const byKind = new Map(handlers.map((handler) => [handler.name, handler]));
  return defineQueue({
    name: 'jobs',
    concurrency: CONCURRENCY,
    table: {
      name: 'jobs',
      key: ['id'],
      dueAt: 'lease_expires_at',
      epoch: 'attempts',
      isOpen: sql`outcome is null and deadline > ${NOW}`,
    },
    // A kind from a newer release is left for a replica of that release.
    isReady: sql`kind = any(${[...byKind.keys()]})`,
    async run(run) {
      const { id, kind, attempts, failures } = run.row;
      const handler = byKind.get(kind)!;
      const outcome = await attempt(context, handler, run);
      if (!outcome) return;
      const retryMs = outcome.error && handler.backoff?.(failures, outcome.error);
      const isOver = retryMs === undefined;
      await run.lease.release(0, {
        outcome: isOver ? sql`case when again_at is null then ${json(outcome)}::jsonb end` : null,
        lease_expires_at: isOver
          ? sql`coalesce(again_at, ${NOW})`
          : sql`least(again_at, ${fromNow(retryMs)})`,
        failures: isOver ? 0 : failures + 1,
        ended_attempts: attempts,
        again_at: null,
      });
      context.wakeups.publish(`job ${id}`);
    },
  });
}

export async function pruneJobs(db: Db): Promise<void> {
  const longAgo = fromNow(-KEEP_MS);
  await sql`delete from jobs where deadline < ${longAgo}
    or outcome is not null and lease_expires_at < ${longAgo}`.execute(db);
}
