import { constants, open, realpath } from 'node:fs/promises';
import { relative, resolve, sep } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { WireCode, type WireError, wireError } from '#appwire/errors';
import { notFound } from '#hub/refusals';
import { errorCode } from './files.ts';

/** Without O_NONBLOCK, opening a named pipe would wait for a writer. */
const OPEN_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export interface FileContent {
  bytes: Buffer;
  size: number;
  /** Unix milliseconds. */
  modifiedAt: number;
}

/** Reads the start of a regular file that lies under `root` once every link is followed. */
export async function readInside(
  root: string,
  path: string,
  maxBytesFor: (size: number) => number,
): Promise<FileContent> {
  const unreadable = (error: unknown): never => {
    const quoted = JSON.stringify(path);
    throw notFound(`cannot read ${quoted} in the session's directory (${errorCode(error)})`);
  };
  const realRoot = await realpath(root).catch(unreadable);
  const named = resolve(root, path);
  if (!isUnder(root, named) && !isUnder(realRoot, named)) throw leadsOutside(path);
  const real = await realpath(named).catch(unreadable);
  if (!isUnder(realRoot, real)) throw leadsOutside(path);

  const file = await open(real, OPEN_FLAGS).catch(unreadable);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw notFound(`${JSON.stringify(path)} is not a regular file`);
    const wanted = Math.min(stats.size, maxBytesFor(stats.size));
    const bytes =
      wanted === 0
        ? Buffer.alloc(0)
        : await buffer(file.createReadStream({ end: wanted - 1, autoClose: false }));
    // A file that shrank meanwhile is as long as what was read of it.
    const size = bytes.length < wanted ? bytes.length : stats.size;
    return { bytes, size, modifiedAt: Math.floor(stats.mtimeMs) };
  } finally {
    await file.close();
  }
}

function isUnder(root: string, path: string): boolean {
  return relative(root, path).split(sep)[0] !== '..';
}

function leadsOutside(path: string): WireError {
  const message = `${JSON.stringify(path)} leads out of the session's directory; name a file in it`;
  return wireError(WireCode.invalidParams, 'pathOutsideSession', message);
}
