import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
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

/** Follows the log for a replica's streams. While nothing happens they share one query. */
export class EventTail {
  readonly #db: Db;
  #nextPoll: Promise<Cursor | undefined> | undefined;
  #lastRead: Promise<unknown> = Promise.resolve();

  constructor(db: Db) {
    this.#db = db;
  }

  /** Goes on until `signal` aborts, and waits out an outage of Postgres. */
  async *follow(
    matching: EventSelection,
    from: Cursor,
    signal: AbortSignal,
  ): AsyncGenerator<Stretch> {
    let cursor = from;
    while (!signal.aborted) {
      const read = await this.#oneAtATime(async () =>
        signal.aborted ? undefined : this.#read(matching, cursor),
      ).catch(unlessOutage);
      if (read && read.end.position !== cursor.position) {
        cursor = read.end;
        yield { events: read.events, cursor: formatCursor(cursor) };
      } else {
        await this.#untilPast(cursor, signal);
      }
    }
  }

  async #read(
    matching: EventSelection,
    from: Cursor,
  ): Promise<{ events: EventView[]; end: Cursor }> {
    const end = await cursorAhead(this.#db, from, STRIDE);
    const rows = await matching
      .where('position', '>', from.position)
      .where('position', '<=', end.position)
      .orderBy('position')
      .execute();
    await checkCursor(this.#db, from);
    return { events: rows.map(viewEvent), end };
  }

  /** Runs reads one at a time, so that many streams waking together use only one database connection. */
  #oneAtATime<Result>(read: () => Promise<Result>): Promise<Result> {
    const result = this.#lastRead.then(read);
    this.#lastRead = result.catch(() => {});
    return result;
  }

  async #untilPast(cursor: Cursor, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const polled = new AbortController();
      const aborted = once(signal, 'abort', { signal: polled.signal }).then(
        () => undefined,
        () => undefined,
      );
      const head = await Promise.race([this.#poll(), aborted]).finally(() => polled.abort());
      if (head && formatCursor(head) !== formatCursor(cursor)) return;
    }
  }

  #poll(): Promise<Cursor | undefined> {
    return (this.#nextPoll ??= sleep(POLL_MS)
      .then(() => newestCursor(this.#db))
      .catch(unlessOutage)
      .finally(() => (this.#nextPoll = undefined)));
  }
}

function unlessOutage(error: unknown): undefined {
  if (hasCode(error, 'store_unavailable')) return undefined;
  throw error;
}
