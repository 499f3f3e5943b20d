import { join } from 'node:path';
import { installCondaPackages } from '#embedded/installers';
import { installedOnce } from './installed-once.ts';

/** The `bin` of a private installation of conda-forge's packages, such as `nodejs=26`. */
export async function condaPrograms(...packages: string[]) {
  const label = `test-conda-${packages.join('+').replaceAll('=', '')}`;
  const installed = await installedOnce(label, ({ prefix, workDir }) =>
    // One level down, where Drover does not look for its own Postgres and Redis.
    installCondaPackages(packages, { prefix: join(prefix, 'env'), workDir }),
  );
  return join(installed, 'env/bin');
}
