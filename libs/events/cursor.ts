import { sql } from 'kysely';
import { DroverError, invalidRequest } from '#api/error';
import type { Db } from '#store/database';

/** A place in the log: just after the event that has this position. */
export interface Cursor {
  readonly position: number;
  /** A random value. After a restore, new events reuse old positions but have different marks. */
  readonly mark: string;
}

/** Before the oldest event that is kept, whichever that is. */
export const START: Cursor = { position: 0, mark: '' };

/** The newest position. Whoever can see it can also see every earlier one. */
export const HEAD = sql<number>`(select coalesce(max(position), 0) from events)`;

export function formatCursor({ position, mark }: Cursor): string {
  return position === 0 ? '0' : `${position}-${mark}`;
}

export function parseCursor(text: string): Cursor {
  if (text === '0') return START;
  const [, position, mark] = /^([1-9]\d{0,14})-([0-9a-f]{8})$/.exec(text) ?? [];
  if (mark !== undefined) return { position: Number(position), mark };
  throw invalidRequest(
    'The cursor is not one that the event log gave.',
    "Use an event's id, or 0 for the oldest event.",
  );
}

export async function newestCursor(db: Db): Promise<Cursor> {
  const query = db.selectFrom('events').select(['position', 'mark']).where('position', '=', HEAD);
  return (await query.executeTakeFirst()) ?? START;
}

/** The cursor `count` events on, or at the newest event. */
export async function cursorAhead(db: Db, from: Cursor, count: number): Promise<Cursor> {
  const passed = sql`greatest(${from.position}, (select min(position) - 1 from events))`;
  const ahead = await db
    .selectFrom('events')
    .select(['position', 'mark'])
    .where('position', '=', sql<number>`least(${HEAD}, ${passed} + ${count})`)
    .executeTakeFirst();
  return ahead ?? from;
}

/** Throws unless the log still has every event after the cursor. Call it after reading those events. */
export async function checkCursor(db: Db, { position, mark }: Cursor): Promise<void> {
  if (position === 0) return;
  const { oldest, found } = await db
    .selectNoFrom([
      sql<number>`(select coalesce(min(position), 0) from events)`.as('oldest'),
      sql<string | null>`(select mark from events where position = ${position})`.as('found'),
    ])
    .executeTakeFirstOrThrow();
  if (found === mark || position === oldest - 1) return;
  const next = 'Read the present state again, and go on from cursor 0, the oldest event kept.';
  if (position < oldest) {
    const message = 'The cursor has expired: events that followed it are past their retention.';
    throw new DroverError('cursor_expired', message, next);
  }
  throw new DroverError(
    'cursor_invalidated',
    'This log does not have the event that the cursor names. The cursor is from another Drover, ' +
      'or newer than the backup from which this one was restored.',
    next,
  );
}
