import { spawnSync } from 'node:child_process';
import { closeSync, constants, existsSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode } from './files.ts';

type LockKind = 'shared' | 'exclusive';

const RETRY_MS = 50;
const FLOCK_TIMEOUT_MS = 10_000;
/** O_SHLOCK and O_EXLOCK, which Node does not export. */
const DARWIN_LOCK_FLAGS = { shared: 0x10, exclusive: 0x20 };

/**
 * Takes a kernel lock that lasts until this process ends, and returns its descriptor, or undefined
 * if another process kept it for `waitMs`. Node opens files close-on-exec, so no child inherits it.
 */
export async function holdLock(path: string, waitMs: number): Promise<number | undefined> {
  const deadline = performance.now() + waitMs;
  for (;;) {
    const descriptor = tryLock(path, constants.O_RDWR | constants.O_CREAT, 'exclusive');
    if (descriptor !== undefined || performance.now() >= deadline) return descriptor;
    await sleep(RETRY_MS);
  }
}

/** Tests with a shared lock, so that two callers do not mistake each other for the holder. */
export function isLockHeld(path: string): boolean {
  if (!existsSync(path)) return false;
  const descriptor = tryLock(path, constants.O_RDONLY, 'shared');
  if (descriptor !== undefined) closeSync(descriptor);
  return descriptor === undefined;
}

function tryLock(path: string, flags: number, kind: LockKind): number | undefined {
  if (process.platform === 'darwin') return tryLockOnOpen(path, flags, kind);
  const descriptor = openSync(path, flags, 0o600);
  // The lock belongs to the open file, so it stays with this process after flock(1) has exited.
  const { status, error, stderr } = spawnSync('flock', [kind === 'shared' ? '-sn' : '-xn', '3'], {
    stdio: ['ignore', 'ignore', 'pipe', descriptor],
    timeout: FLOCK_TIMEOUT_MS,
    encoding: 'utf8',
  });
  if (status === 0) return descriptor;
  closeSync(descriptor);
  if (status === 1) return undefined;
  const cause = error?.message ?? stderr.trim();
  throw new Error(`cannot lock ${path}: ${cause}. The hub needs flock(1) and a local file system.`);
}

function tryLockOnOpen(path: string, flags: number, kind: LockKind): number | undefined {
  try {
    return openSync(path, flags | constants.O_NONBLOCK | DARWIN_LOCK_FLAGS[kind], 0o600);
  } catch (error) {
    if (errorCode(error) === 'EAGAIN') return undefined;
    throw error;
  }
}
