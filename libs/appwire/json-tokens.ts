/** Finds where JSON's strings, numbers and literals end, checking them on the way. */

export const QUOTE = 0x22;
export const BACKSLASH = 0x5c;

const MAX_NUMBER_CHARS = 4096;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
const LITERALS = ['true', 'false', 'null'];

function byteSet(characters: string): Uint8Array {
  const set = new Uint8Array(256);
  for (const byte of Buffer.from(characters)) set[byte] = 1;
  return set;
}

const DIGITS = byteSet('0123456789');
const HEX = byteSet('0123456789abcdefABCDEF');
const NUMERIC = byteSet('0123456789+-.eE');
const SHORT_ESCAPES = byteSet('"\\/bfnrt');

export function notJson(at: number): SyntaxError {
  return new SyntaxError(`not JSON at byte ${at}`);
}

function escapeEnd(bytes: Buffer, at: number): number {
  const kind = bytes[at + 1] ?? 0;
  if (SHORT_ESCAPES[kind]) return at + 2;
  if (kind !== 0x75) throw notJson(at);
  for (let digit = at + 2; digit < at + 6; digit++) {
    if (!HEX[bytes[digit] ?? 0]) throw notJson(at);
  }
  return at + 6;
}

/** Reads a string's inside up to its closing quote, or to about `limit`; never half an escape. */
export function stringStop(bytes: Buffer, from: number, limit: number): number {
  const stop = Math.min(limit, bytes.length);
  let at = from;
  while (at < stop) {
    const byte = bytes[at]!;
    if (byte === QUOTE) return at;
    if (byte === BACKSLASH) at = escapeEnd(bytes, at);
    else if (byte < 0x20) throw notJson(at);
    else at++;
  }
  if (at >= bytes.length) throw notJson(at);
  return at;
}

function literalEnd(bytes: Buffer, start: number): number {
  for (const literal of LITERALS) {
    let matched = 0;
    while (matched < literal.length && bytes[start + matched] === literal.charCodeAt(matched)) {
      matched++;
    }
    if (matched === literal.length) return start + matched;
  }
  throw notJson(start);
}

export function scalarEnd(bytes: Buffer, start: number): number {
  let end = start;
  let onlyDigits = true;
  while (end < bytes.length && NUMERIC[bytes[end]!]) {
    if (!DIGITS[bytes[end++]!]) onlyDigits = false;
    if (end - start > MAX_NUMBER_CHARS) {
      throw new RangeError(`a number is longer than ${MAX_NUMBER_CHARS} characters`);
    }
  }
  if (end === start) return literalEnd(bytes, start);
  const isPlain = onlyDigits && (bytes[start] !== 0x30 || end === start + 1);
  if (isPlain || NUMBER.test(bytes.toString('latin1', start, end))) return end;
  throw notJson(start);
}
