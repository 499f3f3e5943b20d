import { sql } from 'kysely';
import { SYSTEM } from '#api/actor';
import { explain, hasCode, internalError } from '#api/error';
import { isActive } from '#api/rollouts';
import { coalesce, repeat } from '#fleet/repeat';
import { fromNow, NOW } from '#store/values';
import { Superseded } from '#work/lease';
import { requireRollout, type RolloutHost, ROLLOUTS_TOPIC } from './records.ts';
import { saveOutcome } from './save.ts';
import { bearWith, type Outcome, type RolloutServices, type Step } from './step.ts';
import { STEPS } from './steps.ts';

const STEPS_AT_ONCE = 64;

type Taken = RolloutHost & { age_ms: number };

/** Takes the steps that are due, in any rollout. Each is a leased row, so Redis holds none. */
export class RolloutWorker {
  readonly #services: RolloutServices;
  readonly #taken = new Set<Taken>();
  readonly #stopping = new AbortController();
  readonly #stopListening: () => void;
  readonly takeDue = coalesce(() => this.#takeDue());

  constructor(services: RolloutServices) {
    this.#services = services;
    this.#stopListening = services.fleet.wakeups.on(ROLLOUTS_TOPIC, () => this.#nudge());
  }

  /** Hands over at once: a step may be dropped at any point. */
  async stop(): Promise<void> {
    this.#stopListening();
    const unfinished = [...this.#taken];
    this.#stopping.abort();
    await Promise.allSettled(unfinished.map((row) => this.#lease(row, 0)));
  }

  /** If this fails, the next tick says why. */
  #nudge(): void {
    void this.takeDue().catch(() => {});
  }

  async #takeDue(): Promise<void> {
    const { db, timing } = this.#services.fleet;
    const room = STEPS_AT_ONCE - this.#taken.size;
    if (room === 0 || this.#stopping.signal.aborted) return;
    const { rows } = await sql<Taken>`
      with due as materialized (
        select rollout_id, position from rollout_hosts where due_at <= ${NOW}
        order by due_at limit ${room} for update skip locked)
      update rollout_hosts set turns = turns + 1, due_at = ${fromNow(timing.leaseMs)}
      where (rollout_id, position) in (select * from due)
      returning *, (extract(epoch from ${NOW} - since) * 1000)::bigint as age_ms`.execute(db);
    for (const row of rows) void this.#hold(row);
  }

  /** False if the row is no longer this worker's. */
  async #lease({ rollout_id, position, turns }: Taken, ms: number): Promise<boolean> {
    const { numUpdatedRows } = await this.#services.fleet.db
      .updateTable('rollout_hosts')
      .set({ due_at: fromNow(ms) })
      .where((row) => row.and({ rollout_id, position, turns }))
      .executeTakeFirstOrThrow();
    return numUpdatedRows > 0n;
  }

  async #hold(row: Taken): Promise<void> {
    const { db, log, timing } = this.#services.fleet;
    const ended = new AbortController();
    const signal = AbortSignal.any([this.#stopping.signal, ended.signal]);
    const renew = async (): Promise<void> => {
      if (!signal.aborted && !(await this.#lease(row, timing.leaseMs))) ended.abort();
    };
    const stopRenewing = repeat(timing.leaseMs / 4, renew, () => {});
    this.#taken.add(row);
    try {
      const rollout = await requireRollout(db, SYSTEM, row.rollout_id);
      const step = { services: this.#services, rollout, row, ageMs: row.age_ms, signal };
      const outcome = await this.#attempt(step);
      if (outcome) await saveOutcome(step, outcome);
    } catch (error) {
      // The lease lapses, and the step is taken again.
      if (!isLostTurn(error, signal)) log.error({ err: error }, "a rollout's step was not saved");
    } finally {
      ended.abort();
      await stopRenewing();
      this.#taken.delete(row);
      this.#nudge();
    }
  }

  /** A fault of Drover's own must not keep a host for ever. */
  async #attempt(step: Step): Promise<Outcome | undefined> {
    const { state, host } = step.row;
    try {
      if (!isActive(state)) throw new Error(`a host that is ${state} has no step`);
      return await STEPS[state](step);
    } catch (error) {
      if (isLostTurn(error, step.signal)) throw error;
      this.#services.fleet.log.error({ err: error, host }, "a rollout's step failed");
      return bearWith(step, explain(internalError()), (message) => ({ state: 'failed', message }));
    }
  }
}

function isLostTurn(error: unknown, signal: AbortSignal): boolean {
  return signal.aborted || error instanceof Superseded || hasCode(error, 'store_unavailable');
}
