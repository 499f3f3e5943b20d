import { isUtf8 } from 'node:buffer';
import { BIG_FRAME_BYTES, type Intake } from './intake.ts';
import { MAX_FRAME_BYTES } from './protocol.ts';
import type { Work } from './work.ts';

const NEWLINE = 0x0a;
/** Runs of this many chunks are joined, or a line sent byte by byte would cost far more than its size. */
const MAX_LOOSE_CHUNKS = 1024;

const LINES_PER_STEP = 16;

/** Handles the line at `start` and returns where the next begins. If it cannot do that quickly, it returns `start`. */
export type TakeLine = (lines: Buffer, start: number) => number;

function* joined(chunks: Buffer[], size: number): Work<Buffer> {
  const line = Buffer.allocUnsafe(size);
  let at = 0;
  for (let chunk = chunks.pop(); chunk; chunk = chunks.pop()) {
    at += chunk.length;
    chunk.copy(line, size - at);
    if (size > BIG_FRAME_BYTES) yield;
  }
  return line;
}

/** A WebSocket client hangs up on text that is not UTF-8, so none may pass. */
function wellFormed(line: Buffer): Buffer {
  if (isUtf8(line)) return line;
  if (line.length > BIG_FRAME_BYTES) throw new SyntaxError('a big frame is not UTF-8');
  return Buffer.from(line.toString());
}

/**
 * Returns a function that takes a byte stream's chunks and queues `onLine` for each whole line that `takeLine` leaves.
 * It throws once a line passes `maxBytes`.
 */
export function intakeLines(
  intake: Intake,
  onLine: (line: Buffer) => Work,
  takeLine: TakeLine,
  maxBytes: number = MAX_FRAME_BYTES,
): (chunk: Buffer) => void {
  let held: Buffer[] = [];
  let heldBytes = 0;
  let looseFrom = 0;
  let looseBytes = 0;

  const hold = (part: Buffer): void => {
    heldBytes += part.length;
    if (heldBytes - Number(part.at(-1) === NEWLINE) > maxBytes)
      throw new RangeError(`a frame is larger than ${maxBytes} bytes`);
    held.push(part);
    looseBytes += part.length;
    if (held.length - looseFrom < MAX_LOOSE_CHUNKS) return;
    if (looseBytes <= BIG_FRAME_BYTES) held.push(Buffer.concat(held.splice(looseFrom)));
    looseFrom = held.length;
    looseBytes = 0;
  };
  function* handleHeld(chunks: Buffer[], size: number): Work {
    yield* handleLines(chunks.length === 1 ? chunks[0]! : yield* joined(chunks, size));
  }
  /** Takes whole lines, each with its newline. */
  function* handleLines(given: Buffer): Work {
    const lines = wellFormed(given);
    for (let start = 0, count = 1; start < lines.length; count++) {
      const next = takeLine(lines, start);
      const end = next > start ? next : lines.indexOf(NEWLINE, start) + 1;
      if (next === start) yield* onLine(lines.subarray(start, end - 1));
      start = end;
      if (start < lines.length && (next !== end || count % LINES_PER_STEP === 0)) yield;
    }
  }

  // The whole lines of a chunk are queued and checked together, which costs far less than doing so for each.
  const runBytes = Math.min(maxBytes, BIG_FRAME_BYTES);
  return (chunk) => {
    for (let start = 0; start < chunk.length;) {
      const last = heldBytes > 0 ? -1 : chunk.lastIndexOf(NEWLINE, start + runBytes - 1);
      const end = (last >= start ? last : chunk.indexOf(NEWLINE, start)) + 1;
      hold(chunk.subarray(start, end || chunk.length));
      if (end === 0) return intake.arriving(heldBytes);
      const [chunks, size] = [held, heldBytes];
      held = [];
      heldBytes = looseFrom = looseBytes = 0;
      start = end;
      intake.arrived(size, handleHeld(chunks, size));
    }
  };
}
