// The options that describe a host, shared by `host add` and `host update`.
import { type Command, Option } from 'commander';
import { invalidRequest } from '#api/error';
import type { UpdateHostBody } from '#api/hosts';
import type { Rest } from '#cli/client/rest';
import { readKeyFile } from '#cli/ssh/key-file';
import type { Confirmable } from '#cli/terminal/prompt';
import { repeated } from './options.ts';

const BARE_NAME = /^\w[\w.-]*$/;
const USER_AND_NAME = /^(?:([^\s:]+)@)?(\w[\w.-]*)$/;

export interface EntryOptions extends Confirmable {
  address?: string;
  user?: string;
  key?: string;
  droverKey?: boolean;
  passphraseFile?: string;
  hostKey?: string;
  jump?: string[];
  jumpKey?: string;
  sshConfig?: string;
  evenerPath?: string;
  configPath?: string;
  addr?: string;
  root?: string[];
}

export function addEntryOptions(command: Command): Command {
  return command
    .option('--user <login>', 'the login, unless the address has one')
    .option('--key <file>', 'a private key on this machine; Drover keeps a sealed copy')
    .addOption(new Option('--drover-key', "log in with Drover's own key").conflicts('key'))
    .option('--passphrase-file <file>', "holds the key's passphrase (default: ask for it)")
    .option('--host-key <key>', 'the SHA256:… fingerprint or public key to expect of the host')
    .option('--jump <address>', 'a jump host; may be repeated, first hop first', repeated)
    .option('--jump-key <file>', "a private key for each --jump (default: Drover's own)")
    .option('--ssh-config <file>', 'where to look an alias up (default: ~/.ssh/config)')
    .option('-y, --yes', "upload an alias's keys, and trust its unknown host keys, without asking")
    .option('--evener-path <path>', "the hub's binary on the host")
    .option('--config-path <path>', 'hub.toml on the host; goes with --addr')
    .option('--addr <host:port>', 'where the hub listens on the host; goes with --config-path')
    .option('--root <dir>', 'a project directory on the host; may be repeated', repeated);
}

async function givenAccess(options: EntryOptions): Promise<UpdateHostBody> {
  const { address, hostKey, key, jump, jumpKey, passphraseFile } = options;
  // A user in the address takes the place of one that the host had.
  const user = options.user ?? (address?.includes('@') ? '' : undefined);
  if (passphraseFile !== undefined && (key ?? jumpKey) === undefined) {
    throw invalidRequest('--passphrase-file goes with --key.', 'Give both, or neither.');
  }
  const own = key === undefined ? {} : await readKeyFile(key, passphraseFile);
  const forJumps = jumpKey === undefined ? {} : await readKeyFile(jumpKey, passphraseFile);
  const jumps = jump?.filter((hop) => hop !== '').map((hop) => ({ address: hop, ...forJumps }));
  return { address, user, hostKey, ...own, jumps };
}

async function access(
  rest: Rest,
  options: EntryOptions,
  isAlias: boolean,
): Promise<UpdateHostBody> {
  const { address = '', sshConfig, jump, jumpKey } = options;
  if (jumpKey !== undefined && !jump) throw invalidRequest('--jump-key goes with --jump.');
  if (isAlias && (jump || !BARE_NAME.test(address))) {
    throw invalidRequest(
      jump ? '--jump goes with an address, not an alias.' : `"${address}" is not an alias.`,
      'Give a name and an address: drover host add NAME ADDRESS.',
    );
  }
  const [, user, host] = USER_AND_NAME.exec(address) ?? [];
  if (jump || host === undefined || (user && options.user)) return givenAccess(options);
  // Loaded here because they bring libraries that other commands do without.
  const { defaultConfigFile, isConfigured } = await import('#cli/ssh/config');
  const configFile = sshConfig ?? defaultConfigFile();
  const looksUp =
    isAlias || sshConfig !== undefined || (await isConfigured({ host, user }, configFile));
  if (!looksUp) return givenAccess(options);
  const { importAlias } = await import('#cli/ssh/alias-import');
  return importAlias(rest, host, {
    ...options,
    user: user ?? options.user,
    configFile,
    mayLeaveUnpinned: !isAlias,
  });
}

/** Has a value only for what was given. With `isAlias`, ssh's defaults apply even to an unlisted name. */
export async function entryFields(
  rest: Rest,
  options: EntryOptions,
  isAlias = false,
): Promise<UpdateHostBody> {
  const { evenerPath, configPath, addr, root } = options;
  return {
    ...(await access(rest, options, isAlias)),
    evenerPath,
    configPath,
    addr,
    roots: root?.filter((directory) => directory !== ''),
  };
}
