import type { Actor } from '#api/actor';
import { DroverError, hasCode, internalError, outcomeUnknown } from '#api/error';
import { Superseded } from '#host/fence';
import type { JobQueue } from '#queue/job-queue';
import { redisUnavailable } from '#queue/redis';
import { fromNow, json, NOW } from '#store/values';
import { type Fleet, Topic } from './context.ts';
import { repeat } from './repeat.ts';

const MAX_ATTEMPTS = 5;
const RECONCILE_BATCH = 500;
const KEEP_AFTER_DEADLINE_MS = 10 * 60_000;

/** Names a kind of job and carries its types. Neither input nor result may hold a secret. */
export interface JobKind<Input, Result> {
  readonly name: string;
  readonly timeoutMs: number;
  readonly types?: (input: Input) => Result;
}

export interface Job<Input> {
  readonly actor: Actor;
  readonly host: string;
  readonly input: Input;
  /** True when an earlier worker took this job and did not finish. */
  readonly resumed: boolean;
  /** Aborts at the deadline, at shutdown, or when another worker has taken over. */
  readonly signal: AbortSignal;
}

type Handler = (job: Job<never>) => Promise<unknown>;

function timedOut(kind: string, host: string): DroverError {
  return new DroverError(
    'timed_out',
    `The ${kind} job for ${host} did not finish in time, and its outcome is unknown.`,
    `Check that a replica with the role "all" or "worker" is running, and see \`drover host status ${host}\`.`,
  );
}

function givenUp(kind: string, host: string): DroverError {
  return outcomeUnknown(
    `The ${kind} job for ${host} was cut short ${MAX_ATTEMPTS} times, as its worker stopped or lost Postgres.`,
    `See the replicas' logs and \`drover host status ${host}\`, then try again.`,
  );
}

/** Work on hosts whose caller waits for the result. Each job is a leased Postgres row. */
export class Jobs {
  readonly #fleet: Pick<Fleet, 'db' | 'wakeups' | 'timing' | 'log'>;
  readonly #queue: JobQueue;
  readonly #handlers = new Map<string, Handler>();

  constructor(fleet: Pick<Fleet, 'db' | 'wakeups' | 'timing' | 'log'>, queue: JobQueue) {
    this.#fleet = fleet;
    this.#queue = queue;
  }

  handle<Input, Result>(
    kind: JobKind<Input, Result>,
    handler: (job: Job<Input>) => Promise<Result>,
  ): void {
    this.#handlers.set(kind.name, handler);
  }

  /** Queues a job that nobody waits for, and returns its id. */
  async submit<Input>(
    kind: JobKind<Input, unknown>,
    actor: Actor,
    host: string,
    input: Input,
  ): Promise<string> {
    const { id } = await this.#fleet.db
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
    await this.#queue.offer(id, 0).catch(() => this.#withdraw(id));
    return id;
  }

  async run<Input, Result>(
    kind: JobKind<Input, Result>,
    actor: Actor,
    host: string,
    input: Input,
  ): Promise<Result> {
    const id = await this.submit(kind, actor, host, input);
    const outcome = await this.#fleet.wakeups.until(Topic.job(id), kind.timeoutMs, async () => {
      const job = await this.#fleet.db
        .selectFrom('jobs')
        .select((row) => ['outcome', row('lease_expires_at', '<', fromNow(-2_000)).as('untaken')])
        .where('id', '=', id)
        .executeTakeFirstOrThrow();
      if (job.outcome) return job.outcome;
      if (job.untaken && (await this.#queue.health()) === 'unreachable') {
        await this.#withdraw(id);
        throw redisUnavailable();
      }
      return undefined;
    });
    if (!outcome) throw timedOut(kind.name, host);
    if (outcome.error) throw DroverError.from(outcome.error);
    return outcome.result as Result;
  }

  /** Claims the job if nobody holds it, and runs it. */
  async process(id: string, stopping: AbortSignal): Promise<void> {
    const { db, wakeups, timing } = this.#fleet;
    const job = await db
      .updateTable('jobs')
      .set((row) => ({
        attempts: row('attempts', '+', 1),
        lease_expires_at: fromNow(timing.leaseMs),
      }))
      .where('id', '=', id)
      // A kind from a newer release is left for a replica of that release.
      .where('kind', 'in', [...this.#handlers.keys()])
      .where('outcome', 'is', null)
      .where('lease_expires_at', '<=', NOW)
      .where('deadline', '>', NOW)
      .returning(['kind', 'host', 'input', 'actor', 'attempts'])
      .executeTakeFirst();
    if (!job) return;

    const mine = db.updateTable('jobs').where('id', '=', id).where('attempts', '=', job.attempts);
    const ended = new AbortController();
    const renew = async (): Promise<void> => {
      const { numUpdatedRows } = await mine
        .set('lease_expires_at', fromNow(timing.leaseMs))
        .where('deadline', '>', NOW)
        .executeTakeFirstOrThrow();
      if (numUpdatedRows === 0n) ended.abort();
    };
    const stopRenewing = repeat(timing.leaseMs / 4, renew, () => {});
    const signal = AbortSignal.any([stopping, ended.signal]);
    const outcome = await this.#attempt(job, signal).finally(stopRenewing);
    await mine.set(outcome ? { outcome: json(outcome) } : { lease_expires_at: NOW }).execute();
    wakeups.publish(Topic.job(id));
  }

  /** Offers every job that no worker holds, which rebuilds a flushed queue. */
  async reconcile(): Promise<void> {
    const waiting = await this.#fleet.db
      .selectFrom('jobs')
      .select(['id', 'attempts'])
      .where('outcome', 'is', null)
      .where('lease_expires_at', '<=', NOW)
      .where('deadline', '>', NOW)
      .orderBy('lease_expires_at')
      .limit(RECONCILE_BATCH)
      .execute();
    await Promise.all(waiting.map(({ id, attempts }) => this.#queue.offer(id, attempts)));
  }

  async prune(): Promise<void> {
    await this.#fleet.db
      .deleteFrom('jobs')
      .where('deadline', '<', fromNow(-KEEP_AFTER_DEADLINE_MS))
      .execute();
  }

  /** Undefined leaves the job for another attempt. */
  async #attempt(
    row: { kind: string; host: string; input: unknown; actor: Actor; attempts: number },
    signal: AbortSignal,
  ): Promise<{ result?: unknown; error?: DroverError } | undefined> {
    const { kind, attempts, ...job } = row;
    try {
      const handler = this.#handlers.get(kind);
      if (!handler) throw new Error(`no worker takes ${kind} jobs`);
      if (attempts > MAX_ATTEMPTS) throw givenUp(kind, job.host);
      return { result: await handler({ ...job, resumed: attempts > 1, signal } as Job<never>) };
    } catch (error) {
      const retry = signal.aborted || error instanceof Superseded;
      if (retry || hasCode(error, 'store_unavailable')) return undefined;
      if (error instanceof DroverError) return { error };
      this.#fleet.log.error({ err: error, kind, host: job.host }, 'a job failed');
      return { error: internalError() };
    }
  }

  /** A caller that is told "unavailable" must not find later that its job ran after all. */
  async #withdraw(id: string): Promise<void> {
    const { numDeletedRows } = await this.#fleet.db
      .deleteFrom('jobs')
      .where('id', '=', id)
      .where('attempts', '=', 0)
      .executeTakeFirstOrThrow();
    if (numDeletedRows > 0n) throw redisUnavailable();
  }
}
