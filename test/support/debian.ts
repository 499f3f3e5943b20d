import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { unpackDebianPackages } from '#embedded/installers';
import { completePrefixes, createPrefix, markComplete } from '#embedded/prefixes';
import { makeScratchDir } from '#embedded/scratch';
import { findOnPath } from '#embedded/search-path';

/** A program that only tests need: the installed one, or else Debian's package, unpacked privately. */
export async function debianProgram(name: string, packageName = name) {
  const installed = await findOnPath(name);
  if (installed) return installed;
  const label = `test-${name}`;
  const cached = (await completePrefixes()).find((prefix) =>
    basename(prefix).startsWith(`${label}-`),
  );
  if (cached) return join(cached, name);

  const prefix = await createPrefix(label);
  const workDir = await makeScratchDir('drover-apt');
  await unpackDebianPackages([packageName], { prefix, workDir }).finally(() =>
    rm(workDir, { recursive: true }),
  );
  // Chromium's usr/bin holds only a launcher with absolute paths.
  const program = [`usr/lib/${name}`, 'usr/sbin', 'usr/bin', 'bin']
    .map((dir) => join(prefix, dir, name))
    .find(existsSync);
  const libraries = `$(printf '%s:' '${prefix}'/usr/lib/*-gnu '${prefix}'/usr/lib/*-gnu/pulseaudio '${prefix}'/lib/*-gnu)${prefix}/usr/lib`;
  await writeFile(
    join(prefix, name),
    `#!/bin/sh\nLD_LIBRARY_PATH=${libraries} exec '${program}' "$@"\n`,
    { mode: 0o755 },
  );
  await markComplete(prefix);
  return join(prefix, name);
}
