import { createReadStream } from 'node:fs';
import { addAbortSignal, type Readable } from 'node:stream';
import { DroverError, invalidRequest } from '#api/error';

/** A password manager at the other end of a pipe may be waiting for its owner. */
const READ_TIMEOUT_MS = 5 * 60_000;

export function unreadable(name: string, error: unknown): DroverError {
  const reasons: Record<string, string> = {
    ENOENT: 'it does not exist',
    EACCES: 'permission is denied',
    EISDIR: 'it is a directory',
    ABORT_ERR: 'its end did not arrive in time',
  };
  const { code = '', message } = error as NodeJS.ErrnoException;
  return invalidRequest(`Cannot read ${name}: ${reasons[code] ?? message}.`);
}

async function readBounded(source: Readable, name: string, maxKib: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of addAbortSignal(AbortSignal.timeout(READ_TIMEOUT_MS), source)) {
      bytes += (chunk as Buffer).length;
      if (bytes > maxKib * 1024) break;
      chunks.push(chunk as Buffer);
    }
  } catch (error) {
    throw unreadable(name, error);
  }
  if (bytes <= maxKib * 1024) return Buffer.concat(chunks).toString();
  const message = `There is more than ${maxKib} KiB in ${name}.`;
  throw new DroverError('too_large', message, 'Check that it is the right input.');
}

export function readTextFile(path: string, maxKib: number): Promise<string> {
  return readBounded(createReadStream(path), path, maxKib);
}

export function readStdin(maxKib: number): Promise<string> {
  return readBounded(process.stdin, 'standard input', maxKib);
}
