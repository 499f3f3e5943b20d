import { access, constants, readdir } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';

export const SYSTEM_PATH = ['/usr/bin', '/bin', '/usr/sbin', '/sbin'] as const;

const HOMEBREW_PREFIXES = ['/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew'];

/** A bare environment in which the system's tools are found, whatever PATH leaves out. */
export function toolEnv(): NodeJS.ProcessEnv {
  return { PATH: [...splitPath(process.env.PATH), ...SYSTEM_PATH].join(':'), LC_ALL: 'C' };
}

export function isExecutable(path: string): Promise<boolean> {
  return access(path, constants.X_OK).then(
    () => true,
    () => false,
  );
}

/** The entries of `dir` whose names match, highest version first; none if it cannot be read. */
export async function entriesOf(dir: string, pattern = /^/): Promise<string[]> {
  const names = await readdir(dir).catch(() => []);
  return names
    .filter((name) => pattern.test(name))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => join(dir, name));
}

export async function findOnPath(command: string): Promise<string | undefined> {
  for (const dir of splitPath(process.env.PATH)) {
    if (await isExecutable(join(dir, command))) return join(dir, command);
  }
  return undefined;
}

/** Directories that may hold a server installed by someone else, in order of preference. */
export async function installedProgramDirs(): Promise<string[]> {
  const { DROVER_PROGRAMS_PATH, HOMEBREW_PREFIX, PATH } = process.env;
  if (DROVER_PROGRAMS_PATH !== undefined) return splitPath(DROVER_PROGRAMS_PATH);

  const homebrew = [...splitPath(HOMEBREW_PREFIX), ...HOMEBREW_PREFIXES];
  const postgresRoots = await Promise.all([
    entriesOf('/usr/lib/postgresql'),
    entriesOf('/usr', /^pgsql-/),
    ...homebrew.map((prefix) => entriesOf(join(prefix, 'opt'), /^postgresql/)),
  ]);
  return [
    ...splitPath(PATH),
    ...postgresRoots.flat().map((root) => join(root, 'bin')),
    ...SYSTEM_PATH,
    ...homebrew.flatMap((prefix) => [join(prefix, 'bin'), join(prefix, 'sbin')]),
  ];
}

function splitPath(path = ''): string[] {
  return path.split(':').filter((dir) => isAbsolute(dir));
}
