import {
  appendFileSync,
  closeSync,
  createReadStream,
  existsSync,
  fdatasyncSync,
  ftruncateSync,
  openSync,
} from 'node:fs';
import { splitLines } from '#appwire/lines';
import { parseJson } from '#hub/host/files';

export interface LogReader<Line> {
  isLine(value: unknown): value is Line;
  apply(line: Line, bytes: number): void;
  /** Called for a line that cannot be parsed. A blank line has no `lineNumber`, because nothing was lost. */
  skip(bytes: number, lineNumber?: number): void;
}

/** Reads a file of JSON lines, ignoring a last one that a crash left unfinished. */
export async function readLog<Line>(path: string, reader: LogReader<Line>): Promise<void> {
  if (!existsSync(path)) return;
  let lineNumber = 0;
  const feed = splitLines((text, bytes) => {
    lineNumber += 1;
    const line = parseJson(text);
    if (reader.isLine(line)) reader.apply(line, bytes + 1);
    else reader.skip(bytes + 1, text.trim() === '' ? undefined : lineNumber);
  });
  for await (const chunk of createReadStream(path)) feed(chunk as Buffer);
}

/** Returns the line's size once it is on disk. `wholeBytes` is the size of the lines before it. */
export function appendToLog(path: string, wholeBytes: number, line: object): number {
  const bytes = Buffer.from(`${JSON.stringify(line)}\n`);
  const descriptor = openSync(path, 'a', 0o600);
  try {
    // Removes what a crash or a failed write left of an earlier line.
    ftruncateSync(descriptor, wholeBytes);
    appendFileSync(descriptor, bytes);
    fdatasyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
  return bytes.length;
}
