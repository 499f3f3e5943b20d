import { sql } from 'kysely';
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
  readonly #waiting = new Map<string, Heartbeat & { at: number; onDiffers: () => void }>();

  constructor(context: WatchContext) {
    this.#context = context;
  }

  /** Calls `onDiffers` if the host's row turns out to say something else, which needs a full report. */
  record(beat: Heartbeat, onDiffers: () => void): void {
    this.#waiting.set(beat.name, { ...beat, at: performance.now(), onDiffers });
  }

  async write(): Promise<void> {
    const { db, replicaId } = this.#context;
    const now = performance.now();
    const beats = [...this.#waiting.values()].map((beat) => ({ ...beat, age_ms: now - beat.at }));
    if (beats.length === 0) return;
    this.#waiting.clear();
    // Waiting for one locked row while holding others could deadlock.
    const { rows } = await sql<{ name: string }>`
      with same as materialized (
        select name, age_ms from hosts join jsonb_to_recordset(${json(beats)}::jsonb)
          as beat (name text, generation bigint, served integer, facts jsonb, age_ms float8)
          using (name, generation)
        where name = any(${beats.map(({ name }) => name)}) and watcher_id = ${replicaId}
          and removed_at is null and online and last_attach_error is null
          and attach_served >= served and hosts.facts || beat.facts = hosts.facts
        for no key update of hosts skip locked)
      update hosts set last_seen_at = greatest(last_seen_at, ${NOW} - age_ms * interval '1 millisecond')
      from same where same.name = hosts.name returning hosts.name`.execute(db);
    const names = new Set(rows.map(({ name }) => name));
    for (const beat of beats) if (!names.has(beat.name)) beat.onDiffers();
  }
}
