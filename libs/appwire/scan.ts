import { BACKSLASH, notJson, QUOTE, scalarEnd, stringStop } from './json-tokens.ts';
import type { Work } from './work.ts';

/** Go's decoder, and so a hub's bridge, gives up beyond this. */
export const MAX_DEPTH = 10_000;
const SLICE_BYTES = 32 * 1024;
/** A longer key names no field, even with every character escaped. */
const MAX_KEY_BYTES = 512;

/** The places in a JSON value that are of interest. A tagged value is reported, not entered. */
export interface Shape<Tag> {
  readonly tag?: Tag;
  /** Names are folded, and made of letters. */
  readonly fields?: readonly (readonly [name: string, shape: Shape<Tag>])[];
  readonly anyField?: Shape<Tag>;
  /** In place of `fields`, for names that are not known beforehand. It is slower. */
  readonly byName?: (folded: string) => Shape<Tag> | undefined;
  readonly elements?: Shape<Tag>;
}

/** Offsets of a tagged value and, inside an object, of its quoted key. Ends are exclusive. */
export type Visit<Tag> = (
  tag: Tag,
  start: number,
  end: number,
  keyStart: number,
  keyEnd: number,
) => void;

/** Go reads keys without regard to case, so `REF` must count as `ref` here too. */
export function foldKey(key: string): string {
  return key.toUpperCase().toLowerCase();
}

export function fieldOf<Tag>(shape: Shape<Tag>, folded: string): Shape<Tag> | undefined {
  if (shape.byName) return shape.byName(folded);
  return shape.fields?.find(([name]) => name === folded)?.[1];
}

function keyAt(bytes: Buffer, start: number, end: number): string {
  return foldKey(JSON.parse(bytes.toString('utf8', start, end)) as string);
}

function fieldAt<Tag>(
  shape: Shape<Tag>,
  bytes: Buffer,
  start: number,
  end: number,
): Shape<Tag> | undefined {
  const { fields, byName } = shape;
  if (end - start > MAX_KEY_BYTES) return shape.anyField;
  if (byName) return byName(keyAt(bytes, start, end));
  if (!fields) return shape.anyField;
  const length = end - start - 2;
  for (const field of fields) {
    const name = field[0];
    if (name.length !== length) continue;
    let same = 0;
    while (same < length && (bytes[start + 1 + same]! | 0x20) === name.charCodeAt(same)) same++;
    if (same === length) return field[1];
  }
  for (let at = start; at < end; at++) {
    if (bytes[at] === BACKSLASH || bytes[at]! > 0x7f) {
      return fieldOf(shape, keyAt(bytes, start, end));
    }
  }
  return undefined;
}

const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];
const [COMMA, COLON, SPACE, NEWLINE, RETURN, TAB] = [0x2c, 0x3a, 0x20, 0x0a, 0x0d, 0x09];

// What may come next.
const VALUE = 0;
const VALUE_OR_CLOSE = 1;
const KEY = 2;
const KEY_OR_CLOSE = 3;
const KEY_COLON = 4;
const COMMA_OR_CLOSE = 5;

/**
 * Checks that `bytes` is one JSON value, without building it, and reports the values that `root`
 * tags. Returns how many values there are. Newlines between tokens become spaces, in place, so
 * that any part of it fits on a bridge's line.
 */
export function* scan<Tag>(
  bytes: Buffer,
  root: Shape<Tag> | undefined,
  visit: Visit<Tag>,
  maxDepth: number = MAX_DEPTH,
): Work<number> {
  const closers: number[] = [];
  const outerShapes: (Shape<Tag> | undefined)[] = [];
  let closer = 0;
  let container: Shape<Tag> | undefined;
  let shape = root;
  let tag: Tag | undefined;
  let tagDepth = -1;
  let tagStart = 0;
  let keyStart = 0;
  let keyEnd = 0;
  let next = VALUE;
  let values = 0;
  let pauseAt = SLICE_BYTES;

  for (let at = 0; at < bytes.length;) {
    if (at >= pauseAt) {
      yield;
      pauseAt = at + SLICE_BYTES;
    }
    const byte = bytes[at]!;
    if (byte <= SPACE) {
      if (byte === NEWLINE) bytes[at] = SPACE;
      else if (byte !== SPACE && byte !== TAB && byte !== RETURN) throw notJson(at);
      at++;
      continue;
    }
    if (next === KEY_COLON) {
      if (byte !== COLON) throw notJson(at);
      next = VALUE;
      at++;
      continue;
    }
    if (byte === closer && next !== VALUE && next !== KEY) {
      closer = closers.pop()!;
      container = outerShapes.pop();
      at++;
    } else if (next === COMMA_OR_CLOSE) {
      if (byte !== COMMA || closer === 0) throw notJson(at);
      next = closer === CLOSE_OBJECT ? KEY : VALUE;
      shape = container?.elements;
      at++;
      continue;
    } else {
      const start = at;
      const isKey = next === KEY || next === KEY_OR_CLOSE;
      if (byte === QUOTE) {
        at = stringStop(bytes, at + 1, pauseAt);
        while (bytes[at] !== QUOTE) {
          yield;
          pauseAt = at + SLICE_BYTES;
          at = stringStop(bytes, at, pauseAt);
        }
        at++;
      }
      if (isKey) {
        if (byte !== QUOTE) throw notJson(at);
        shape = container && fieldAt(container, bytes, start, at);
        if (tagDepth < 0) {
          keyStart = start;
          keyEnd = at;
        }
        next = KEY_COLON;
        continue;
      }

      values++;
      if (shape?.tag !== undefined) {
        tag = shape.tag;
        tagDepth = closers.length;
        tagStart = start;
        shape = undefined;
      }
      if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (closers.push(closer) > maxDepth) {
          throw new RangeError(`nested deeper than ${maxDepth} levels`);
        }
        outerShapes.push(container);
        container = shape;
        shape = container?.elements;
        closer = byte === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
        next = byte === OPEN_OBJECT ? KEY_OR_CLOSE : VALUE_OR_CLOSE;
        at++;
        continue;
      }
      if (byte !== QUOTE) at = scalarEnd(bytes, at);
    }

    next = COMMA_OR_CLOSE;
    if (closers.length === tagDepth) {
      tagDepth = -1;
      visit(tag as Tag, tagStart, at, keyStart, keyEnd);
    }
  }
  if (next !== COMMA_OR_CLOSE || closer !== 0) throw notJson(bytes.length);
  return values;
}
