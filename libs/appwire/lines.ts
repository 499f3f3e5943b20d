import { MAX_FRAME_BYTES } from './protocol.ts';

const NEWLINE = 0x0a;

/**
 * Returns a function that takes a byte stream's chunks and calls `onLine` for each whole line.
 * It throws once a line passes `maxBytes`, which node:readline cannot do.
 */
export function splitLines(
  onLine: (line: string, bytes: number) => void,
  maxBytes: number = MAX_FRAME_BYTES,
): (chunk: Buffer) => void {
  let held: Buffer[] = [];
  let heldBytes = 0;

  const hold = (part: Buffer): void => {
    heldBytes += part.length;
    if (heldBytes > maxBytes) throw new RangeError(`a frame is larger than ${maxBytes} bytes`);
    held.push(part);
  };

  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      hold(chunk.subarray(start, end));
      const line = Buffer.concat(held, heldBytes);
      held = [];
      heldBytes = 0;
      start = end + 1;
      onLine(line.toString(), line.length);
    }
    if (start < chunk.length) hold(chunk.subarray(start));
  };
}
