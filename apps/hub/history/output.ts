// The files that hold tools' whole outputs, one for each tool call.
import { isUtf8 } from 'node:buffer';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { CUT_NOTICE, cutCharacterLength, type StoredOutput } from '#appwire/output';
import type { ThreadItem } from '#appwire/threads';

/** An item carries an output whole up to this size, and only its tail after that. */
export const MAX_CARRIED_BYTES = 256 * 1024;
const TAIL_BYTES = 192 * 1024;

export type OutputRange = Pick<StoredOutput, 'id' | 'start' | 'end' | 'repeatedBytes'>;

export interface Excerpt {
  output: string;
  drover: { output: StoredOutput };
}

export const outputsPath = (directory: string): string => join(directory, 'output');
export const outputPath = (directory: string, id: string): string =>
  join(outputsPath(directory), id);

/** Fewer bytes than were asked for come back if the file ends first. */
export function readBytes(path: string, start: number, length: number): Buffer {
  if (length <= 0) return Buffer.alloc(0);
  const descriptor = fs.openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, length, start));
  } finally {
    fs.closeSync(descriptor);
  }
}

export function sizeOf(path: string): number {
  return fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** The part of this range of output that is stored in the item itself. */
export function excerptOf(directory: string, range: OutputRange): Excerpt {
  const { id, start, end } = range;
  const from = end - start > MAX_CARRIED_BYTES ? end - TAIL_BYTES : start;
  const bytes = readBytes(outputPath(directory, id), from, end - from);
  if (from === start) {
    return { output: bytes.toString(), drover: { output: { ...range, isExact: isUtf8(bytes) } } };
  }
  const skipped = cutCharacterLength(bytes);
  return {
    output: CUT_NOTICE + bytes.toString('utf8', skipped),
    drover: { output: { ...range, isExact: false, omittedBytes: from + skipped - start } },
  };
}

/** The writing side of one output. A tool that prints nothing gets no file. */
export class OutputFile {
  readonly id = randomBytes(6).toString('hex');
  readonly path: string;
  size = 0;
  #descriptor: number | undefined;

  constructor(directory: string) {
    this.path = outputPath(directory, this.id);
  }

  append(bytes: Buffer): void {
    if (bytes.length === 0) return;
    if (this.#descriptor === undefined) {
      fs.mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      this.#descriptor = fs.openSync(this.path, 'ax', 0o600);
    }
    // When the disk fills, part of a write may succeed, and those bytes must be counted.
    for (let written = 0; written < bytes.length;) {
      const length = fs.writeSync(this.#descriptor, bytes, written);
      written += length;
      this.size += length;
    }
  }

  sync(): void {
    if (this.#descriptor !== undefined) fs.fdatasyncSync(this.#descriptor);
  }

  close(): void {
    if (this.#descriptor !== undefined) fs.closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }
}

/** Gives a fork the outputs of the items that it copied. Links take no space. */
export function linkOutputs(items: ThreadItem[], from: string, to: string): void {
  const ids = items.flatMap((item) => item.drover?.output?.id ?? []);
  for (const id of ids.filter((each) => fs.existsSync(outputPath(from, each)))) {
    fs.mkdirSync(outputsPath(to), { recursive: true, mode: 0o700 });
    fs.linkSync(outputPath(from, id), outputPath(to, id));
  }
}

/** Marks a tool call as ended when its end was never recorded, and keeps what it had printed. */
export function cutShort(item: ThreadItem, directory: string): ThreadItem {
  const id = item.drover?.output?.id;
  const end = id === undefined ? 0 : sizeOf(outputPath(directory, id));
  const printed = id === undefined ? {} : excerptOf(directory, { id, start: 0, end });
  return { ...item, ...printed, status: 'interrupted' };
}
