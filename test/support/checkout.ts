import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const REPOSITORY = join(import.meta.dirname, '../..');

/** What a clone would hold if the working tree were committed. */
export async function copyCheckout(destination: string) {
  const list = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const { stdout } = await promisify(execFile)('git', list, { cwd: REPOSITORY });
  for (const file of stdout.split('\0')) {
    const source = join(REPOSITORY, file);
    if (file && existsSync(source)) await cp(source, join(destination, file));
  }
}
