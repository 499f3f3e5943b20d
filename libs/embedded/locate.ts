import { realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { atLeast, CATALOG, describePrograms, type ProgramName, type Version } from './catalog.ts';
import { SetupError } from './errors.ts';
import { manualInstallCommand } from './installers.ts';
import { completePrefixes } from './prefixes.ts';
import { run } from './run.ts';
import { entriesOf, installedProgramDirs, isExecutable, toolEnv } from './search-path.ts';

export interface Program {
  path: string;
  version: Version;
  /** All the environment it needs; the caller's own must not configure a private server. */
  env: NodeJS.ProcessEnv;
  /** Set when Drover installed it. */
  prefix?: string;
}

/** The first usable copy that passes `accept`. The system's copies come before those that Drover installed. */
export async function findProgram(
  name: ProgramName,
  accept: (program: Program) => boolean = () => true,
): Promise<Program | undefined> {
  for await (const program of copiesIn(await installedProgramDirs(), name)) {
    if (accept(program)) return program;
  }
  for (const prefix of await completePrefixes()) {
    const program = await findInPrefix(prefix, name);
    if (program && accept(program)) return program;
  }
  return undefined;
}

export async function requireProgram(name: ProgramName): Promise<Program> {
  const program = await findProgram(name);
  if (program) return program;
  throw new SetupError(
    `${describePrograms([name])} is not installed. Run: ${await manualInstallCommand([name])}`,
  );
}

export async function findInPrefix(
  prefix: string,
  name: ProgramName,
): Promise<Program | undefined> {
  const dirs = [
    ...['bin', 'usr/bin', 'usr/sbin'].map((dir) => join(prefix, dir)),
    ...(await entriesOf(join(prefix, 'usr/lib/postgresql'))).map((root) => join(root, 'bin')),
  ];
  // Unpacked Debian packages do not know where their libraries went.
  const libraries = await Promise.all(
    ['usr/lib', 'lib'].map((dir) => entriesOf(join(prefix, dir), /-linux-gnu/)),
  );
  for await (const program of copiesIn(dirs, name, libraries.flat())) return { ...program, prefix };
  return undefined;
}

async function* copiesIn(
  dirs: readonly string[],
  name: ProgramName,
  libraryDirs: readonly string[] = [],
): AsyncGenerator<Program> {
  const { executables, companion, minimum } = CATALOG[name];
  const env = {
    ...toolEnv(),
    ...(libraryDirs.length > 0 && { LD_LIBRARY_PATH: libraryDirs.join(':') }),
  };
  for (const candidate of dirs.flatMap((dir) => executables.map((file) => join(dir, file)))) {
    if (!(await isExecutable(candidate))) continue;
    // Follows a link to find the companion, but not to another name, because Redis behaves differently by its name.
    const target = await realpath(candidate);
    const path = basename(target) === basename(candidate) ? target : candidate;
    if (companion && !(await isExecutable(join(dirname(path), companion)))) continue;
    const version = await readVersion(name, path, env);
    if (version && atLeast(version, minimum)) yield { path, version, env };
  }
}

async function readVersion(
  name: ProgramName,
  path: string,
  env: NodeJS.ProcessEnv,
): Promise<Version | undefined> {
  const { versionFlag, versionPattern } = CATALOG[name];
  const output = await run([path, versionFlag], { env, cwd: '/' }).catch(String);
  const match = versionPattern.exec(output);
  return match ? [Number(match[1]), Number(match[2] ?? 0)] : undefined;
}
