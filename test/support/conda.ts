import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { installCondaPackages } from '#embedded/installers';
import { completePrefixes, createPrefix, markComplete } from '#embedded/prefixes';
import { makeScratchDir } from '#embedded/scratch';

/** The `bin` of a private installation of conda-forge's packages, such as `nodejs=26`. */
export async function condaPrograms(...packages: string[]) {
  const label = `test-conda-${packages.join('+').replaceAll('=', '')}`;
  const cached = (await completePrefixes()).find(
    (prefix) => basename(prefix).replace(/-\w+$/, '') === label,
  );
  if (cached) return join(cached, 'env/bin');

  const prefix = await createPrefix(label);
  const workDir = await makeScratchDir('drover-conda');
  // One level down, where Drover does not look for its own Postgres and Redis.
  await installCondaPackages(packages, { prefix: join(prefix, 'env'), workDir }).finally(() =>
    rm(workDir, { recursive: true }),
  );
  await markComplete(prefix);
  return join(prefix, 'env/bin');
}
