import type { Stats } from 'node:fs';
import { access, constants, mkdir, opendir, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import * as Type from 'typebox';
import { invalidParams } from '#hub/refusals';
import { listThreads } from '#hub/sessions/listing';
import type { SessionRegistry } from '#hub/sessions/registry';
import { Flag, method, type Methods, OptionalName, Path } from './method.ts';

const DEFAULT_COMPLETIONS = 100;
const MAX_COMPLETIONS = 1000;
const MAX_SCANNED_ENTRIES = 100_000;
const DEFAULT_RECENT_PROJECTS = 15;
const NOT_ABSOLUTE = 'the path must start with / or ~';

const Limit = Type.Optional(Type.Integer({ minimum: 0 }));
const CompleteParams = Type.Object({
  prefix: Type.Optional(Path),
  limit: Limit,
  includeFiles: Flag,
});
const ValidateParams = Type.Object({ path: Path, kind: OptionalName });

/** What a form needs to choose a session's working directory. */
export function pathMethods(sessions: SessionRegistry): Methods {
  return {
    'evener/paths/complete': method(CompleteParams, async ({ prefix, limit, includeFiles }) => {
      const count = Math.min(limit || DEFAULT_COMPLETIONS, MAX_COMPLETIONS);
      return { data: await complete(expandHome(prefix || '~'), count, includeFiles ?? false) };
    }),

    'evener/path/validate': method(ValidateParams, async ({ path: typed, kind = '' }) => {
      const expanded = expandHome(typed.trim());
      const found = kind === 'command' ? await findCommand(expanded) : expanded;
      const path = isAbsolute(found) ? resolve(found) : found;
      const error = await problemWith(path, kind);
      return { path, valid: error === undefined, error };
    }),

    'evener/dirs/create': method(Type.Object({ path: Path }), async (params) => {
      const expanded = expandHome(params.path.trim());
      if (!isAbsolute(expanded)) throw invalidParams(NOT_ABSOLUTE);
      const path = resolve(expanded);
      const firstMade = await mkdir(path, { recursive: true }).catch((error: Error) => {
        throw invalidParams(`cannot create the directory (${error.message}); choose another`);
      });
      return { path, created: firstMade !== undefined };
    }),

    'evener/projects/recent': method(Type.Object({ limit: Limit }), ({ limit }) => {
      const threads = sessions.all().map(({ thread }) => thread);
      const directories = listThreads(threads, { limit: threads.length }).map(({ cwd }) => cwd);
      return { data: [...new Set(directories)].slice(0, limit || DEFAULT_RECENT_PROJECTS) };
    }),
  };
}

function expandHome(path: string): string {
  return /^~(\/|$)/.test(path) ? `${homedir()}/${path.slice(2)}` : path;
}

function statOf(path: string): Promise<Stats | undefined> {
  return stat(path).catch(() => undefined);
}

function isAllowed(path: string, mode: number): Promise<boolean> {
  return access(path, mode).then(
    () => true,
    () => false,
  );
}

/** When files are included, directories end in a slash. Hidden names match only if the dot is typed. */
async function complete(prefix: string, limit: number, includeFiles: boolean): Promise<string[]> {
  if (!isAbsolute(prefix)) return [];
  const parent = prefix.slice(0, prefix.lastIndexOf('/') + 1);
  const typed = prefix.slice(parent.length).toLowerCase();
  const matches: string[] = [];
  let scanned = 0;
  for await (const entry of await opendir(parent).catch(() => [])) {
    if (++scanned > MAX_SCANNED_ENTRIES) break;
    const name = entry.name.toLowerCase();
    if (!name.startsWith(typed) || (name.startsWith('.') && typed === '')) continue;
    const path = join(parent, entry.name);
    const target = entry.isSymbolicLink() ? await statOf(path) : entry;
    if (target?.isDirectory()) matches.push(includeFiles ? `${path}/` : path);
    else if (includeFiles && target?.isFile()) matches.push(path);
  }
  return matches.sort().slice(0, limit);
}

async function findCommand(name: string): Promise<string> {
  if (name.includes('/')) return name;
  for (const directory of (process.env.PATH ?? '').split(delimiter)) {
    const path = join(directory, name);
    if ((await problemWith(path, 'command')) === undefined) return path;
  }
  return name;
}

async function problemWith(path: string, kind: string): Promise<string | undefined> {
  if (!isAbsolute(path)) return kind === 'command' ? 'no such command is on PATH' : NOT_ABSOLUTE;
  const stats = await statOf(path);
  if (kind === 'outputFile' || kind === 'output-file') {
    const parent = dirname(path);
    const fits = stats ? stats.isFile() : (await statOf(parent))?.isDirectory();
    const isWritable = fits && (await isAllowed(stats ? path : parent, constants.W_OK));
    return isWritable ? undefined : 'a file cannot be written there';
  }
  if (!stats) return 'nothing exists at this path';
  switch (kind) {
    case '':
      return undefined;
    case 'dir':
      return stats.isDirectory() ? undefined : 'this is not a directory';
    case 'file':
      return stats.isFile() ? undefined : 'this is not a file';
    case 'command':
    case 'executable':
      return stats.isFile() && (await isAllowed(path, constants.X_OK))
        ? undefined
        : 'this is not an executable file';
    default:
      throw invalidParams('kind must be dir, file, outputFile, executable or command');
  }
}
