// A bridge masks the keys that come whole in one frame. This masks those that a hub streams in pieces.
import { QUOTE } from '#appwire/json-tokens';
import { type Masker, MaskingStream, RELEASE_AFTER_MS } from '#appwire/masker';
import { scan, type Shape } from '#appwire/scan';
import { encode, parseBounded, pick, shapeOf, small } from '#appwire/splice';
import type { Work } from '#appwire/work';

const MAX_STREAMS = 256;
const MAX_KEY_CHARS = 1024;
const MAX_TEXT_BYTES = 8 * 1024 * 1024;
const FIELDS = ['text', 'output'] as const;

const DELTA = shapeOf({ key: 'key', field: 'field', delta: 'delta', drover: { output: 'stored' } });
const OVERLAY = shapeOf({
  key: 'key',
  item: { status: 'status', text: 'text', output: 'output', drover: { output: 'stored' } },
});
const IN_UPSERT: Shape<true> = { fields: [['item', { tag: true }]] };
const IN_READ: Shape<true> = { fields: [['overlay', { elements: { tag: true } }]] };

type Field = (typeof FIELDS)[number];

export interface Delta {
  key: string;
  field: Field;
  delta: string;
}

interface Held {
  field: Field;
  stream: MaskingStream;
}

/** A string in a frame, as a view of the frame, and what takes its place. */
type Change = [old: Buffer, fresh: string];

function changed(json: Buffer, changes: Change[]): Buffer {
  if (changes.length === 0) return json;
  let kept = 0;
  const parts = changes
    .toSorted(([a], [b]) => a.byteOffset - b.byteOffset)
    .flatMap(([old, fresh]) => {
      const start = old.byteOffset - json.byteOffset;
      const before = json.subarray(kept, start);
      kept = start + old.length;
      return [before, encode(fresh)];
    });
  return Buffer.concat([...parts, json.subarray(kept)]);
}

function isText(value: Buffer | undefined): value is Buffer {
  return value?.[0] === QUOTE && value.length <= MAX_TEXT_BYTES;
}

/** If the hub stores the output, byte offsets depend on this text's length, so none of it is held back. */
function write(stream: MaskingStream, text: string, stored: Buffer | undefined): string {
  return stored ? stream.writeAll(Buffer.from(text)).toString() : stream.writeText(text);
}

/** Holds back the end of each overlay in one subscription while it may be the start of a key. */
export class OverlayMasks {
  readonly #held = new Map<string, Held>();
  #timer: NodeJS.Timeout | undefined;

  /** `send` is called with held text that is released between two notifications. */
  constructor(
    private readonly masker: () => Masker,
    private readonly send: (delta: Delta) => void,
  ) {}

  /** For a read that no deltas follow. */
  static *inRead(masker: Masker, result: Buffer): Work<Buffer> {
    const masks = new OverlayMasks(
      () => masker,
      () => {},
    );
    return yield* masks.read(result);
  }

  /** The params to pass on. They are the same buffer unless text is held back or released. */
  *notification(method: string, params: Buffer): Work<Buffer> {
    if (this.masker().isEmpty) return params;
    if (method === 'overlay/delta') return yield* this.#delta(params);
    if (method === 'overlay/upserted') return yield* this.#overlays(params, IN_UPSERT);
    if (method === 'overlay/end' || method === 'overlay/reset') this.#release();
    return params;
  }

  /** The new reader gets as much of each overlay as the subscribers have, so that deltas fit both. */
  *read(result: Buffer): Work<Buffer> {
    return this.masker().isEmpty ? result : yield* this.#overlays(result, IN_READ);
  }

  /** Whether a delta with this JSON text passes unchanged: it holds no key, and neither begins nor continues one. */
  leavesAlone(json: Buffer, start: number, end: number): boolean {
    const masker = this.masker();
    if (masker.isEmpty) return true;
    const { matches, undecided } = masker.search(json.subarray(start, end));
    return matches.length + undecided.length + this.#held.size === 0;
  }

  *#delta(params: Buffer): Work<Buffer> {
    const found = yield* pick(params, DELTA);
    if (!isText(found.delta)) return params;
    const mayBeginKey = this.#mayBeginKey(found.delta);
    if (!mayBeginKey && this.#held.size === 0) return params;
    const key = String(small(found.key)).slice(0, MAX_KEY_CHARS);
    const field = small(found.field) === 'output' ? 'output' : 'text';
    const earlier = this.#held.get(key);
    if (!mayBeginKey && !earlier) return params;
    const stream = earlier?.stream ?? new MaskingStream(this.masker);
    const text = write(stream, (yield* parseBounded(found.delta)) as string, found.stored);
    this.#keep(key, { field, stream });
    return changed(params, [[found.delta, text]]);
  }

  *#overlays(json: Buffer, where: Shape<true>): Work<Buffer> {
    const overlays: Buffer[] = [];
    yield* scan(json, where, (_tag, start, end) => {
      if (overlays.length < MAX_STREAMS) overlays.push(json.subarray(start, end));
    });
    const changes: Change[] = [];
    for (const overlay of overlays) {
      const found = yield* pick(overlay, OVERLAY);
      const key = String(small(found.key)).slice(0, MAX_KEY_CHARS);
      const earlier = this.#held.get(key);
      this.#held.delete(key);
      if ((small(found.status) ?? 'inProgress') !== 'inProgress') continue;
      for (const field of FIELDS) {
        const old = found[field];
        if (!isText(old) || !this.#mayBeginKey(old)) continue;
        const stream = new MaskingStream(this.masker);
        const text = write(stream, (yield* parseBounded(old)) as string, found.stored);
        changes.push([old, text + (earlier ? stream.follow(earlier.stream).toString() : '')]);
        this.#keep(key, { field, stream });
      }
    }
    return changed(json, changes);
  }

  /** Checks the string's JSON text, so that most strings are never decoded. */
  #mayBeginKey(string: Buffer): boolean {
    const masker = this.masker();
    const ending = string.subarray(Math.max(1, string.length - 1 - masker.longestBytes), -1);
    return masker.search(ending).undecidedFrom < ending.length;
  }

  #keep(key: string, held: Held): void {
    this.#held.delete(key);
    if (held.stream.isSettled) return;
    const [oldest] = this.#held.set(key, held).keys();
    if (this.#held.size > MAX_STREAMS) this.#held.delete(oldest!);
    this.#timer = this.#timer?.refresh();
    this.#timer ??= setTimeout(() => this.#release(), RELEASE_AFTER_MS).unref();
  }

  #release(): void {
    for (const [key, { field, stream }] of this.#held) {
      const delta = stream.release().toString();
      if (delta) this.send({ key, field, delta });
    }
  }
}
