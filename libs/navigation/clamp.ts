// A client rejects a whole response for one bad row, so every value from a host is validated here.
import { timestamp } from '#api/common';
import { isObject, type JsonObject } from '#appwire/protocol';
import { storable } from '#store/values';

/** The last second that RFC 3339 can write. */
const MAX_SECONDS = 253_402_300_799;
/** Few enough code points to stay within an id's 1,024 bytes. */
export const ID_LENGTH = 256;

/** One line of at most `max` code points, or nothing. */
export function line(value: unknown, max: number): string | undefined {
  if (typeof value !== 'string') return undefined;
  const points = Array.from(
    value
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim()
      .slice(0, 2 * max + 2),
  );
  const kept = points.length > max ? [...points.slice(0, max - 1), '…'] : points;
  return storable(kept.join('')) || undefined;
}

/** For text such as an id, whose meaning changes if it is truncated. It is kept whole or not at all. */
export function whole(value: unknown, maxBytes: number): string | undefined {
  const fits = typeof value === 'string' && Buffer.byteLength(value) <= maxBytes;
  return fits && /^[^\p{Cc}\p{Surrogate}]+$/u.test(value) ? value : undefined;
}

export function count(value: unknown): number {
  return Number.isSafeInteger(value) ? Math.max(0, value as number) : 0;
}

export function seconds(value: unknown): number {
  return Math.min(count(value), MAX_SECONDS);
}

export function milliseconds(value: unknown): number {
  return Math.min(count(value), MAX_SECONDS * 1000);
}

export function timeOfSeconds(value: number): string | undefined {
  return value > 0 ? timestamp(new Date(value * 1000)) : undefined;
}

export function timeOfMilliseconds(value: number): string | undefined {
  return value > 0 ? new Date(value).toISOString() : undefined;
}

export function members(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function items(value: unknown, max: number): unknown[] {
  return Array.isArray(value) ? value.slice(0, max) : [];
}
