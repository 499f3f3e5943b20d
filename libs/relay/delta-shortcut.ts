import { BIG_FRAME_BYTES } from '#appwire/intake';
import { QUOTE, stringStop } from '#appwire/json-tokens';
import { packRange } from '#appwire/packet';
import { type Parts, pick, shapeOf } from '#appwire/splice';
import type { Work } from '#appwire/work';
import type { Feed } from './feed.ts';

export const DELTA_METHOD = 'overlay/delta';

const MAX_STREAMS = 256;
const MAX_HEAD_BYTES = 1024;
const MAX_TEXT_BYTES = 16 * 1024;
const TEXT = shapeOf({ delta: 'text' });
const TEXT_OPENING = Buffer.from('"delta":"');
const [CLOSE, NEWLINE] = [0x7d, 0x0a];
/** What follows the text: `"}}`. */
const ENDING_BYTES = 3;

interface Stream {
  /** A frame's bytes before its text, as the host sends them and as clients get them. */
  readonly head: DataView;
  readonly rewritten: Buffer;
  readonly feed: Feed;
  /** Whether the feed and the masked keys are still those that the head was checked against. */
  readonly isCurrent: () => boolean;
}

function viewOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}

/** Four bytes at a time, which for a head is several times as fast as `Buffer.compare`. */
function hasAt(bytes: DataView, start: number, head: DataView): boolean {
  const last = head.byteLength - 4;
  if (start + last + 4 > bytes.byteLength) return false;
  for (let at = 0; at < last; at += 4) {
    if (bytes.getInt32(start + at, true) !== head.getInt32(at, true)) return false;
  }
  return bytes.getInt32(start + last, true) === head.getInt32(last, true);
}

/**
 * The deltas of one stream differ only in their text. Once one has been checked and rewritten in full, the next needs
 * only its head compared and its text checked. Whatever does not fit takes the full way, in its place in the order.
 */
export class DeltaShortcut {
  /** By their heads. */
  readonly #streams = new Map<string, Stream>();
  #last: Stream | undefined;
  #chunk: { lines: Buffer; view: DataView } | undefined;

  /** `params` is a view of `frame`, and `message` is what clients were sent for it. */
  *learn(
    frame: Buffer,
    params: Buffer,
    message: Parts,
    to: Pick<Stream, 'feed' | 'isCurrent'>,
  ): Work {
    const end = frame.length - ENDING_BYTES;
    if (end > MAX_TEXT_BYTES || frame[end] !== QUOTE) return;
    const { text } = yield* pick(params, TEXT);
    const start = text ? text.byteOffset - frame.byteOffset + 1 : Infinity;
    if (start > MAX_HEAD_BYTES || start + text!.length - 2 !== end) return;
    // Copies, which do not keep the whole chunk in memory.
    const head = Buffer.from(frame.subarray(0, start));
    const rewritten = Buffer.concat(message).subarray(0, start - frame.length);
    if (this.#streams.size >= MAX_STREAMS) this.#streams.clear();
    this.#last = { head: viewOf(head), rewritten, feed: to.feed, isCurrent: to.isCurrent };
    this.#streams.set(head.toString('latin1'), this.#last);
  }

  /** Delivers the line at `start` and returns where the next begins, or else returns `start`. */
  take(lines: Buffer, start: number): number {
    const stream = this.#streamAt(lines, start);
    if (!stream?.isCurrent()) return start;
    const from = start + stream.head.byteLength;
    const end = stringStop(lines, from, from + MAX_TEXT_BYTES);
    const isWhole =
      lines[end] === QUOTE &&
      lines[end + 1] === CLOSE &&
      lines[end + 2] === CLOSE &&
      lines[end + 3] === NEWLINE;
    if (!isWhole || !stream.feed.masks.leavesAlone(lines, from, end)) return start;
    stream.feed.deliver(DELTA_METHOD, packRange(stream.rewritten, lines, from, end + ENDING_BYTES));
    return end + ENDING_BYTES + 1;
  }

  #streamAt(lines: Buffer, start: number): Stream | undefined {
    // A big frame is no use here, and must not be kept.
    if (!this.#last || lines.length > BIG_FRAME_BYTES) return undefined;
    if (lines !== this.#chunk?.lines) this.#chunk = { lines, view: viewOf(lines) };
    if (hasAt(this.#chunk.view, start, this.#last.head)) return this.#last;
    const opening = lines.subarray(start, start + MAX_HEAD_BYTES).indexOf(TEXT_OPENING);
    if (opening < 0) return undefined;
    const stream = this.#streams.get(
      lines.toString('latin1', start, start + opening + TEXT_OPENING.length),
    );
    this.#last = stream ?? this.#last;
    return stream;
  }
}
