import { mistakeAt, type Problems, quoted } from '#inventory/problems';
import { AnsibleInventory, type Group } from './ansible-model.ts';
import { asMap, type Tree } from './yaml-tree.ts';

/** A single name is short for a map that holds only that name. */
function membersOf(tree: Tree, what: string): Map<string, Tree> {
  const { value, place, tag } = tree;
  if (typeof value !== 'string' || tag) return asMap(tree, what);
  if (!/\s/.test(value)) return new Map([[value, { place, value: null }]]);
  throw mistakeAt(place, `${what} must be a map, with a colon after each name.`);
}

export function readAnsibleYaml(
  tree: Tree,
  problems: Problems,
  inventory = new AnsibleInventory(),
): AnsibleInventory {
  const top = asMap(tree, 'An Ansible inventory');
  const dynamic = top.get('plugin') ?? top.get('_meta');
  if (dynamic) {
    const next = 'Save its hosts with `ansible-inventory --list --yaml`, and import that.';
    throw mistakeAt(dynamic.place, 'This is a dynamic inventory, which Drover does not run.', next);
  }

  const readSection = (group: Group, key: string, section: Tree): void => {
    if (key === 'vars') {
      for (const [name, value] of asMap(section, key)) group.variables.set(name, value);
    } else if (key === 'children') {
      for (const [name, child] of membersOf(section, key)) {
        readGroup(inventory.addChild(group, name, child.place), child);
      }
    } else if (key === 'hosts') {
      problems.map(membersOf(section, key), ([pattern, host]) =>
        inventory.addHosts(group, pattern, asMap(host, `The host ${quoted(pattern)}`), host.place),
      );
    } else {
      const message = `The group ${quoted(group.name)} has ${quoted(key)}.`;
      throw mistakeAt(section.place, message, 'Put it under hosts, vars or children.');
    }
  };
  const readGroup = (group: Group, body: Tree): void => {
    const sections = asMap(body, `The group ${quoted(group.name)}`);
    problems.map(sections, ([key, section]) => readSection(group, key, section));
  };

  problems.map(top, ([name, body]) => readGroup(inventory.group(name, body.place), body));
  return inventory;
}
