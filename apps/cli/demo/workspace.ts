import { mkdir, mkdtemp, realpath, rm, rmdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { invalidRequest } from '#api/error';
import { makeScratchDir } from '#embedded/scratch';
import { startWatchdog } from '#embedded/watchdog';

const PREFIX = 'drover-demo-';

/** Every built file is directly in this directory, so it is found from any of them. */
export const DIST_DIR = dirname(fileURLToPath(import.meta.url));

// Runs if the demo is killed. Its servers are being stopped at the same moment and may write until
// they are gone, so this repeats until the directory stays away. Then it removes empty parents.
const REMOVE_AFTER_DEATH = `
[ -n "$server" ] || exit 0
rounds=0
while sleep 1; [ -e "$1" ] && [ $((rounds += 1)) -le 30 ]; do rm -rf "$1"; done
shift
[ $# -eq 0 ] || rmdir "$@"
`;

export interface Workspace {
  path: string;
  remove(this: void): Promise<void>;
}

/** Returns the directories that had to be made, deepest first. */
async function makeParent(parent: string): Promise<string[]> {
  const made: string[] = [];
  const highest = await mkdir(parent, { recursive: true });
  for (let dir = parent; highest && dir.length >= highest.length; dir = dirname(dir))
    made.push(dir);
  return made;
}

async function makeWithin(given: string): Promise<{ path: string; parents: string[] }> {
  const parent = resolve(given);
  if (`${parent}/`.startsWith(`${dirname(DIST_DIR)}/`)) {
    throw invalidRequest(
      `${parent} is inside Drover's own directory, which is no place for hosts and their keys.`,
      'Give --dir another one, or leave it out.',
    );
  }
  try {
    const parents = await makeParent(parent);
    return { path: await mkdtemp(join(await realpath(parent), PREFIX)), parents };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw invalidRequest(`Cannot make a directory in ${parent} (${code}).`, 'Give --dir another.');
  }
}

/** A directory of the demo's own, so that removing it cannot take anyone else's files. */
export async function makeWorkspace(parent: string | undefined): Promise<Workspace> {
  const { path, parents } =
    parent === undefined
      ? { path: await makeScratchDir(PREFIX), parents: [] }
      : await makeWithin(parent);
  const janitor = startWatchdog(process.pid, {
    code: REMOVE_AFTER_DEATH,
    args: [path, ...parents],
  });
  // Below someone's ESM project, Node would otherwise load the hosts' hubs as ESM.
  await writeFile(join(path, 'package.json'), '{ "type": "commonjs" }\n');
  return {
    path,
    async remove() {
      await rm(path, { recursive: true, force: true, maxRetries: 5 });
      // One that has gained other files stays.
      for (const dir of parents) await rmdir(dir).catch(() => {});
      janitor.serverExited();
      await janitor.fire();
    },
  };
}
