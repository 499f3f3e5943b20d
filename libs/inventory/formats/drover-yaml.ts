// Drover's own format. It describes a host whole, so a setting that it leaves out is cleared.
import { Document, visit } from 'yaml';
import type { Inventory, InventoryHost, InventoryLogin } from '#api/inventory';
import { mistakeAt, quoted } from '#inventory/problems';
import { type Listing, type Reading, withPort } from './reading.ts';
import { asList, asMap, asText, type Tree } from './yaml-tree.ts';

const VERSION = '1';
const LOGIN_FIELDS = ['address', 'port', 'user', 'hostKey', 'keyFile', 'uploadedKey'];
const SETTINGS = ['evenerPath', 'configPath', 'addr'];
const HOST_FIELDS = ['name', ...LOGIN_FIELDS, 'keyPath', 'jumps', ...SETTINGS, 'roots', 'labels'];

class Fields {
  readonly #members: Map<string, Tree>;

  constructor(
    readonly tree: Tree,
    readonly what: string,
    known: string[],
  ) {
    this.#members = asMap(tree, what);
    for (const [name, { place }] of this.#members) {
      if (known.includes(name)) continue;
      throw mistakeAt(place, `${what} has no field ${quoted(name)}.`, `Use ${known.join(', ')}.`);
    }
  }

  get(name: string): Tree {
    return this.#members.get(name) ?? { place: this.tree.place, value: null };
  }

  text(name: string): string {
    return asText(this.get(name), name).trim();
  }

  required(name: string): string {
    if (this.text(name)) return this.text(name);
    throw mistakeAt(this.tree.place, `${this.what} needs its ${name}.`);
  }
}

function loginOf(fields: Fields): InventoryLogin {
  return {
    address: withPort(fields.required('address'), fields.text('port'), fields.get('port').place),
    user: fields.text('user'),
    hostKey: fields.text('hostKey') || undefined,
    key: fields.text('keyFile') || undefined,
    uploadedKey: fields.text('uploadedKey') === 'true' || undefined,
  };
}

function hostOf(tree: Tree, reading: Reading): InventoryHost | undefined {
  const fields = new Fields(tree, 'A host', HOST_FIELDS);
  const name = fields.required('name');
  if (reading.excludes(name)) return undefined;
  const jumps = asList(fields.get('jumps'), 'jumps');
  const labels = [...asMap(fields.get('labels'), 'labels')];
  return {
    name,
    source: tree.place,
    ...loginOf(fields),
    keyPath: fields.text('keyPath') || undefined,
    jumps: jumps.map((jump) => loginOf(new Fields(jump, 'A jump host', LOGIN_FIELDS))),
    ...Object.fromEntries(SETTINGS.map((field) => [field, fields.text(field)])),
    roots: asList(fields.get('roots'), 'roots').map((root) => asText(root, 'A root')),
    labels: Object.fromEntries(labels.map(([key, value]) => [key, asText(value, 'A label')])),
  };
}

/** In Ansible's YAML, each name at the top is a group, and so a map. */
export function isDroverYaml({ value }: Tree): boolean {
  if (!(value instanceof Map)) return false;
  return (
    typeof value.get('version')?.value === 'string' || Array.isArray(value.get('hosts')?.value)
  );
}

export function readDroverYaml(tree: Tree, reading: Reading): Listing {
  const top = new Fields(tree, 'An inventory', ['version', 'hosts']);
  const version = top.text('version') || VERSION;
  if (version !== VERSION) {
    const message = `This Drover reads version ${VERSION} of the format, not ${quoted(version)}.`;
    throw mistakeAt(top.get('version').place, message, 'Upgrade Drover, or correct the version.');
  }
  const listed = asList(top.get('hosts'), 'hosts');
  return { hosts: reading.problems.map(listed, (it) => hostOf(it, reading)), ownedLabels: ['*'] };
}

export function writeDroverYaml({ hosts }: Inventory): string {
  const options = { aliasDuplicateObjects: false, compat: 'yaml-1.1' } as const;
  const document = new Document({ version: Number(VERSION), hosts }, options);
  visit(document, {
    Scalar(_key, node) {
      // A terminal is shown some of these as \u escapes, which mean the same only in double quotes.
      if (/[^ -~]/.test(String(node.value))) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0 });
}
