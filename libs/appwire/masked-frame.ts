// Masks keys in JSON text without parsing it, so that a frame which holds none passes untouched.
import { QUOTE, stringStop } from './json-tokens.ts';
import { OPENING_BYTES } from './key-patterns.ts';
import type { Masker, Match } from './masker.ts';
import type { Work } from './work.ts';

const SLICE_BYTES = 16 * 1024;
/** Masks are written this many at a time, so that a million keys do not leave a million buffers. */
const MAX_LOOSE_PARTS = 1024;
/** A hub cuts these members short, and may have cut one inside a key. */
const EXCERPTS = ['preview', 'name', 'lastMessage'].map((name) => Buffer.from(`"${name}":"`));
const MAX_EXCERPT_BYTES = 4096;

/** Moves forward through JSON text, and knows whether it is inside a string. */
class Cursor {
  #at = 0;
  #isInString = false;

  constructor(private readonly json: Buffer) {}

  /** Whether these bytes are whole characters of one string. Matches must come in order. */
  *isText({ start, end }: Match): Work<boolean> {
    const { json } = this;
    for (let pauseAt = this.#at + SLICE_BYTES; this.#at < start;) {
      const limit = Math.min(start, pauseAt);
      if (this.#isInString) this.#at = stringStop(json, this.#at, limit);
      else while (this.#at < limit && json[this.#at] !== QUOTE) this.#at += 1;
      if (this.#at < limit) {
        this.#isInString = !this.#isInString;
        this.#at += 1;
      } else {
        yield;
        pauseAt = this.#at + SLICE_BYTES;
      }
    }
    return this.#isInString && this.#at === start && stringStop(json, start, end) === end;
  }
}

/** How many bytes this part of a JSON string stands for. */
function decodedLength(text: Buffer): number {
  return Buffer.byteLength(JSON.parse(`"${text.toString()}"`) as string);
}

/** Only strings change, so the frame stays valid. It may throw if the frame is not JSON. */
export function* maskFrame(masker: Masker, frame: Buffer): Work<Buffer> {
  if (masker.isEmpty) return frame;
  let masked = yield* maskWholeKeys(masker, frame);
  for (const opening of EXCERPTS) masked = yield* maskExcerpts(masker, masked, opening);
  return masked;
}

function* maskExcerpts(masker: Masker, frame: Buffer, opening: Buffer): Work<Buffer> {
  const parts: Buffer[] = [];
  let kept = 0;
  for (let at = frame.indexOf(opening); at >= 0; at = frame.indexOf(opening, at + 1)) {
    if (frame.length > SLICE_BYTES) yield;
    const start = at + opening.length;
    const end = stringStop(frame, start, Math.min(frame.length, start + MAX_EXCERPT_BYTES));
    const isExcerpt = start >= kept && frame[end] === QUOTE && end - start >= OPENING_BYTES;
    if (!isExcerpt) continue;
    const text = JSON.parse(frame.toString('utf8', start - 1, end + 1)) as string;
    const masked = masker.excerpt(text);
    if (masked === text) continue;
    parts.push(frame.subarray(kept, start - 1), Buffer.from(JSON.stringify(masked)));
    kept = end + 1;
  }
  return kept === 0 ? frame : Buffer.concat([...parts, frame.subarray(kept)]);
}

function* maskWholeKeys(masker: Masker, frame: Buffer): Work<Buffer> {
  const cursor = new Cursor(frame);
  const joined: Buffer[] = [];
  const parts: Buffer[] = [];
  let kept = 0;
  for (let from = 0; from < frame.length; from += SLICE_BYTES) {
    if (from > 0) yield;
    const slice = frame.subarray(from, from + SLICE_BYTES + masker.longestBytes);
    for (const found of masker.search(slice).matches) {
      if (found.start >= SLICE_BYTES) break;
      const match = { ...found, start: from + found.start, end: from + found.end };
      if (!(yield* cursor.isText(match))) continue;
      if (match.end <= kept) continue;
      const length = decodedLength(frame.subarray(Math.max(kept, match.start), match.end));
      const mask = masker.maskOf(match.start >= kept ? match.provider : undefined, length);
      parts.push(frame.subarray(kept, match.start), mask);
      kept = match.end;
      if (parts.length >= MAX_LOOSE_PARTS) joined.push(Buffer.concat(parts.splice(0)));
    }
  }
  return kept === 0 ? frame : Buffer.concat([...joined, ...parts, frame.subarray(kept)]);
}
