import { statfsSync } from 'node:fs';
import { errorCode } from './files.ts';

export const DISK_FULL = "The host's disk is full. Free some space on it, then try again.";
const QUOTA_USED = "The user's disk quota on the host is used up. Free some space, then try again.";
const NEARLY_NOTHING_BYTES = 64 * 1024;

export function isFullDisk(error: unknown): boolean {
  return ['ENOSPC', 'EDQUOT'].includes(errorCode(error) ?? '');
}

/** An error's message, reworded to say so if the cause is a full disk. */
export function describeFailure(error: unknown): string {
  if (!isFullDisk(error)) return (error as Error).message;
  return errorCode(error) === 'EDQUOT' ? QUOTA_USED : DISK_FULL;
}

/** For a process that died with no room to log why. */
export function isOnFullDisk(path: string): boolean {
  const { bavail, bsize, files, ffree } = statfsSync(path);
  return bavail * bsize < NEARLY_NOTHING_BYTES || (files > 0 && ffree === 0);
}
