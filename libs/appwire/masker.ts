// Replaces API keys with `[masked PROVIDER key]` in texts, JSON values and streams of bytes.
import {
  harmlessBytesOf,
  type KeyFingerprint,
  type KeyPattern,
  type NamedKey,
  OPENING_BYTES,
  patternOfFingerprint,
  patternsOfKey,
} from './key-patterns.ts';
import { isObject } from './protocol.ts';

/** How long a source may be quiet before its stream is asked to `release`. */
export const RELEASE_AFTER_MS = 250;
/** Google's keys differ after "AIzaSy", and a search for each would be slow. */
const MIN_SHARED_BYTES = 6;
const NOTHING = Buffer.alloc(0);

export interface Match {
  start: number;
  end: number;
  provider: string;
}

interface Search {
  /** Every whole key, in order. */
  matches: Match[];
  /** Where a possible key at the end of the bytes begins, or else their length. */
  undecidedFrom: number;
  /** The keys that the end of the bytes could be the start of. */
  undecided: KeyPattern[];
}

/** A fixed set of keys. Whatever holds none of them is returned as it is, and not copied. */
export class Masker {
  readonly longestBytes: number;
  readonly #keepsLength: boolean;
  /** Keys of one provider begin alike, so one search serves them all. */
  readonly #groups: { head: Buffer; patterns: KeyPattern[] }[] = [];

