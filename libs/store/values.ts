import { type RawBuilder, sql } from 'kysely';
import type { Db } from './database.ts';

/** The database's clock, which unlike `now()` moves while a transaction waits for a lock. */
export const NOW = sql<Date>`clock_timestamp()`;

export function fromNow(ms: number): RawBuilder<Date> {
  return sql<Date>`(clock_timestamp() + ${ms} * interval '1 millisecond')`;
}

export const DAY_MS = 24 * 60 * 60 * 1000;

/** Postgres refuses NUL and lone surrogates, and a host's output may hold either. */
export function storable(text: string): string {
  return text.replace(/[\0\p{Surrogate}]/gu, '\uFFFD');
}

export function json(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    typeof item === 'string' ? storable(item) : item,
  );
}

export function isUuid(text: string): boolean {
  return /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text);
}

/** A moment on the database's clock, kept as text because a Date would lose its microseconds. */
export type Moment = string;

export async function currentMoment(db: Db): Promise<Moment> {
  const row = await db.selectNoFrom(sql<string>`${NOW}::text`.as('now')).executeTakeFirstOrThrow();
  return row.now;
}

/** Timestamps come from here or from `NOW`, never from a replica's own clock. */
export async function currentTime(db: Db): Promise<Date> {
  return (await db.selectNoFrom(NOW.as('now')).executeTakeFirstOrThrow()).now;
}

/** A time in the API's form, for use inside JSON. */
export function timestampOf(time: RawBuilder<unknown>): RawBuilder<string> {
  return sql`to_char(${time} at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')`;
}
