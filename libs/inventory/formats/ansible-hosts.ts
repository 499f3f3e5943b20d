// Converts Ansible's hosts to Drover's, and reports the variables that it ignored.
import { hasCode } from '#api/error';
import type { InventoryHost, InventoryLogin } from '#api/inventory';
import { checkLabels } from '#api/labels';
import { mistakeAt, quoted } from '#inventory/problems';
import { goesToItsHost, parseJumpCommand, parseSshOption } from '#ssh/proxy-command';
import type { AnsibleHost, AnsibleInventory, Group, Variables } from './ansible-model.ts';
import { EXCLUDE_HINT, type Listing, type Reading, splitList, withPort } from './reading.ts';
import { wordsOf } from './words.ts';
import { asList, asText, readYaml, type Tree } from './yaml-tree.ts';

const GROUP_LABEL = 'group/';
const OVER_SSH = /^(ansible\.(builtin|legacy)\.)?(ssh|smart|paramiko|paramiko_ssh)$/;
const SSH_ARGUMENTS = ['ansible_ssh_args', 'ansible_ssh_common_args', 'ansible_ssh_extra_args'];
const SSH_OPTIONS_BY_FLAG: Record<string, string> = {
  '-J': 'ProxyJump',
  '-p': 'Port',
  '-l': 'User',
  '-i': 'IdentityFile',
  '-F': '-F',
};

/** The variables of a host that have not been read yet. */
class Unread {
  constructor(readonly variables: Variables) {}

  /** Of two names for one setting, Ansible prefers the later. */
  tree(...names: string[]): Tree | undefined {
    const found = names.flatMap((name) => this.variables.get(name) ?? []);
    for (const name of names) this.variables.delete(name);
    return found.findLast(({ value }) => value !== null);
  }

  take(...names: [string, ...string[]]): { text: string; place: string } | undefined {
    const name = names.findLast((each) => this.variables.has(each)) ?? names[0];
    const tree = this.tree(...names);
    return tree && { text: plainText(tree, name), place: tree.place };
  }
}

