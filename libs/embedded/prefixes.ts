// Private installations. Each gets a directory of its own and counts only once it is marked
// complete, so simultaneous or interrupted installs need no lock.
import { existsSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { assertOwnDir, currentUid } from './ownership.ts';
import { entriesOf } from './search-path.ts';

// This file is never read. So a cleaner of unused temporary files deletes it no later than the programs, which are then
// installed again.
const COMPLETE_MARKER = '.complete';

/** Outside the home directory, which tests leave alone and root's Postgres cannot enter. */
export function programsDir(): string {
  return resolve(process.env.DROVER_PROGRAMS_DIR || `/var/tmp/drover-programs-${currentUid()}`);
}

export async function completePrefixes(): Promise<string[]> {
  if (!existsSync(programsDir())) return [];
  await assertTrusted();
  const prefixes = await entriesOf(programsDir());
  return prefixes.filter((prefix) => existsSync(join(prefix, COMPLETE_MARKER)));
}

/** Returns an empty directory that every account may read. */
export async function createPrefix(label: string): Promise<string> {
  const created = await mkdir(programsDir(), { recursive: true, mode: 0o755 });
  await assertTrusted();
  if (created) await chmod(programsDir(), 0o755);
  const prefix = await mkdtemp(join(programsDir(), `${label}-`));
  await chmod(prefix, 0o755);
  return prefix;
}

export function markComplete(prefix: string): Promise<void> {
  return writeFile(join(prefix, COMPLETE_MARKER), '');
}

function assertTrusted(): Promise<void> {
  return assertOwnDir(programsDir(), 'Remove it, or set DROVER_PROGRAMS_DIR to one that is.');
}
