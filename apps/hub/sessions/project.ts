import { createHash } from 'node:crypto';

const BASE62 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
const HASH_LENGTH = 10;
const MAX_SLUG_LENGTH = 80 - HASH_LENGTH - 1;

/** A project is a working directory. Its key is the same on every host that runs this hub. */
export function projectKeyOf(cwd: string): string {
  const words = cwd.match(/[A-Za-z0-9]+/g) ?? ['root'];
  const digest = createHash('sha256').update(cwd).digest().subarray(0, HASH_LENGTH);
  const hash = Array.from(digest, (byte) => BASE62[byte % BASE62.length]).join('');
  return `${words.join('-').slice(-MAX_SLUG_LENGTH).replace(/^-/, '')}-${hash}`;
}