  /** `keepsLength` makes each mask as long as its key, for text whose byte offsets are already in use. */
  constructor(
    keys: readonly NamedKey[] = [],
    fingerprints: readonly KeyFingerprint[] = [],
    { keepsLength = false } = {},
  ) {
    this.#keepsLength = keepsLength;
    const patterns = [...keys.flatMap(patternsOfKey), ...fingerprints.map(patternOfFingerprint)];
    this.longestBytes = patterns.reduce((longest, { bytes }) => Math.max(longest, bytes), 0);
    for (const pattern of patterns) {
      const { head } = pattern;
      const group = this.#groups.find(
        (each) => each.head.equals(head) || sharedStart(each.head, head).length >= MIN_SHARED_BYTES,
      );
      if (group) {
        group.head = sharedStart(group.head, head);
        group.patterns.push(pattern);
      } else this.#groups.push({ head, patterns: [pattern] });
    }
  }

  get isEmpty(): boolean {
    return this.#groups.length === 0;
  }

  /** Text that holds none of these holds no key. */
  get heads(): Buffer[] {
    return this.#groups.map(({ head }) => head);
  }

  /** The mask for this many bytes of a key. Without a provider, it continues the previous mask. */
  maskOf(provider: string | undefined, bytes: number): Buffer {
    const labels = provider === undefined ? [] : [`[masked ${provider} key]`, '[masked]'];
    if (!this.#keepsLength) return Buffer.from(labels[0] ?? '');
    return Buffer.from((labels.find(({ length }) => length <= bytes) ?? '').padEnd(bytes, '*'));
  }

  bytes(bytes: Buffer): Buffer {
    return new MaskingStream(() => this).end(bytes);
  }

  text(text: string): string {
    return this.isEmpty ? text : asText(text, (bytes) => this.bytes(bytes));
  }

  /** For a text that may have been cut short inside a key, with or without an ellipsis. */
  excerpt(text: string): string {
    const masked = this.text(text);
    const bytes = Buffer.from(masked.replace(/(…|\.{3})$/, ''));
    const { undecidedFrom, undecided } = this.search(bytes);
    if (!undecided[0] || bytes.length - undecidedFrom < OPENING_BYTES) return masked;
    const mask = this.maskOf(undecided[0].provider, bytes.length - undecidedFrom);
    return Buffer.concat([bytes.subarray(0, undecidedFrom), mask]).toString();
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

  search(bytes: Buffer): Search {
    const matches: Match[] = [];
    const undecided: KeyPattern[] = [];
    let undecidedFrom = bytes.length;
    for (const { head, patterns } of this.#groups) {
      for (const start of placesOf(head, bytes)) {
        for (const pattern of patterns) {
          const end = start + pattern.bytes;
          if (!pattern.fits(bytes.subarray(start, end))) continue;
          if (end <= bytes.length) matches.push({ start, end, provider: pattern.provider });
          else {
            undecided.push(pattern);
            undecidedFrom = Math.min(undecidedFrom, start);
          }
        }
      }
    }
    matches.sort((a, b) => a.start - b.start || b.end - a.end);
    return { matches, undecidedFrom, undecided };
  }
}

/**
 * Masks bytes that come in chunks, and holds back only an ending that could still become a key.
 * It asks for the masker at each chunk, so a key that is added meanwhile is masked from then on.
 */
export class MaskingStream {
  readonly #masker: () => Masker;
  #held: Buffer = NOTHING;
  /** How many of the held bytes have already been returned, masked or not. */
  #given = 0;
  /** How many of the held bytes the last mask stands for. Keys that overlap share one mask. */
  #masked = 0;

  constructor(masker: () => Masker) {
    this.#masker = masker;
  }

  get isHolding(): boolean {
    return this.#held.length > this.#given;
  }

  /** Whether what comes next can be masked without knowing what came before. */
  get isSettled(): boolean {
    return this.#held.length === 0;
  }

  write(chunk: Buffer): Buffer {
    return this.#take(chunk, false);
  }

  writeText(text: string): string {
    return asText(text, (bytes) => this.write(bytes));
  }

  /** Returns all the held bytes. The stream can then be used again. */
  end(chunk: Buffer = NOTHING): Buffer {
    return this.#take(chunk, true);
  }

  /**
   * For a source that has gone quiet after a word such as "Progress", whose last letter could begin a key. Returns the
   * held bytes if they reveal nothing of a key. If a key does follow, its rest is masked.
   */
  release(): Buffer {
    const { length } = this.#held;
    const { matches, undecided } = this.#masker().search(this.#held);
    const isHarmless = undecided.every((pattern) => length <= harmlessBytesOf(pattern));
    return isHarmless && matches.length === 0 ? this.#giveUpTo(length) : NOTHING;
  }

  /**
   * Returns all the held bytes, masked if they are certainly part of a key. Unlike `end`, it still masks the rest of a
   * key that follows. The masker must keep lengths.
   */
  flush(): Buffer {
    if (!this.isHolding) return NOTHING;
    const [masker, from, { length }] = [this.#masker(), this.#given, this.#held];
    const [key] = masker.search(this.#held).undecided;
    this.#given = length;
    if (!key || length < OPENING_BYTES) return masker.bytes(this.#held).subarray(from);
    const mask = masker.maskOf(this.#masked > 0 ? undefined : key.provider, length - from);
    this.#masked = length;
    return mask;
  }

  /** Holds nothing back, for bytes whose offsets are already in use. */
  writeAll(chunk: Buffer): Buffer {
    const [written, rest] = [this.write(chunk), this.flush()];
    return rest.length === 0 ? written : Buffer.concat([written, rest]);
  }

  /** Returns what `other` has released, if the two hold the same bytes. */
  follow(other: MaskingStream): Buffer {
    return this.#held.equals(other.#held) ? this.#giveUpTo(other.#given) : NOTHING;
  }

  #giveUpTo(end: number): Buffer {
    const bytes = this.#held.subarray(this.#given, end);
    this.#given = Math.max(this.#given, end);
    return bytes;
  }

  #take(chunk: Buffer, isLast: boolean): Buffer {
    const bytes = this.#held.length === 0 ? chunk : Buffer.concat([this.#held, chunk]);
    const masker = this.#masker();
    const { matches, undecidedFrom } = masker.search(bytes);
    const decided = isLast ? bytes.length : undecidedFrom;
    if (matches.length === 0 && decided === bytes.length && this.#held.length === 0) return chunk;

    const parts: Buffer[] = [];
    for (const { start, end, provider } of matches) {
      if (start >= decided) break;
      const length = Math.max(0, end - Math.max(start, this.#given));
      const mask = masker.maskOf(start >= this.#masked ? provider : undefined, length);
      parts.push(bytes.subarray(this.#given, start), mask);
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

function sharedStart(a: Buffer, b: Buffer): Buffer {
  const end = a.findIndex((byte, at) => byte !== b[at]);
  return end < 0 ? a : a.subarray(0, end);
}

/** Where `head` occurs, and then where the last bytes could be its beginning. */
function* placesOf(head: Buffer, bytes: Buffer): Generator<number> {
  for (let at = bytes.indexOf(head); at >= 0; at = bytes.indexOf(head, at + 1)) yield at;
  for (let at = Math.max(0, bytes.length - head.length + 1); at < bytes.length; at++) {
    if (bytes[at] === head[0]) yield at;
  }
}

/** Unchanged text is not decoded again, because that would corrupt half of a surrogate pair. */
function asText(text: string, mask: (bytes: Buffer) => Buffer): string {
  const bytes = Buffer.from(text);
  const masked = mask(bytes);
  return masked === bytes ? text : masked.toString();
}
