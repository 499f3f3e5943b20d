import { chmod, lstat, mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { SetupError } from './errors.ts';

const WRITABLE_BY_OTHERS = 0o022;

export function currentUid(): number {
  if (!process.getuid) {
    throw new SetupError('Private servers need Linux or macOS. On Windows, run Drover in WSL.');
  }
  return process.getuid();
}

export function isRoot(): boolean {
  return currentUid() === 0;
}

/** Creates `dir` if need be, closes it to other users and returns its absolute path. */
export async function makePrivateDir(dir: string): Promise<string> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  await chmod(dir, 0o700);
  return resolve(dir);
}

/** In a shared temporary directory, anyone could have taken a predictable name first. */
export async function assertOwnDir(dir: string, nextStep: string): Promise<void> {
  const stats = await lstat(dir);
  if (!stats.isDirectory() || stats.uid !== currentUid() || stats.mode & WRITABLE_BY_OTHERS) {
    throw new SetupError(`${dir} is not a directory that only you can change. ${nextStep}`);
  }
}
