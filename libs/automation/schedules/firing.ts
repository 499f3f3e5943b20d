// Runs one firing for as long as this worker holds its lease.
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError, explain, hasCode, internalError } from '#api/error';
import type { ScheduleAction } from '#api/schedules';
import { repeat } from '#fleet/repeat';
import { type Db, transact, type Tx } from '#store/database';
import type { FiringProgress } from '#store/schema-schedules';
import { fromNow, json, NOW } from '#store/values';
import type { Attempt, ScheduleServices } from './attempt.ts';
import { tooLate } from './due.ts';
import { runPrompt, tidyPrompt } from './prompt.ts';
import { runPush } from './push.ts';
import { type Firing, finishFiring, type Outcome, type Schedule, shortened } from './records.ts';
import { ownerEnded, presentOwner, requireRights, rolloutOf } from './rights.ts';
import { runRollout } from './rollout.ts';

export type Claimed = Firing & { now: Date };

class TooLate extends Error {}

function perform(attempt: Attempt, action: ScheduleAction): Promise<Outcome | undefined> {
  if (action.prompt) return runPrompt(attempt, action.prompt);
  const spec = rolloutOf(action);
  return spec ? runRollout(attempt, spec) : runPush(attempt, action.push ?? {});
}

function mayPass(error: DroverError): boolean {
  // From a host it is a refusal. From Drover it means that the host is away.
  if (error.code === 'action_unavailable') return error.data?.appwireCode === undefined;
  return hasCode(
    error,
    'host_cordoned',
    'hub_unavailable',
    'outcome_unknown',
    'store_unavailable',
    'too_many_requests',
    'timed_out',
  );
}

export class FiringAttempt implements Attempt {
  readonly id: string;
  readonly title: string | undefined;
  readonly scheduleCreatedAt: Date;
  readonly ageMs: number;
  readonly signal: AbortSignal;
  progress: FiringProgress;
  readonly #schedule: Schedule;
  readonly #firing: Claimed;
  readonly #ended = new AbortController();
  readonly #stopping: AbortSignal;

  constructor(
    readonly services: ScheduleServices,
    schedule: Schedule,
    firing: Claimed,
    stopping: AbortSignal,
  ) {
    this.#schedule = schedule;
    this.#firing = firing;
    this.#stopping = stopping;
    this.id = firing.id;
    this.title = schedule.name ?? undefined;
    this.scheduleCreatedAt = schedule.created_at;
    this.ageMs = firing.now.getTime() - firing.created_at.getTime();
    this.progress = firing.progress;
    this.signal = this.#ended.signal;
  }

  async save(change: FiringProgress, tx?: Tx): Promise<void> {
    const progress = { ...this.progress, ...change };
    const saved = await this.#mine(tx)
      .set({ progress: json(progress), message: change.sent ? null : undefined })
      .returning('id')
      .execute();
    if (saved.length === 0) {
      this.#ended.abort();
      this.signal.throwIfAborted();
    }
    this.progress = progress;
  }

  async begin(): Promise<Actor> {
    const { now, due_at } = this.#firing;
    if (now.getTime() - due_at.getTime() > this.#schedule.grace_sec * 1000) throw new TooLate();
    const owner = await presentOwner(this.services.fleet.db, this.#schedule);
    if (!owner) throw DroverError.from({ ...ownerEnded().toJSON(), code: 'unauthenticated' });
    requireRights(owner, this.#schedule.action);
    return { ...owner, requestId: this.id };
  }

  async run(): Promise<void> {
    const { leaseMs } = this.services.fleet.timing;
    const end = (): void => this.#ended.abort();
    const renew = async (): Promise<void> => {
      const lease = { leased_at: NOW, lease_expires_at: fromNow(leaseMs) };
      if ((await this.#mine().set(lease).returning('id').execute()).length === 0) end();
    };
    const stopRenewing = repeat(leaseMs / 4, renew, () => {});
    this.#stopping.addEventListener('abort', end);
    if (this.#stopping.aborted) end();
    try {
      const result = await perform(this, this.#schedule.action).catch((error: unknown) =>
        this.#judge(error),
      );
      const { prompt } = this.#schedule.action;
      const isOver = result !== undefined && !(result instanceof Error);
      if (isOver && prompt) await tidyPrompt(this, prompt);
      await stopRenewing();
      await (isOver ? this.#finish(result) : this.#release(result));
    } finally {
      this.#stopping.removeEventListener('abort', end);
      end();
      await stopRenewing();
    }
  }

  /** The firing's outcome, or the error if a later attempt should try again. */
  #judge(cause: unknown): Outcome | Error | undefined {
    if (this.signal.aborted) return undefined;
    const { log, timing } = this.services.fleet;
    const { now, stalled_since, message: earlier } = this.#firing;
    const doubt = this.progress.sent && 'It may have run.';
    if (cause instanceof TooLate) {
      const message = [tooLate(this.#schedule).message, earlier, doubt].filter(Boolean).join(' ');
      return { state: doubt ? 'unknown' : 'missed', message };
    }
    if (!(cause instanceof DroverError))
      log.error({ err: cause, firing: this.id }, 'a firing failed');
    const error = cause instanceof DroverError ? cause : internalError();
    const stalledMs = now.getTime() - (stalled_since ?? now).getTime();
    // Until the work has begun, it is the grace that ends the waiting.
    if (mayPass(error) && (!doubt || stalledMs < timing.unreachableMs)) return error;
    const message = [explain(error), doubt].filter(Boolean).join(' ');
    return { state: doubt ? 'unknown' : 'failed', errorCode: error.code, message };
  }

  #finish(outcome: Outcome): Promise<void> {
    const { db } = this.services.fleet;
    return transact(db, (tx) => finishFiring(tx, this.#schedule, this.#firing, outcome));
  }

  async #release(stall: Error | undefined): Promise<void> {
    const { leaseMs } = this.services.fleet.timing;
    await this.#mine()
      .set({
        leased_at: NOW,
        lease_expires_at: fromNow(stall ? leaseMs / 2 : 0),
        stalled_since: stall ? sql`coalesce(stalled_since, ${NOW})` : null,
        message: stall ? shortened(stall.message) : null,
      })
      .execute();
  }

  #mine(db: Db | Tx = this.services.fleet.db) {
    const { id, claims } = this.#firing;
    return db
      .updateTable('schedule_firings')
      .where((row) => row.and({ id, claims, state: 'running' }));
  }
}
