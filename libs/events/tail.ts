import { setTimeout as sleep } from 'node:timers/promises';
import { type Actor, limitKeyOf } from '#api/actor';
import { hasCode } from '#api/error';
import type { EventView } from '#api/events';
import type { Db } from '#store/database';
import { checkCursor, type Cursor, cursorAhead, formatCursor, newestCursor } from './cursor.ts';
import { type EventSelection, viewEvent } from './read.ts';

const POLL_MS = 200;
/** How many events one read covers, so that a stream which is catching up does not delay the others. */
const STRIDE = 500;

export interface Stretch {
  events: EventView[];
  /** Past these events, and past those that were filtered out. */
  cursor: string;
}

interface Read {
  events: EventView[];
  end: Cursor;
}

interface Question {
  matching: EventSelection;
  from: Cursor;
  signal: AbortSignal;
}

/** The streams that wait for one read. */
type QueuedRead = (Question & { resolve: (read?: Promise<Read | undefined>) => void })[];

/**
 * Follows the log for a replica's streams, on one database connection. Callers are served in
 * rotation, so one with many streams delays only its own. While nothing happens, all share one query.
 */
export class EventTail {
  readonly #db: Db;
  /** For each caller, its reads that have not begun, by what they ask. Next in line first. */
  readonly #queued = new Map<string, Map<string, QueuedRead>>();
  readonly #waiting = new Set<{ cursor: Cursor; wake: () => void }>();
  #isReading = false;
  #isPolling = false;

  constructor(db: Db) {
    this.#db = db;
  }

  /** Goes on until `signal` aborts, and waits out an outage of Postgres. */
  async *follow(
    actor: Actor,
    matching: EventSelection,
    from: Cursor,
    signal: AbortSignal,
  ): AsyncGenerator<Stretch> {
    const { sql, parameters } = matching.compile();
    const filter = JSON.stringify([sql, parameters]);
    let cursor = from;
    while (!signal.aborted) {
      const read = await this.#queue(limitKeyOf(actor), filter, { matching, from: cursor, signal });
      const passed = read ? read.end.position - cursor.position : 0;
      if (read && passed !== 0) {
        cursor = read.end;
        yield { events: read.events, cursor: formatCursor(cursor) };
      }
      if (passed < STRIDE && !signal.aborted) await this.#untilPast(cursor, signal);
    }
  }

  /** Streams that ask the same share one read. Undefined during an outage. */
  #queue(caller: string, filter: string, question: Question): Promise<Read | undefined> {
    const reads = this.#queued.get(caller) ?? new Map<string, QueuedRead>();
    const key = `${formatCursor(question.from)} ${filter}`;
    const streams = reads.get(key) ?? [];
    this.#queued.set(caller, reads.set(key, streams));
    return new Promise((resolve) => {
      streams.push({ ...question, resolve });
      if (!this.#isReading) void this.#readQueued();
    });
  }

  async #readQueued(): Promise<void> {
    this.#isReading = true;
    // A caller that has more to read is put back at the end, where this loop meets it again.
    for (const [caller, reads] of this.#queued) {
      const [key, streams] = reads.entries().next().value!;
      reads.delete(key);
      const open = streams.find(({ signal }) => !signal.aborted);
      const read = open && this.#read(open).catch(unlessOutage);
      for (const { resolve } of streams) resolve(read);
      await read?.catch(() => {});
      this.#queued.delete(caller);
      if (reads.size > 0) this.#queued.set(caller, reads);
    }
    this.#isReading = false;
  }

  async #read({ matching, from }: Question): Promise<Read> {
    const end = await cursorAhead(this.#db, from, STRIDE);
    const rows = await matching
      .where('position', '>', from.position)
      .where('position', '<=', end.position)
      .orderBy('position')
      .execute();
    await checkCursor(this.#db, from);
    return { events: rows.map(viewEvent), end };
  }

  #untilPast(cursor: Cursor, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(waiter);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      const waiter = { cursor, wake };
      signal.addEventListener('abort', wake);
      this.#waiting.add(waiter);
      if (!this.#isPolling) void this.#poll();
    });
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    while (this.#waiting.size > 0) {
      await sleep(POLL_MS);
      // After any other failure, each stream's own read meets it and reports it.
      const head = await newestCursor(this.#db)
        .catch(unlessOutage)
        .catch(() => null);
      if (head === undefined) continue;
      for (const { cursor, wake } of this.#waiting)
        if (head?.position !== cursor.position || head.mark !== cursor.mark) wake();
    }
    this.#isPolling = false;
  }
}

function unlessOutage(error: unknown): undefined {
  if (hasCode(error, 'store_unavailable')) return undefined;
  throw error;
}
