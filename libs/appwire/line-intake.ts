import { isUtf8 } from 'node:buffer';
import { BIG_FRAME_BYTES, type FrameWork, type Intake } from './intake.ts';
import { MAX_FRAME_BYTES } from './protocol.ts';
import type { Work } from './work.ts';

const NEWLINE = 0x0a;
/** Runs of this many chunks are joined, or a line sent byte by byte would cost far more than its size. */
const MAX_LOOSE_CHUNKS = 1024;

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
 * Returns a function that takes a byte stream's chunks and queues `onLine` for each whole line.
 * It throws once a line passes `maxBytes`.
 */
export function intakeLines(
  intake: Intake,
  onLine: (line: Buffer) => FrameWork,
  maxBytes: number = MAX_FRAME_BYTES,
): (chunk: Buffer) => void {
  let held: Buffer[] = [];
  let heldBytes = 0;
  let looseFrom = 0;
  let looseBytes = 0;

  const hold = (part: Buffer): void => {
    heldBytes += part.length;
    if (heldBytes > maxBytes) throw new RangeError(`a frame is larger than ${maxBytes} bytes`);
    held.push(part);
    looseBytes += part.length;
    if (held.length - looseFrom < MAX_LOOSE_CHUNKS) return;
    if (looseBytes <= BIG_FRAME_BYTES) held.push(Buffer.concat(held.splice(looseFrom)));
    looseFrom = held.length;
    looseBytes = 0;
  };
  function* handle(chunks: Buffer[], size: number): FrameWork {
    const line = chunks.length === 1 ? chunks[0]! : yield* joined(chunks, size);
    return yield* onLine(wellFormed(line));
  }

  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      hold(chunk.subarray(start, end));
      const [chunks, size] = [held, heldBytes];
      held = [];
      heldBytes = looseFrom = looseBytes = 0;
      start = end + 1;
      intake.arrived(size, handle(chunks, size));
    }
    if (start === chunk.length) return;
    hold(chunk.subarray(start));
    intake.arriving(heldBytes);
  };
}
