// Runs one firing for as long as this worker holds its lease.
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError, explain, hasCode, internalError, isRetryable } from '#api/error';
import type { ScheduleAction } from '#api/schedules';
import { transact, type Tx } from '#store/database';
import type { FiringProgress } from '#store/schema-schedules';
import { json, NOW } from '#store/values';
import { defineQueue, type Queue, type Run } from '#work/queue';
import type { Attempt, ScheduleServices } from './attempt.ts';
import { tooLate } from './due.ts';
import { runPrompt, tidyPrompt } from './prompt.ts';
import { runPush } from './push.ts';
import { finishFiring, type Outcome, type Schedule, shortened } from './records.ts';
import { ownerEnded, presentOwner, requireRights, rolloutOf } from './rights.ts';
import { runRollout } from './rollout.ts';

/** Most of an attempt's time is spent waiting for a turn. */
const FIRINGS_AT_ONCE = 256;

type FiringRun = Run<'schedule_firings'>;

class TooLate extends Error {}

export function firingQueue(services: ScheduleServices): Queue {
  return defineQueue({
    name: 'firings',
    concurrency: FIRINGS_AT_ONCE,
    table: {
      name: 'schedule_firings',
      key: ['id'],
      dueAt: 'lease_expires_at',
      epoch: 'claims',
      writtenAt: 'leased_at',
      isOpen: sql`state = 'running'`,
    },
    async run(run) {
      const schedule = await services.db
        .selectFrom('schedules')
        .selectAll()
        .where('id', '=', run.row.schedule_id)
        .executeTakeFirst();
      if (schedule) await new FiringAttempt(services, schedule, run).run();
    },
  });
}

function perform(attempt: Attempt, action: ScheduleAction): Promise<Outcome | undefined> {
  if (action.prompt) return runPrompt(attempt, action.prompt);
  const spec = rolloutOf(action);
  return spec ? runRollout(attempt, spec) : runPush(attempt, action.push ?? {});
}

/** A firing also waits for a cordon to be lifted, and looks into an unknown outcome. */
function isWorthWaiting(error: DroverError): boolean {
  // With an AppWire code, a host refused the call. Without one, Drover could not reach the host.
  if (error.code === 'action_unavailable') return error.data?.appwireCode === undefined;
  return isRetryable(error) || hasCode(error, 'host_cordoned', 'outcome_unknown');
}

class FiringAttempt implements Attempt {
  readonly id: string;
  readonly title: string | undefined;
  readonly scheduleCreatedAt: Date;
  readonly ageMs: number;
  readonly signal: AbortSignal;
  progress: FiringProgress;
  readonly #schedule: Schedule;
  readonly #firing: FiringRun['row'];
  readonly #lease: FiringRun['lease'];

  constructor(
    readonly services: ScheduleServices,
    schedule: Schedule,
    { row: firing, lease, signal }: FiringRun,
  ) {
    this.#schedule = schedule;
    this.#firing = firing;
    this.#lease = lease;
    this.id = firing.id;
    this.title = schedule.name ?? undefined;
    this.scheduleCreatedAt = schedule.created_at;
    this.ageMs = firing.now.getTime() - firing.created_at.getTime();
    this.progress = firing.progress;
    this.signal = signal;
  }

  async save(change: FiringProgress, tx?: Tx): Promise<void> {
    const progress = { ...this.progress, ...change };
    await this.#lease.write(
      { progress: json(progress), message: change.sent ? null : undefined },
      tx,
    );
    this.progress = progress;
  }

  async begin(): Promise<Actor> {
    const { now, due_at } = this.#firing;
    if (now.getTime() - due_at.getTime() > this.#schedule.grace_sec * 1000) throw new TooLate();
    const owner = await presentOwner(this.services.db, this.#schedule);
    if (!owner) throw DroverError.from({ ...ownerEnded().toJSON(), code: 'unauthenticated' });
    requireRights(owner, this.#schedule.action);
    return { ...owner, requestId: this.id };
  }

  async run(): Promise<void> {
    const { db, timing } = this.services;
    const { action } = this.#schedule;
    const result = await perform(this, action).catch((error: unknown) => this.#judge(error));
    if (result === undefined) return this.#lease.release(0, { stalled_since: null, message: null });
    if (result instanceof Error) {
      return this.#lease.release(timing.leaseMs / 2, {
        stalled_since: sql`coalesce(stalled_since, ${NOW})`,
        message: shortened(result.message),
      });
    }
    if (action.prompt) await tidyPrompt(this, action.prompt);
    await transact(db, (tx) => finishFiring(tx, this.#schedule, this.#firing, result));
  }

  /** The firing's outcome, or the error if a later attempt should try again. */
  #judge(cause: unknown): Outcome | Error | undefined {
    if (this.signal.aborted) return undefined;
    const { log, timing } = this.services;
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
    // Before the work has begun, retries go on until the schedule's grace period ends.
    if (isWorthWaiting(error) && (!doubt || stalledMs < timing.unreachableMs)) return error;
    const message = [explain(error), doubt].filter(Boolean).join(' ');
    return { state: doubt ? 'unknown' : 'failed', errorCode: error.code, message };
  }
}
