import { sql } from 'kysely';
import { coalesce } from '#async/repeat';
import type { WatchContext } from '#hosts/context';
import type { HostFacts } from '#store/schema';
import { json, NOW } from '#store/values';

/** A report that a watcher has made before. */
export interface Heartbeat {
  name: string;
  generation: number;
  served: number;
  facts: HostFacts;
}

/** Records that hosts still answer, many in one query. */
export class Heartbeats {
  readonly #context: WatchContext;
  #waiting: Heartbeat[] = [];
  readonly #recorded = new WeakSet<Heartbeat>();
  readonly #flush = coalesce(() => this.#write());

  constructor(context: WatchContext) {
    this.#context = context;
  }

  /** False if the host's row says something else, or could not be written: that needs a full report. */
  async record(beat: Heartbeat): Promise<boolean> {
    this.#waiting.push(beat);
    await this.#flush().catch(() => {});
    return this.#recorded.has(beat);
  }

  async #write(): Promise<void> {
    const { db, replicaId } = this.#context;
    const beats = this.#waiting;
    this.#waiting = [];
    // Waiting for one locked row while holding others could deadlock.
    const { rows } = await sql<{ name: string }>`
      update hosts set last_seen_at = ${NOW} where name = any(array(
        select name from hosts join jsonb_to_recordset(${json(beats)}::jsonb)
          as beat (name text, generation bigint, served integer, facts jsonb) using (name, generation)
        where name = any(${beats.map(({ name }) => name)}) and watcher_id = ${replicaId}
          and removed_at is null and online and last_attach_error is null
          and attach_served >= served and hosts.facts || beat.facts = hosts.facts
        for no key update of hosts skip locked))
      returning name`.execute(db);
    const names = new Set(rows.map(({ name }) => name));
    for (const beat of beats) if (names.has(beat.name)) this.#recorded.add(beat);
  }
}
