import { MAX_FRAME_BYTES } from './protocol.ts';
import { foldKey, scan, type Shape } from './scan.ts';
import type { Work } from './work.ts';

/** A run of this many parts is joined, so that a million edits do not leave a million buffers. */
const MAX_LOOSE_PARTS = 512;
const MAX_JOINED_BYTES = 1024 * 1024;
const MAX_SMALL_BYTES = 64 * 1024;
const MAX_PARSED_BYTES = 16 * 1024 * 1024;
const MAX_PARSED_VALUES = 300_000;

/** JSON text in pieces, most of them views of the frame that they arrived in. */
export type Parts = readonly Buffer[];

/** Returns the JSON text that takes this value's place, or undefined to keep it. */
export type Edit<Tag> = (tag: Tag, value: Buffer) => string | undefined;

export function sizeOf(parts: Parts): number {
  let size = 0;
  for (const part of parts) size += part.length;
  return size;
}

export function encode(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value ?? null));
}

export function isRawObject(value: Buffer | undefined): value is Buffer {
  return value?.[0] === 0x7b;
}

/** Parses a value that should be short. One that is missing, or over 64 KiB, is undefined. */
export function small(value: Buffer | undefined): unknown {
  return value && value.length <= MAX_SMALL_BYTES ? JSON.parse(value.toString()) : undefined;
}

/** `JSON.parse` cannot be interrupted, so this refuses input that would block it for long. */
export function* parseBounded(value: Buffer): Work<unknown> {
  const tooMuch =
    value.length > MAX_PARSED_BYTES ||
    (value.length > MAX_PARSED_VALUES && (yield* scan(value, {}, () => {})) > MAX_PARSED_VALUES);
  if (!tooMuch) return JSON.parse(value.toString());
  throw new RangeError(`it is over ${MAX_PARSED_BYTES} bytes or ${MAX_PARSED_VALUES} values`);
}

/** Replaces the values that `shape` tags. Every other byte stays as it came. */
export function* splice<Tag>(bytes: Buffer, shape: Shape<Tag>, edit: Edit<Tag>): Work<Parts> {
  const parts: Buffer[] = [];
  let kept = 0;
  let looseFrom = 0;
  let size = bytes.length;
  yield* scan(bytes, shape, (tag, start, end) => {
    const text = edit(tag, bytes.subarray(start, end));
    if (text === undefined) return;
    const replacement = Buffer.from(text);
    size += replacement.length - (end - start);
    if (size > MAX_FRAME_BYTES) throw new RangeError(`it grows past ${MAX_FRAME_BYTES} bytes`);
    parts.push(bytes.subarray(kept, start), replacement);
    kept = end;
    if (parts.length - looseFrom < MAX_LOOSE_PARTS) return;
    if (sizeOf(parts.slice(looseFrom)) <= MAX_JOINED_BYTES) {
      parts.push(Buffer.concat(parts.splice(looseFrom)));
    }
    looseFrom = parts.length;
  });
  parts.push(kept === 0 ? bytes : bytes.subarray(kept));
  return parts;
}

/** Nested field names, ending in the tags under which `pick` returns their values. */
export interface Paths<Tag> {
  readonly [field: string]: Tag | Paths<Tag>;
}

export function shapeOf<const Tag extends string>(paths: Paths<Tag>): Shape<Tag> {
  return {
    fields: Object.entries(paths).map(([name, inner]) => [
      foldKey(name),
      typeof inner === 'string' ? { tag: inner } : shapeOf(inner),
    ]),
  };
}

/** The text of each tagged value. Of duplicates the last counts, as in a parse. */
export function* pick<Tag extends string>(
  bytes: Buffer,
  shape: Shape<Tag>,
  maxDepth?: number,
): Work<Partial<Record<Tag, Buffer>>> {
  const found: Partial<Record<Tag, Buffer>> = {};
  const keep = (tag: Tag, start: number, end: number): void => {
    found[tag] = bytes.subarray(start, end);
  };
  yield* scan(bytes, shape, keep, maxDepth);
  return found;
}

const [OPEN_ARRAY, COMMA, CLOSE_ARRAY] = [Buffer.from('['), Buffer.from(','), Buffer.from(']')];

export function arrayOf(elements: readonly Parts[]): Parts {
  const inside = elements.flatMap((parts, index) => (index > 0 ? [COMMA, ...parts] : parts));
  return [OPEN_ARRAY, ...inside, CLOSE_ARRAY];
}
