import { mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Leaves room for the unix sockets that servers and hubs create further down. */
const MAX_PARENT_BYTES = 32;

/** A new directory with a short path, closed to other users. The caller removes it. */
export async function makeScratchDir(prefix: string): Promise<string> {
  const preferred = await realpath(tmpdir());
  const parent =
    Buffer.byteLength(preferred) <= MAX_PARENT_BYTES ? preferred : await realpath('/tmp');
  return mkdtemp(join(parent, prefix.endsWith('-') ? prefix : `${prefix}-`));
}
