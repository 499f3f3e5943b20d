// Ansible's `group_vars` and `host_vars`, which stand beside an inventory.
import { readdir, stat } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { invalidRequest } from '#api/error';
import { unreadable } from '#cli/terminal/input';
import type { AnsibleInventory, Group } from '#inventory/formats/ansible-model';
import type { Reading } from '#inventory/formats/reading';
import { asMap, readYaml } from '#inventory/formats/yaml-tree';
import { readInventoryText } from './text.ts';

const EXTENSIONS = ['', '.yml', '.yaml', '.json'];
const MAX_DEPTH = 8;

async function entriesOf(directory: string): Promise<string[]> {
  try {
    return (await readdir(directory)).sort();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw unreadable(directory, error);
  }
}

const holdsVariables = (entry: string): boolean =>
  !/^\.|~$/.test(entry) && EXTENSIONS.includes(extname(entry));

/** The file at `path`, or the wanted ones below it. */
export async function filesAt(
  path: string,
  isWanted: (entry: string) => boolean,
  depth = 0,
): Promise<string[]> {
  if (depth > MAX_DEPTH) throw invalidRequest(`${path} is over ${MAX_DEPTH} directories deep.`);
  const found = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (!found.isDirectory()) return found.isFile() ? [path] : [];
  const files: string[] = [];
  for (const entry of await entriesOf(path)) {
    if (isWanted(entry)) files.push(...(await filesAt(join(path, entry), isWanted, depth + 1)));
  }
  return files;
}

async function load(directory: string, owners: Iterable<Group>, reading: Reading): Promise<void> {
  const entries = new Set(await entriesOf(directory));
  for (const owner of owners) {
    // Found among the entries, so that no name can lead out of the directory.
    const entry = EXTENSIONS.map((end) => owner.name + end).find((name) => entries.has(name));
    for (const file of entry === undefined
      ? []
      : await filesAt(join(directory, entry), holdsVariables)) {
      const text = await readInventoryText(file);
      if (text.startsWith('$ANSIBLE_VAULT')) {
        reading.note('Encrypted files are not read, so an address or user in one is missed', file);
        continue;
      }
      for (const [name, value] of asMap(readYaml(text, file), 'A file of variables')) {
        owner.fileVariables.set(name, value);
      }
    }
  }
}

export async function loadVariableFiles(
  inventory: AnsibleInventory,
  directory: string,
  reading: Reading,
): Promise<void> {
  await load(join(directory, 'group_vars'), inventory.groups.values(), reading);
  await load(join(directory, 'host_vars'), inventory.hosts.values(), reading);
}
