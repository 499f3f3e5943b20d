import { setMaxListeners } from 'node:events';
import { sql } from 'kysely';
import { hasCode } from '#api/error';
import { pause } from '#fleet/repeat';
import { fromNow, NOW } from '#store/values';
import type { ScheduleServices } from './attempt.ts';
import { fireDue } from './due.ts';
import { type Claimed, FiringAttempt } from './firing.ts';

/** Most of an attempt's time is spent waiting for a turn. */
const MAX_ATTEMPTS = 256;
const CLAIMS_PER_TICK = 32;
const FINISH_GRACE_MS = 5_000;

/** A lease from the future was taken before the clock stepped back, and might last for hours. */
const IS_FREE = sql<boolean>`(lease_expires_at <= ${NOW} or leased_at > ${NOW})`;

/** Every worker runs one. They share nothing but Postgres. */
export class Scheduler {
  readonly #services: ScheduleServices;
  readonly #attempts = new Set<Promise<void>>();
  readonly #stopping = new AbortController();

  constructor(services: ScheduleServices) {
    this.#services = services;
    setMaxListeners(0, this.#stopping.signal);
  }

  async tick(): Promise<void> {
    await fireDue(this.#services.fleet.db);
    if (this.#stopping.signal.aborted) return;
    for (const firing of await this.#claim()) {
      const attempt = this.#run(firing).finally(() => this.#attempts.delete(attempt));
      this.#attempts.add(attempt);
    }
  }

  /** What does not let go in time passes to another worker when its lease lapses. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    const waited = new AbortController();
    await Promise.race([Promise.all(this.#attempts), pause(FINISH_GRACE_MS, waited.signal)]);
    waited.abort();
  }

  #claim(): Promise<Claimed[]> {
    const { db, timing } = this.#services.fleet;
    return db
      .with(
        (name) => name('free').materialized(),
        (query) =>
          query
            .selectFrom('schedule_firings')
            .select('id')
            .where('state', '=', 'running')
            .where(IS_FREE)
            .orderBy('lease_expires_at')
            .limit(Math.min(CLAIMS_PER_TICK, MAX_ATTEMPTS - this.#attempts.size))
            .forNoKeyUpdate()
            .skipLocked(),
      )
      .updateTable('schedule_firings')
      .set({ claims: sql`claims + 1`, leased_at: NOW, lease_expires_at: fromNow(timing.leaseMs) })
      .where('id', 'in', (row) => row.selectFrom('free').select('id'))
      .returningAll()
      .returning(NOW.as('now'))
      .execute();
  }

  async #run(firing: Claimed): Promise<void> {
    const { db, log } = this.#services.fleet;
    const { signal } = this.#stopping;
    try {
      const schedule = await db
        .selectFrom('schedules')
        .selectAll()
        .where('id', '=', firing.schedule_id)
        .executeTakeFirst();
      if (schedule) await new FiringAttempt(this.#services, schedule, firing, signal).run();
    } catch (err) {
      if (!signal.aborted && !hasCode(err, 'store_unavailable'))
        log.error({ err, firing: firing.id }, 'a firing could not be recorded');
    }
  }
}
