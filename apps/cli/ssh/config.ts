// What the operator's ssh would do with a name. ssh itself reads the files, so the two agree.
import { existsSync } from 'node:fs';
import { homedir, hostname as localName, userInfo } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { invalidRequest } from '#api/error';
import { MAX_JUMPS } from '#api/hosts';
import { formatHostPort, parseSshAddress, type SshAddress } from '#ssh/address';
import { goesToItsHost, parseJumpCommand } from '#ssh/proxy-command';
import { runOpenSsh } from './openssh.ts';

const TAKEN_AS_IS =
  'Correct it, or give a name and an address with its port, such as user@host:22.';

export interface ConfiguredHop {
  /** The name that was looked up. */
  alias: string;
  address: string;
  user: string;
  /** What `known_hosts` calls it. */
  knownAs: string;
  knownHostsFiles: string[];
  identityFiles: string[];
  certificateFiles: string[];
  proxyJump: string | undefined;
  proxyCommand: string | undefined;
}

export interface ConfigSource {
  /** Without one, ssh reads the user's file and the system's. */
  file: string | undefined;
  warn(text: string): void;
  /** For many names, which may share jump hosts. */
  cache?: Map<string, Promise<ConfiguredHop>>;
}

type Destination = Pick<SshAddress, 'host'> &
  Partial<SshAddress> & { options?: [string, string][] };

function account(): { homedir: string; username: string } {
  try {
    return userInfo();
  } catch {
    return { homedir: '', username: '' };
  }
}

/** ssh looks in the account's home even when `$HOME` is elsewhere, and Drover follows `$HOME`. */
export function defaultConfigFile(): string | undefined {
  if (homedir() === account().homedir) return undefined;
  const file = join(homedir(), '.ssh/config');
  return existsSync(file) ? file : '/dev/null';
}

function expandPath(path: string, tokens: Record<string, string>): string {
  const accountDir = `${account().homedir}/.ssh/`;
  const portable = path.startsWith(accountDir) ? `~/.ssh/${path.slice(accountDir.length)}` : path;
  return portable.replace(/^~(?=\/)|%(.)|\$\{(\w+)\}/g, (whole, token?: string, name?: string) => {
    if (token) return tokens[token] ?? whole;
    return name ? (process.env[name] ?? whole) : homedir();
  });
}

/** ssh prints a list of files with spaces between them, and a path may hold spaces too. */
function splitPaths(list: string | undefined): string[] {
  return list === undefined || list === 'none' ? [] : list.split(/ (?=[/~%$])/);
}

/** `ssh -G` leaves these tokens in some settings, and expands them in a ControlPath. */
const TOKEN_LETTERS = ['C', 'i', 'L'];
const SHOW_TOKENS = `ControlPath=/${TOKEN_LETTERS.map((letter) => `%${letter}`).join('/')}`;

function parseSettings(alias: string, dump: string): ConfiguredHop {
  const all = (key: string): string[] =>
    dump
      .split('\n')
      .flatMap((line) => (line.startsWith(`${key} `) ? line.slice(key.length + 1) : []));
  const set = (key: string): string | undefined => all(key).find((value) => value !== 'none');
  const [host = alias, port = '22', user = ''] = ['hostname', 'port', 'user'].map(
    (key) => all(key)[0],
  );
  const keyAlias = set('hostkeyalias');
  const shown = set('controlpath')?.split('/').slice(1) ?? [];
  const tokens: Record<string, string> = {
    ...Object.fromEntries(TOKEN_LETTERS.map((letter, index) => [letter, shown[index] ?? ''])),
    '%': '%',
    d: homedir(),
    h: host,
    k: keyAlias ?? alias,
    l: localName(),
    n: alias,
    p: port,
    r: user,
    u: account().username,
  };
  const expand = (paths: string[]): string[] =>
    paths.filter((path) => path !== 'none').map((path) => expandPath(path, tokens));
  return {
    alias,
    address: formatHostPort(host, Number(port)),
    user,
    knownAs: keyAlias ?? (port === '22' ? host : `[${host}]:${port}`),
    knownHostsFiles: expand(
      [set('userknownhostsfile'), set('globalknownhostsfile')].flatMap(splitPaths),
    ),
    identityFiles: expand(all('identityfile')),
    certificateFiles: expand(all('certificatefile')),
    proxyJump: set('proxyjump')?.replace(
      /%([%hnpr])/g,
      (whole, token: string) => tokens[token] ?? whole,
    ),
    proxyCommand: set('proxycommand'),
  };
}

/**
 * ssh hands the command of a `Match exec` to `$SHELL`. With `false` or `true` there, the command is
 * never run, and the block is taken to match or not.
 */
async function dump(
  { host, user, port, options = [] }: Destination,
  file: string | undefined,
  matchExec: boolean,
): Promise<{ hop: ConfiguredHop; log: string }> {
  const args = [
    ...(file === undefined ? [] : ['-F', file]),
    ...(user === undefined ? [] : ['-l', user]),
    ...(port === undefined ? [] : ['-p', String(port)]),
    ...options.flatMap(([name, value]) => ['-o', `${name}=${value}`]),
  ];
  const SHELL = existsSync(`/bin/${matchExec}`) ? `/bin/${matchExec}` : `/usr/bin/${matchExec}`;
  const { ok, stdout, stderr } = await runOpenSsh(
    'ssh',
    ['-G', '-v', '-o', SHOW_TOKENS, ...args, '--', host],
    { SHELL },
  );
  if (ok) return { hop: parseSettings(host, stdout), log: stderr };
  const said = stderr.split(/\r?\n/).filter((line) => !/^(debug\d|OpenSSH_|$)/.test(line));
  throw invalidRequest(
    `ssh cannot look ${host} up: ${said.join('; ').slice(0, 1000)}`,
    TAKEN_AS_IS,
  );
}

