// The package managers that Drover can drive. None of them starts or enables a service.
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { CATALOG, type ProgramName } from './catalog.ts';
import { SetupError } from './errors.ts';
import { isRoot } from './ownership.ts';
import { type Command, run } from './run.ts';
import { entriesOf, findOnPath } from './search-path.ts';
import { waitUntil } from './wait.ts';

const INSTALL_TIMEOUT_MS = 15 * 60_000;

export interface InstallJob {
  names: readonly ProgramName[];
  /** An empty directory to install into. */
  prefix: string;
  /** For downloads and caches; removed afterwards. */
  workDir: string;
}

export interface Installer {
  command: string;
  /** False when it installs to a place of its own. */
  usesPrefix: boolean;
  install(job: InstallJob): Promise<void>;
}

/** In order of preference. */
export const INSTALLERS: readonly Installer[] = [
  { command: 'micromamba', usesPrefix: true, install: installFromCondaForge },
  { command: 'apt-get', usesPrefix: true, install: installFromDebian },
  { command: 'brew', usesPrefix: false, install: installWithHomebrew },
];

function installFromCondaForge({ names, ...where }: InstallJob): Promise<void> {
  return installCondaPackages(
    names.map((name) => CATALOG[name].packages.conda),
    where,
  );
}

export async function installCondaPackages(
  packages: string[],
  { prefix, workDir }: Omit<InstallJob, 'names'>,
): Promise<void> {
  // micromamba keeps caches and a list of environments under HOME. The user's settings, such as
  // a proxy, are still read.
  const userSettings = join(homedir(), '.condarc');
  const env = {
    ...(existsSync(userSettings) && { CONDARC: userSettings }),
    ...process.env,
    HOME: workDir,
    XDG_CACHE_HOME: workDir,
    XDG_CONFIG_HOME: workDir,
    XDG_DATA_HOME: workDir,
    MAMBA_ROOT_PREFIX: join(workDir, 'mamba'),
    CONDA_PKGS_DIRS: join(workDir, 'packages'),
  };
  // It installs into an existing directory only if that looks like an environment.
  await mkdir(join(prefix, 'conda-meta'), { recursive: true });
  const channel = ['-c', 'conda-forge', '--override-channels'];
  await runInstaller(
    ['micromamba', 'install', '-y', '-q', '-p', prefix, ...channel, ...packages],
    env,
  );
}

function installFromDebian({ names, ...where }: InstallJob): Promise<void> {
  return unpackDebianPackages(
    names.map((name) => CATALOG[name].packages.apt),
    where,
  );
}

/** Unpacking needs no root, and skips the packages' scripts, which would enable services. */
export async function unpackDebianPackages(
  packages: string[],
  { prefix, workDir }: Omit<InstallJob, 'names'>,
): Promise<void> {
  const archives = join(workDir, 'archives');
  const lists = join(workDir, 'lists');
  for (const dir of [archives, lists]) await mkdir(join(dir, 'partial'), { recursive: true });
  const config = join(workDir, 'apt.conf');
  await writeFile(
    config,
    `Dir::Cache "${workDir}";
     Dir::Cache::Archives "${archives}";
     Dir::State::Lists "${lists}";
     Debug::NoLocking "true";
     APT::Install-Recommends "false";
     #clear APT::Update::Pre-Invoke;
     #clear APT::Update::Post-Invoke;
     #clear APT::Update::Post-Invoke-Success;
    `.replace(/^ +/gm, ''),
  );
  await runInstaller(['apt-get', '-c', config, '-qq', 'update']);

  // The Postgres and Redis packages only depend on the ones that hold the programs.
  const dependencies = await runInstaller(['apt-cache', '-c', config, 'depends', ...packages]);
  const holders = dependencies.match(/(?<=Depends: )(postgresql-\d+|redis-tools)$/gm) ?? [];
  const download = ['install', '--download-only', '--reinstall', '-y', '-qq'];
  await runInstaller(['apt-get', '-c', config, ...download, ...packages, ...holders]);
  for (const archive of await entriesOf(archives, /\.deb$/)) {
    await runInstaller(['dpkg', '-x', archive, prefix]);
  }
}

async function installWithHomebrew({ names }: InstallJob): Promise<void> {
  const packages = names.map((name) => CATALOG[name].packages.brew);
  const installed = await waitUntil(async () => {
    try {
      await runInstaller(['brew', 'install', ...packages]);
      return true;
    } catch (error) {
      // Homebrew fails instead of waiting while another process installs the same formula.
      if (/already locked|already in progress/.test(String(error))) return false;
      throw error;
    }
  }, INSTALL_TIMEOUT_MS);
  if (!installed) throw new SetupError('Another Homebrew process is still running.');
}

/** The umask is set because root's Postgres runs under another account, which must read it all. */
function runInstaller(command: Command, env = process.env): Promise<string> {
  return run(['/bin/sh', '-c', 'umask 022 && exec "$@"', 'sh', ...command], {
    env: { ...env, LC_ALL: 'C' },
    label: command[0],
    timeoutMs: INSTALL_TIMEOUT_MS,
  });
}

/** The one command with which the user can install `names` on this system. */
export async function manualInstallCommand(names: readonly ProgramName[]): Promise<string> {
  const sudo = isRoot() ? '' : 'sudo ';
  const commands = {
    apt: `${sudo}apt-get install`,
    dnf: `${sudo}dnf install`,
    apk: `${sudo}apk add`,
    pacman: `${sudo}pacman -S`,
    brew: 'brew install',
  };
  const manager = await systemPackageManager();
  return [commands[manager], ...names.map((name) => CATALOG[name].packages[manager])].join(' ');
}

async function systemPackageManager(): Promise<'apt' | 'dnf' | 'apk' | 'pacman' | 'brew'> {
  for (const manager of ['dnf', 'apk', 'pacman', 'brew'] as const) {
    if (await findOnPath(manager)) return manager;
  }
  return process.platform === 'darwin' ? 'brew' : 'apt';
}