function plainText(tree: Tree, name: string): string {
  const text = asText(tree, name);
  if (/\{[{%#]/.test(text)) {
    const next = `Give the plain value, or ${EXCLUDE_HINT}.`;
    throw mistakeAt(tree.place, `${name} is a template, which Drover does not run.`, next);
  }
  if (!/\s[#;]/.test(text)) return text;
  const message = `Ansible takes the comment after ${name} for part of its value.`;
  throw mistakeAt(tree.place, message, 'Put the comment on a line of its own.');
}

function rootsOf(tree: Tree | undefined): string[] | undefined {
  if (!tree) return undefined;
  const name = 'drover_roots';
  if (Array.isArray(tree.value)) return tree.value.map((root) => plainText(root, name));
  const text = plainText(tree, name);
  if (!text.startsWith('[')) return splitList(text);
  try {
    return asList(readYaml(text, name), name).map((root) => asText(root, name));
  } catch (error) {
    if (!hasCode(error, 'invalid_request')) throw error;
    throw mistakeAt(tree.place, `${name} is not a list of paths.`, 'Write it as /srv/a,/srv/b.');
  }
}

/** Each option's name and value, whether it was written `-J a`, `-Ja` or `-o ProxyJump=a`. */
function sshOptionsOf(text: string, place: string): [string, string][] {
  const words = wordsOf(text, place);
  return words.flatMap((word, index): [string, string][] => {
    const [flag, value] = [word.slice(0, 2), word.slice(2) || (words[index + 1] ?? '')];
    if (!flag.startsWith('-')) return [];
    if (flag !== '-o') return [[SSH_OPTIONS_BY_FLAG[flag] ?? flag, value]];
    return [parseSshOption(value)];
  });
}

function listedJumps(list: string): InventoryLogin[] {
  return list === 'none' ? [] : list.split(',').map((address) => ({ address }));
}

/** Undefined if the command does more than jump. */
function jumpsByCommand(
  text: string,
  place: string,
  reading: Reading,
): InventoryLogin[] | undefined {
  const command = parseJumpCommand(text);
  if (!command || !goesToItsHost(command)) return undefined;
  const given = new Map<string, string>();
  for (const [option, value] of command.options.toReversed()) {
    if (/^(proxycommand|hostname)$/i.test(option)) return undefined;
    if (/^(proxyjump|port|user|identityfile)$/i.test(option))
      given.set(option.toLowerCase(), value);
    else reading.note('Options for ssh that Drover does not use', option);
  }
  // Tokens such as %r stand for what only ssh knows.
  if ([command.jump, ...given.values()].some((value) => value.includes('%'))) return undefined;
  const at = command.jump.lastIndexOf('@');
  const jump = {
    address: withPort(command.jump.slice(at + 1), given.get('port'), place),
    user: at < 0 ? given.get('user') : command.jump.slice(0, at),
    key: given.get('identityfile'),
  };
  return [...listedJumps(given.get('proxyjump') ?? 'none'), jump];
}

function jumpsOf(unread: Unread, reading: Reading): InventoryLogin[] | undefined {
  let jumps: InventoryLogin[] | undefined;
  for (const variable of SSH_ARGUMENTS) {
    const { text = '', place = '' } = unread.take(variable) ?? {};
    for (const [option, value] of sshOptionsOf(text, place)) {
      const byCommand = /^proxycommand$/i.test(option) && jumpsByCommand(value, place, reading);
      if (byCommand) jumps ??= byCommand;
      else if (/^proxyjump$/i.test(option)) jumps ??= listedJumps(value);
      // Ignoring one of these would connect to a different machine or account.
      else if (/^(proxycommand|hostname|port|user|-F)$/i.test(option) && value !== 'none') {
        const next = `Use -J, ansible_host, ansible_port or ansible_user, or ${EXCLUDE_HINT}.`;
        throw mistakeAt(place, `${variable} has ${option}, which Drover does not follow.`, next);
      } else reading.note('Options for ssh that Drover does not use', option);
    }
  }
  return jumps;
}

function labelOf({ name, place }: Group, reading: Reading): [string, string][] {
  try {
    return Object.entries(checkLabels({ [GROUP_LABEL + name]: 'true' }));
  } catch (error) {
    if (!hasCode(error, 'invalid_request')) throw error;
    const why = 'Groups that give no label, which takes up to 57 letters, digits and ._/-';
    reading.note(why, `${quoted(name)} (${place})`);
    return [];
  }
}

function hostOf(
  inventory: AnsibleInventory,
  host: AnsibleHost,
  reading: Reading,
): InventoryHost | undefined {
  const { name, place } = host;
  if (reading.excludes(name)) return undefined;
  const groups = inventory.groupsOf(host);
  const unread = new Unread(inventory.variablesOf(host, groups));
  const connection = unread.take('ansible_connection')?.text ?? 'ssh';
  if (!OVER_SSH.test(connection)) {
    return reading.leaveOut(name, `since ansible_connection is ${quoted(connection)}`);
  }
  const address = unread.take('ansible_host', 'ansible_ssh_host')?.text ?? name;
  const port = unread.take('ansible_port', 'ansible_ssh_port');
  const named = groups.filter((group) => group !== inventory.all && group !== inventory.ungrouped);
  const listed = {
    name,
    source: place,
    address: withPort(address, port?.text, port?.place ?? place),
    user: unread.take('ansible_user', 'ansible_ssh_user')?.text,
    key: unread.take('ansible_private_key_file', 'ansible_ssh_private_key_file')?.text || undefined,
    jumps: jumpsOf(unread, reading),
    hostKey: unread.take('drover_host_key')?.text,
    evenerPath: unread.take('drover_evener_path')?.text,
    configPath: unread.take('drover_config_path')?.text,
    addr: unread.take('drover_addr')?.text,
    roots: rootsOf(unread.tree('drover_roots')),
    labels: Object.fromEntries(named.flatMap((group) => labelOf(group, reading))),
  };
  if (unread.tree('ansible_password', 'ansible_ssh_pass', 'ansible_ssh_password')) {
    reading.note('Drover logs in with keys only, and does not use the passwords of', name);
  }
  unread.tree('ansible_group_priority');
  for (const [variable] of unread.variables)
    reading.note('Variables that Drover does not use', variable);
  return listed;
}

export function listAnsibleHosts(inventory: AnsibleInventory, reading: Reading): Listing {
  inventory.refuseCircles();
  return {
    hosts: reading.problems.map(inventory.hosts.values(), (it) => hostOf(inventory, it, reading)),
    ownedLabels: [`${GROUP_LABEL}*`],
  };
}