/** `file` and those that it includes, in the order that ssh reads them. */
export async function filesRead(file: string): Promise<string[]> {
  const { log } = await dump({ host: 'localhost' }, file, false);
  const reads = log.matchAll(/^debug1: Reading configuration data (.*)$/gm);
  return [...new Set([file, ...[...reads].flatMap(([, path]) => path ?? [])])];
}

function lookUp(destination: Destination, source: ConfigSource): Promise<ConfiguredHop> {
  const question = JSON.stringify([
    destination.host,
    destination.user,
    destination.port,
    destination.options,
  ]);
  const answer = source.cache?.get(question) ?? askSsh(destination, source);
  source.cache?.set(question, answer);
  return answer;
}

async function askSsh(destination: Destination, source: ConfigSource): Promise<ConfiguredHop> {
  const { hop, log } = await dump(destination, source.file, false);
  for (const [, place, pattern] of log.matchAll(/^debug1: (.*): include (.*) matched no files/gm)) {
    // Distributions include a directory that is usually empty.
    if (!place?.startsWith('/etc/'))
      source.warn(`${place}: Include ${pattern} matches no file that can be read.`);
  }
  const metMatchExec = log.includes('debug1: Executing command');
  if (metMatchExec && !isDeepStrictEqual(hop, (await dump(destination, source.file, true)).hop)) {
    source.warn(
      `A "Match exec" block could change how ${hop.alias} is reached. Drover does not run its command, and leaves the block out.`,
    );
  }
  return hop;
}

/**
 * Whether the configuration says anything about how to reach a name. A name with a user counts as a plain address,
 * unless ssh would connect elsewhere or through a proxy.
 */
export async function isConfigured(
  { host, user }: Destination,
  file: string | undefined,
): Promise<boolean> {
  if (!existsSync(file ?? join(homedir(), '.ssh/config')) || file === '/dev/null') return false;
  const [configured, plain] = await Promise.all([
    dump({ host, user }, file, false),
    dump({ host, user }, '/dev/null', false),
  ]);
  if (user === undefined) return !isDeepStrictEqual(configured.hop, plain.hop);
  const { address, proxyJump, proxyCommand } = configured.hop;
  return address !== plain.hop.address || (proxyJump ?? proxyCommand) !== undefined;
}

function parseJump(text: string, alias: string): Destination {
  // ssh brackets any name of digits and dots, such as 10.1.
  const jump = parseSshAddress(text.replace(/\[([\w.-]+)\]/, '$1'));
  if (!jump)
    throw invalidRequest(
      `The jump host of ${alias} is "${text}", which is no address.`,
      TAKEN_AS_IS,
    );
  // Without a port of its own, it takes the one in its Host block.
  return /^(ssh:\/\/)?(.*@)?(\[.*\]|[^:]*):\d+\/?$/.test(text)
    ? jump
    : { ...jump, port: undefined };
}

/** The jump hosts that a hop names, first hop first, and the address that the last of them dials. */
function wayTo(hop: ConfiguredHop): { jumps: Destination[]; address: string } {
  const { alias, address, proxyJump, proxyCommand } = hop;
  if (proxyCommand === undefined) {
    return { jumps: proxyJump?.split(',').map((text) => parseJump(text, alias)) ?? [], address };
  }
  const { host = '', port } = parseSshAddress(address) ?? {};
  const tokens: Record<string, string> = { '%': '%', h: host, n: alias, p: `${port}`, r: hop.user };
  const expand = (text: string): string =>
    text.replace(/%(.)/g, (whole, token: string) => tokens[token] ?? whole);
  const command = parseJumpCommand(proxyCommand);
  const onward =
    command && parseSshAddress(goesToItsHost(command) ? address : expand(command.onward));
  if (!onward) {
    throw invalidRequest(
      `${alias} is reached with a ProxyCommand, which Drover does not run. It reads only \`ssh -W %h:%p JUMP\`.`,
      'Use ProxyJump instead, or give a name and an address with its port, such as user@host:22, that the replicas can reach.',
    );
  }
  const options = command.options.map(([name, value]): [string, string] => [name, expand(value)]);
  return {
    jumps: [{ ...parseJump(expand(command.jump), alias), options }],
    address: formatHostPort(onward.host, onward.port),
  };
}

/** Every hop on the way to `destination`, the first hop first and the destination last. */
export async function resolveChain(
  destination: Destination,
  source: ConfigSource,
): Promise<ConfiguredHop[]> {
  let first = await lookUp(destination, source);
  const chain = [first];
  // As in ssh, only the first of a list of jump hosts is reached by jump hosts of its own.
  for (;;) {
    const { jumps, address } = wayTo(first);
    if (jumps.length === 0) return chain;
    chain[0] = { ...first, address };
    for (const jump of jumps.toReversed()) {
      first = await lookUp(jump, source);
      const isLoop =
        (first.proxyJump ?? first.proxyCommand) !== undefined &&
        chain.some((hop) => isDeepStrictEqual(hop, first));
      chain.unshift(first);
      if (!isLoop && chain.length <= MAX_JUMPS + 1) continue;
      const way = chain
        .map((hop) => hop.alias)
        .toReversed()
        .join(' via ');
      throw invalidRequest(
        isLoop
          ? `ProxyJump goes in a circle: ${way}.`
          : `There are more than ${MAX_JUMPS} jump hosts: ${way}.`,
        'Give the first jump host "ProxyJump none", above any Host block that matches it.',
      );
    }
  }
}
