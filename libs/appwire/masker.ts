// Replaces API keys with `[masked PROVIDER key]` in texts, JSON values and streams of bytes.
import {
  type KeyFingerprint,
  type KeyPattern,
  type NamedKey,
  patternOfFingerprint,
  patternsOfKey,
} from './key-patterns.ts';
import { isObject } from './protocol.ts';

/** So few bytes, such as "sk-", give no key away. */
const MAX_RELEASED_BYTES = 3;
const NOTHING = Buffer.alloc(0);

interface Match {
  start: number;
  end: number;
  provider: string;
}

/** A fixed set of keys. Whatever holds none of them is returned as it is, and not copied. */
export class Masker {
  /** Keys of one provider begin alike, so one search serves them all. */
  readonly #groups: { head: Buffer; patterns: KeyPattern[] }[] = [];

  constructor(keys: readonly NamedKey[] = [], fingerprints: readonly KeyFingerprint[] = []) {
    const patterns = [...keys.flatMap(patternsOfKey), ...fingerprints.map(patternOfFingerprint)];
    for (const pattern of patterns) {
      const group = this.#groups.find(({ head }) => head.equals(pattern.head));
      if (group) group.patterns.push(pattern);
      else this.#groups.push({ head: pattern.head, patterns: [pattern] });
    }
  }

  get isEmpty(): boolean {
    return this.#groups.length === 0;
  }

  bytes(bytes: Buffer): Buffer {
    return new MaskingStream(() => this).end(bytes);
  }

  text(text: string): string {
    return this.isEmpty ? text : asText(text, (bytes) => this.bytes(bytes));
  }

  /** For a text that will grow or that was cut: an ending that may be part of a key is left off. */
  unfinishedText(text: string): string {
    return this.isEmpty ? text : new MaskingStream(() => this).writeText(text);
  }

  /** Masks every string in a JSON value, the names of members included. */
  json<Value>(value: Value): Value {
    if (this.isEmpty) return value;
    if (typeof value === 'string') return this.text(value) as Value;
    if (Array.isArray(value)) return value.map((each: unknown) => this.json(each)) as Value;
    if (!isObject(value)) return value;
    const members = Object.entries(value).map(([name, each]) => [this.text(name), this.json(each)]);
    return Object.fromEntries(members) as Value;
  }

  /** Every whole key in order, and where the first key that `bytes` may end inside of begins. */
  search(bytes: Buffer): { matches: Match[]; undecidedFrom: number } {
    const matches: Match[] = [];
    let undecidedFrom = bytes.length;
    for (const { head, patterns } of this.#groups) {
      for (const start of placesOf(head, bytes)) {
        for (const pattern of patterns) {
          const end = start + pattern.bytes;
          if (!pattern.fits(bytes.subarray(start, end))) continue;
          if (end <= bytes.length) matches.push({ start, end, provider: pattern.provider });
          else undecidedFrom = Math.min(undecidedFrom, start);
        }
      }
    }
    return { matches: matches.sort((a, b) => a.start - b.start || b.end - a.end), undecidedFrom };
  }
}

/**
 * Masks bytes that come in chunks, and holds back only an ending that could still become a key.
 * It asks for the masker at each chunk, so a key that is added meanwhile is masked from then on.
 */
export class MaskingStream {
  readonly #masker: () => Masker;
  #held: Buffer = NOTHING;
  /** How many of the held bytes have been given out already, as they are or as a mask. */
  #given = 0;
  /** How many of the held bytes the last mask stands for. Keys that overlap share one mask. */
  #masked = 0;

  constructor(masker: () => Masker) {
    this.#masker = masker;
  }

  get isHolding(): boolean {
    return this.#held.length > this.#given;
  }

  write(chunk: Buffer): Buffer {
    return this.#take(chunk, false);
  }

  writeText(text: string): string {
    return asText(text, (bytes) => this.write(bytes));
  }

  /** Gives out all that is held. The stream can then be used again. */
  end(chunk: Buffer = NOTHING): Buffer {
    return this.#take(chunk, true);
  }

  /**
   * For a source that has gone quiet after a word such as "Progress", whose last letter could begin
   * a key. Gives out what is held if it is only a few bytes. If a key does follow, its rest is masked.
   */
  release(): Buffer {
    if (this.#held.length > MAX_RELEASED_BYTES) return NOTHING;
    const released = this.#held.subarray(this.#given);
    this.#given = this.#held.length;
    return released;
  }

  #take(chunk: Buffer, isLast: boolean): Buffer {
    const bytes = this.#held.length === 0 ? chunk : Buffer.concat([this.#held, chunk]);
    const { matches, undecidedFrom } = this.#masker().search(bytes);
    const decided = isLast ? bytes.length : undecidedFrom;
    if (matches.length === 0 && decided === bytes.length && this.#held.length === 0) return chunk;

    const parts: Buffer[] = [];
    for (const { start, end, provider } of matches) {
      if (start >= decided) break;
      if (start >= this.#masked) {
        parts.push(bytes.subarray(this.#given, start), Buffer.from(`[masked ${provider} key]`));
      }
      this.#masked = Math.max(this.#masked, end);
      this.#given = Math.max(this.#given, end);
    }
    parts.push(bytes.subarray(this.#given, decided));
    // A copy, because the caller may use its chunk's memory again.
    this.#held = Buffer.from(bytes.subarray(decided));
    this.#given = Math.max(0, this.#given - decided);
    this.#masked = Math.max(0, this.#masked - decided);
    return Buffer.concat(parts);
  }
}

/** Where `head` occurs, and then where the last bytes could be its beginning. */
function* placesOf(head: Buffer, bytes: Buffer): Generator<number> {
  for (let at = bytes.indexOf(head); at >= 0; at = bytes.indexOf(head, at + 1)) yield at;
  for (let at = Math.max(0, bytes.length - head.length + 1); at < bytes.length; at++) {
    if (bytes[at] === head[0]) yield at;
  }
}

/** Unchanged text is not decoded again, which would spoil half of a surrogate pair. */
function asText(text: string, mask: (bytes: Buffer) => Buffer): string {
  const bytes = Buffer.from(text);
  const masked = mask(bytes);
  return masked === bytes ? text : masked.toString();
}
