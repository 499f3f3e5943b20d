import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { completePrefixes, createPrefix, markComplete, programsDir } from '#embedded/prefixes';
import { makeScratchDir } from '#embedded/scratch';
import { waitUntil } from '#embedded/wait';

const INSTALL_TIMEOUT_MS = 15 * 60_000;

type Install = (where: { prefix: string; workDir: string }) => Promise<void>;

/** The private installation with this label. Test files that want it at once share one download. */
export async function installedOnce(label: string, install: Install) {
  const find = async () =>
    (await completePrefixes()).find((prefix) => basename(prefix).replace(/-\w+$/, '') === label);
  const cached = await find();
  if (cached) return cached;

  // An abstract socket is a lock that ends with its process.
  const lock = createServer();
  const takeLock = () =>
    once(lock.listen(`\0${label}:${programsDir()}`.slice(0, 100)), 'listening').then(
      () => true,
      (error) => error.code !== 'EADDRINUSE',
    );
  await waitUntil(takeLock, INSTALL_TIMEOUT_MS);
  try {
    return (await find()) ?? (await installAnew(label, install));
  } finally {
    lock.close();
  }
}

async function installAnew(label: string, install: Install) {
  const prefix = await createPrefix(label);
  const workDir = await makeScratchDir('drover-download');
  await install({ prefix, workDir }).finally(() => rm(workDir, { recursive: true }));
  await markComplete(prefix);
  return prefix;
}
