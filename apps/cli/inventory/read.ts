// Reads an inventory of any format into what the API takes.
import { stat } from 'node:fs/promises';
import { dirname, extname } from 'node:path';
import { MAX_INVENTORY_BYTES } from '#api/constants';
import { MAX_HOSTS, MAX_JUMPS } from '#api/hosts';
import type { InventoryHost } from '#api/inventory';
import { listAnsibleHosts } from '#inventory/formats/ansible-hosts';
import { readAnsibleIni } from '#inventory/formats/ansible-ini';
import { AnsibleInventory } from '#inventory/formats/ansible-model';
import { readAnsibleYaml } from '#inventory/formats/ansible-yaml';
import { findHeader, readCsv } from '#inventory/formats/csv';
import { isDroverYaml, readDroverYaml } from '#inventory/formats/drover-yaml';
import { type Listing, Reading } from '#inventory/formats/reading';
import { readYaml } from '#inventory/formats/yaml-tree';
import { mistakeAt } from '#inventory/problems';
import { inventoryFilesIn } from './directory.ts';
import { type KeyOptions, type KeyPairs, loadKeys } from './keys.ts';
import { readSshConfig } from './ssh-hosts.ts';
import { nameOf, readInventoryText, SAVE_AS_UTF8, STDIN } from './text.ts';
import { loadVariableFiles } from './variable-files.ts';

export type Format = 'ssh' | 'ini' | 'yaml' | 'csv';

export interface ReadOptions extends KeyOptions {
  format?: Format;
  exclude?: string[];
}

export interface ReadInventory extends Listing {
  keys: KeyPairs;
  leftOut: string[];
  notes: string[];
  isExcluded: (name: string) => boolean;
}

const FORMAT_BY_EXTENSION: Record<string, Format> = {
  '.ini': 'ini',
  '.yml': 'yaml',
  '.yaml': 'yaml',
  '.json': 'yaml',
  '.csv': 'csv',
  '.tsv': 'csv',
};

const SSH_LINE =
  /^\s*(host|match|include|hostname|user|port|identityfile|proxyjump)(\s*=\s*|\s+)[^\s=,;|]+(\s|$)/i;

