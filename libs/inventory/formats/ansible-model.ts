// An Ansible inventory's hosts and groups, and which variable wins where several are set.
import { MAX_HOSTS } from '#api/hosts';
import { mistakeAt, quoted } from '#inventory/problems';
import { expandPattern } from './host-pattern.ts';
import { asText, type Tree } from './yaml-tree.ts';

const MAX_GROUPS = 10_000;
const MAX_DEPTH = 64;
/** Counts each time that a host is listed, and each variable that is set on it there. */
const MAX_MENTIONS = 1_000_000;

export type Variables = Map<string, Tree>;

export interface Group {
  name: string;
  place: string;
  parents: Set<Group>;
  variables: Variables;
  /** From `group_vars`. */
  fileVariables: Variables;
}

export type AnsibleHost = Group;

function member(name: string, place: string): Group {
  return { name, place, parents: new Set(), variables: new Map(), fileVariables: new Map() };
}

function priorityOf({ variables }: Group): number {
  const given = variables.get('ansible_group_priority');
  const text = given ? asText(given, 'ansible_group_priority') : '1';
  if (!given || /^-?\d+$/.test(text)) return Number(text);
  throw mistakeAt(given.place, 'ansible_group_priority must be a whole number.');
}

export class AnsibleInventory {
  readonly hosts = new Map<string, AnsibleHost>();
  readonly groups = new Map<string, Group>();
  readonly all = this.group('all', '');
  readonly ungrouped = this.group('ungrouped', '');
  readonly #depths = new Map<Group, number>([[this.all, 0]]);
  #mentions = 0;

  group(name: string, place: string): Group {
    const group = this.groups.get(name) ?? member(name, place);
    if (this.groups.set(name, group).size <= MAX_GROUPS) return group;
    throw mistakeAt(place, `There are over ${MAX_GROUPS} groups.`, 'Split the file.');
  }

  addChild(parent: Group, name: string, place: string): Group {
    if (name === 'all') throw mistakeAt(place, 'The group "all" cannot be a child.');
    const child = this.group(name, place);
    child.parents.add(parent);
    return child;
  }

  addHosts(group: Group, pattern: string, variables: Variables, place: string): void {
    const { names, port } = expandPattern(pattern, place);
    this.#mentions += names.length * (1 + variables.size);
    const added = names.filter((name) => !this.hosts.has(name));
    if (this.hosts.size + added.length > MAX_HOSTS || this.#mentions > MAX_MENTIONS) {
      const limits = `${MAX_HOSTS} hosts, or ${MAX_MENTIONS} mentions of hosts and their variables`;
      throw mistakeAt(place, `The file has over ${limits}.`, 'Split it.');
    }
    for (const name of names) {
      const known = this.hosts.get(name);
      const host = known ?? member(name, place);
      // As in Ansible, a port after the name counts only where the host first appears.
      if (!known && port) host.variables.set('ansible_port', { place, value: port });
      for (const [key, value] of variables) host.variables.set(key, value);
      if (group !== this.all && group !== this.ungrouped) host.parents.add(group);
      this.hosts.set(name, host);
    }
  }

  /** Every group that a host is in, from the lowest precedence to the highest. */
  groupsOf(host: AnsibleHost): Group[] {
    const found = new Set(host.parents.size > 0 ? host.parents : [this.ungrouped]);
    for (const group of found) for (const parent of group.parents) found.add(parent);
    return [...found.add(this.all)].sort(
      (a, b) =>
        this.#depthOf(a) - this.#depthOf(b) ||
        priorityOf(a) - priorityOf(b) ||
        (a.name < b.name ? -1 : 1),
    );
  }

  variablesOf(host: AnsibleHost, groups: Group[]): Variables {
    const layers = [
      ...groups.map((group) => group.variables),
      ...groups.map((group) => group.fileVariables),
      host.variables,
      host.fileVariables,
    ];
    return new Map(layers.flatMap((layer) => [...layer]));
  }

  refuseCircles(): void {
    for (const group of this.groups.values()) this.#depthOf(group);
  }

  #depthOf(group: Group, below: Group[] = []): number {
    const known = this.#depths.get(group);
    if (known !== undefined) return known;
    if (below.includes(group) || below.length > MAX_DEPTH) {
      const message = `The group ${quoted(group.name)} is its own child, or has over ${MAX_DEPTH} levels.`;
      throw mistakeAt(group.place, message, 'Remove one of the children.');
    }
    const above = [...group.parents].map((parent) => this.#depthOf(parent, [...below, group]));
    const depth = 1 + Math.max(0, ...above);
    this.#depths.set(group, depth);
    return depth;
  }
}
