import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unpackDebianPackages } from '#embedded/installers';
import { findOnPath } from '#embedded/search-path';
import { installedOnce } from './installed-once.ts';

/** A program that only tests need: the installed one, or else Debian's package, unpacked privately. */
export async function debianProgram(name: string, packageName = name) {
  const installed = await findOnPath(name);
  if (installed) return installed;
  const unpacked = await installedOnce(`test-${name}`, async (where) => {
    await unpackDebianPackages([packageName], where);
    await writeLauncher(where.prefix, name);
  });
  return join(unpacked, name);
}

async function writeLauncher(prefix: string, name: string) {
  // Chromium's usr/bin holds only a launcher with absolute paths.
  const program = ['usr/lib/chromium', 'usr/sbin', 'usr/bin', 'bin']
    .map((dir) => join(prefix, dir, name))
    .find(existsSync);
  const libraries = `$(printf '%s:' '${prefix}'/usr/lib/*-gnu '${prefix}'/usr/lib/*-gnu/pulseaudio '${prefix}'/lib/*-gnu)${prefix}/usr/lib`;
  await writeFile(
    join(prefix, name),
    `#!/bin/sh\nLD_LIBRARY_PATH=${libraries} exec '${program}' "$@"\n`,
    { mode: 0o755 },
  );
}