/** A section, or a host with or without variables. Neither can begin a YAML inventory. */
const INI_LINE = /^\s*(\[[^\]\s"'[{,]+\]|\w\S*(?<!:)(\s+\w+=.*)?)\s*(\s#.*)?$/;

function linesOf(text: string): string[] {
  return text.split(/[\r\n]/).filter((line) => /^\s*[^\s#;]/.test(line));
}

/** Inventories and ssh_configs seldom have an extension. */
function formatByContent(text: string): Format {
  const lines = linesOf(text);
  const [first = ''] = lines;
  if (/^\s*(---|%YAML|\{|[^\s=,;]+:(\s|$))/.test(first)) return 'yaml';
  if (lines.some((line) => /^\s*\[[^\]\s]+\]\s*(#|$)/.test(line))) return 'ini';
  const header = findHeader(text);
  // With a tab in it, one such line could be a table's header.
  const sshLines = lines.filter((line) => SSH_LINE.test(line));
  if (sshLines.length > (header ? 1 : 0)) return 'ssh';
  return header || /^[^\s=]*[,;]/.test(first) ? 'csv' : 'ini';
}

function formatOf(file: string, text: string): Format {
  const named = FORMAT_BY_EXTENSION[extname(file).toLowerCase()];
  // Ansible reads as INI whatever is not YAML, so such files are in use.
  if (named === 'yaml' && INI_LINE.test(linesOf(text)[0] ?? '')) return 'ini';
  return named ?? formatByContent(text);
}

async function readStaticText(file: string): Promise<string> {
  const text = await readInventoryText(file);
  if (!text.startsWith('#!') && !text.startsWith('$ANSIBLE_VAULT')) return text;
  const message = 'This is a program or is encrypted, and Drover neither runs nor opens those.';
  const next = 'Save its hosts with `ansible-inventory --list --yaml`, and import that.';
  throw mistakeAt(`${nameOf(file)}:1`, message, next);
}

type Listed = Listing & { keyDirectory: string };

async function listFile(
  text: string,
  file: string,
  format: Format,
  reading: Reading,
): Promise<Listed> {
  const name = nameOf(file);
  // ssh and Ansible look for a key in the working directory.
  const fromAnsible = async (inventory: AnsibleInventory) => {
    if (file !== STDIN) await loadVariableFiles(inventory, dirname(file), reading);
    return { ...listAnsibleHosts(inventory, reading), keyDirectory: '.' };
  };
  if (format === 'ssh') return { ...(await readSshConfig(text, name, reading)), keyDirectory: '.' };
  if (format === 'ini') return fromAnsible(readAnsibleIni(text, name, reading.problems));
  if (format === 'csv') return { ...readCsv(text, name, reading), keyDirectory: dirname(file) };
  const tree = readYaml(text, name);
  if (isDroverYaml(tree)) return { ...readDroverYaml(tree, reading), keyDirectory: dirname(file) };
  return fromAnsible(readAnsibleYaml(tree, reading.problems));
}

async function listDirectory(
  directory: string,
  given: Format | undefined,
  reading: Reading,
): Promise<Listed> {
  const inventory = new AnsibleInventory();
  let bytes = 0;
  for (const file of await inventoryFilesIn(directory)) {
    const text = await readStaticText(file);
    bytes += Buffer.byteLength(text);
    if (bytes > MAX_INVENTORY_BYTES) {
      throw mistakeAt(directory, `Its files have more than ${MAX_INVENTORY_BYTES / 1024} KiB.`);
    }
    const format = given ?? formatOf(file, text);
    if (format === 'ini') readAnsibleIni(text, file, reading.problems, inventory);
    else if (format === 'yaml') readAnsibleYaml(readYaml(text, file), reading.problems, inventory);
    else {
      const message = `A directory is read as an Ansible inventory, and this file is ${format}.`;
      throw mistakeAt(file, message, 'Import it by itself, or move it out.');
    }
  }
  await loadVariableFiles(inventory, directory, reading);
  return { ...listAnsibleHosts(inventory, reading), keyDirectory: '.' };
}

async function list(
  path: string,
  given: Format | undefined,
  reading: Reading,
): Promise<Listed & { readAs: string }> {
  const found = path === STDIN ? undefined : await stat(path).catch(() => undefined);
  if (found?.isDirectory()) {
    return { ...(await listDirectory(path, given, reading)), readAs: 'an Ansible inventory' };
  }
  const text = await readStaticText(path);
  const format = given ?? formatOf(path, text);
  return { ...(await listFile(text, path, format, reading)), readAs: format };
}

/** Checks what the server cannot know, or could not report with a line number. */
function checkHost(host: InventoryHost): undefined {
  const place = host.source ?? host.name;
  if ((host.jumps?.length ?? 0) > MAX_JUMPS) {
    throw mistakeAt(place, `There are more than ${MAX_JUMPS} jump hosts.`);
  }
  if (JSON.stringify({ ...host, source: undefined }).includes('\uFFFD')) {
    throw mistakeAt(place, 'A value of this host is not UTF-8.', SAVE_AS_UTF8);
  }
}

export async function readInventory(file: string, options: ReadOptions): Promise<ReadInventory> {
  const reading = new Reading(options.exclude);
  const { hosts, ownedLabels, keyDirectory, readAs } = await list(file, options.format, reading);
  if (hosts.length > MAX_HOSTS) throw mistakeAt(nameOf(file), `There are over ${MAX_HOSTS} hosts.`);
  reading.problems.map(hosts, checkHost);
  const keys = await loadKeys(hosts, keyDirectory, options, reading);
  reading.problems.throwIfAny();
  if (hosts.length === 0)
    reading.note(`${nameOf(file)}, read as ${readAs}, lists no host to import.`);
  const { leftOut, notes, isExcluded } = reading;
  return { hosts, ownedLabels, keys, leftOut: [...leftOut], notes, isExcluded };
}
