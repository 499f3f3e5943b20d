// Reads an inventory of any format into what the API takes.
import { dirname, extname } from 'node:path';
import { MAX_HOSTS, MAX_JUMPS } from '#api/hosts';
import type { InventoryHost } from '#api/inventory';
import { listAnsibleHosts } from '#automation/inventory/formats/ansible-hosts';
import { readAnsibleIni } from '#automation/inventory/formats/ansible-ini';
import type { AnsibleInventory } from '#automation/inventory/formats/ansible-model';
import { readAnsibleYaml } from '#automation/inventory/formats/ansible-yaml';
import { findHeader, readCsv } from '#automation/inventory/formats/csv';
import { isDroverYaml, readDroverYaml } from '#automation/inventory/formats/drover-yaml';
import { type Listing, Reading } from '#automation/inventory/formats/reading';
import { readYaml } from '#automation/inventory/formats/yaml-tree';
import { mistakeAt } from '#automation/inventory/problems';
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

/** Inventories and ssh_configs seldom have an extension. */
function formatOf(text: string): Format {
  const lines = text.split(/[\r\n]/).filter((line) => /^\s*[^\s#;]/.test(line));
  const [first = ''] = lines;
  if (/^\s*(---|%YAML|\{|[^\s=,;]+:(\s|$))/.test(first)) return 'yaml';
  if (lines.some((line) => /^\s*\[[^\]\s]+\]\s*(#|$)/.test(line))) return 'ini';
  const header = findHeader(text);
  // With a tab in it, one such line could be a table's header.
  const sshLines = lines.filter((line) => SSH_LINE.test(line));
  if (sshLines.length > (header ? 1 : 0)) return 'ssh';
  return header || /^[^\s=]*[,;]/.test(first) ? 'csv' : 'ini';
}

async function list(
  text: string,
  file: string,
  format: Format,
  reading: Reading,
): Promise<Listing & { keyDirectory: string }> {
  const name = nameOf(file);
  // ssh and Ansible look for a key in the working directory.
  const fromAnsible = async (inventory: AnsibleInventory) => {
    if (file !== STDIN) await loadVariableFiles(inventory, file, reading);
    return { ...listAnsibleHosts(inventory, reading), keyDirectory: '.' };
  };
  if (format === 'ssh') return { ...(await readSshConfig(text, name, reading)), keyDirectory: '.' };
  if (format === 'ini') return fromAnsible(readAnsibleIni(text, name, reading.problems));
  if (format === 'csv') return { ...readCsv(text, name, reading), keyDirectory: dirname(file) };
  const tree = readYaml(text, name);
  if (isDroverYaml(tree)) return { ...readDroverYaml(tree, reading), keyDirectory: dirname(file) };
  return fromAnsible(readAnsibleYaml(tree, reading.problems));
}

/** What the server could not place on a line, or could not know. */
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
  const text = await readInventoryText(file);
  if (text.startsWith('#!') || text.startsWith('$ANSIBLE_VAULT')) {
    const message = 'This is a program or is encrypted, and Drover neither runs nor opens those.';
    const next = 'Save its hosts with `ansible-inventory --list --yaml`, and import that.';
    throw mistakeAt(`${nameOf(file)}:1`, message, next);
  }
  const format =
    options.format ?? FORMAT_BY_EXTENSION[extname(file).toLowerCase()] ?? formatOf(text);
  const reading = new Reading(options.exclude);
  const { hosts, ownedLabels, keyDirectory } = await list(text, file, format, reading);
  if (hosts.length > MAX_HOSTS) throw mistakeAt(nameOf(file), `There are over ${MAX_HOSTS} hosts.`);
  reading.problems.map(hosts, checkHost);
  const keys = await loadKeys(hosts, keyDirectory, options, reading);
  reading.problems.throwIfAny();
  if (hosts.length === 0)
    reading.note(`${nameOf(file)}, read as ${format}, lists no host to import.`);
  const { leftOut, notes, isExcluded } = reading;
  return { hosts, ownedLabels, keys, leftOut: [...leftOut], notes, isExcluded };
}
