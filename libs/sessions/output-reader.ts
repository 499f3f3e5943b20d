import { isUtf8 } from 'node:buffer';
import { readOutputPage, type StoredOutput, wholeCharacterLength } from '#appwire/output';
import type { Rpc } from '#client/rpc';
import { type OutputEvent, type OutputSpan, remember } from './transcript.ts';

const MAX_PIECE_BYTES = 64 * 1024;

export interface Piece {
  event: OutputEvent;
  /** The offset of the byte after it. */
  end: number;
}

export function bytesOf({ text, base64 }: OutputEvent): Buffer {
  return base64 === undefined ? Buffer.from(text) : Buffer.from(base64, 'base64');
}

/** The offset at which a reader who has the bytes before `given` continues. An agent may have replaced those bytes. */
function resumeAt(given: number, { start, repeatedBytes = 0 }: StoredOutput): number {
  return given === start ? start + repeatedBytes : Math.max(given, start);
}

function eventOf(turnId: string, bytes: Buffer): OutputEvent {
  const event = { type: 'output', turnId, text: bytes.toString() } as const;
  return isUtf8(bytes) ? event : { ...event, base64: bytes.toString('base64') };
}

/** The bytes of a span from `offset`, in pieces. It asks the host for what the span does not carry. */
export async function* readSpan(
  rpc: Rpc,
  ref: string,
  { turnId, output, text }: OutputSpan,
  offset: number,
): AsyncGenerator<Piece> {
  const { id, end, isExact } = output;
  const carried = Buffer.from(isExact && offset < end ? text : '');
  const carriedFrom = end - carried.length;
  let bytes = offset >= carriedFrom ? carried.subarray(offset - carriedFrom) : Buffer.alloc(0);
  for (let at = offset; at < end;) {
    if (bytes.length < Math.min(MAX_PIECE_BYTES, end - at)) {
      const from = at + bytes.length;
      const { data } = await rpc.withRetries((client) =>
        readOutputPage(client, ref, id, from, end),
      );
      const page = Buffer.from(data, 'base64').subarray(0, end - from);
      if (page.length === 0) return yield* endEarly(turnId, bytes, from, end);
      bytes = Buffer.concat([bytes, page]);
      continue;
    }
    const most = bytes.subarray(0, MAX_PIECE_BYTES);
    const length = at + most.length === end ? most.length : wholeCharacterLength(most);
    at += length;
    bytes = bytes.subarray(length);
    yield { event: eventOf(turnId, most.subarray(0, length)), end: at };
  }
}

/** The file is gone after a clear, and a hub that was rolled back may not serve it. */
function* endEarly(turnId: string, last: Buffer, from: number, end: number): Generator<Piece> {
  if (last.length > 0) yield { event: eventOf(turnId, last), end: from };
  const missingBytes = end - from;
  const text = `[${missingBytes} bytes of output could not be read from the host]\n`;
  yield { event: { type: 'output', turnId, text, missingBytes }, end };
}

/** Gives each byte of a session's outputs once, however their spans overlap. */
export class OutputReader {
  readonly #offsets = new Map<string, number>();

  constructor(
    private readonly rpc: Rpc,
    private readonly ref: string,
  ) {}

  /** Takes the bytes before `offset` as given. */
  skipTo(id: string, offset: number): void {
    remember(this.#offsets, id, offset);
  }

  async *read(span: OutputSpan): AsyncGenerator<Piece> {
    const { id } = span.output;
    const offset = resumeAt(this.#offsets.get(id) ?? 0, span.output);
    this.skipTo(id, offset);
    for await (const piece of readSpan(this.rpc, this.ref, span, offset)) {
      this.skipTo(id, piece.end);
      yield { ...piece, event: { ...piece.event, source: id } };
    }
  }
}
