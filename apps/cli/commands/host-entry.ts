// The options that describe a host, shared by `host add` and `host update`.
import type { Command } from 'commander';
import { invalidRequest } from '#api/error';
import type { UpdateHostBody } from '#api/hosts';
import { readTextFile } from '#cli/terminal/input';
import { askSecret } from '#cli/terminal/prompt';
import { repeated } from './options.ts';
import { resolveAlias } from './ssh-alias.ts';

const MAX_KEY_KIB = 64;
const MAX_PASSPHRASE_KIB = 4;

export interface EntryOptions {
  address?: string;
  user?: string;
  key?: string;
  passphraseFile?: string;
  hostKey?: string;
  evenerPath?: string;
  configPath?: string;
  addr?: string;
  root?: string[];
}

export function addEntryOptions(command: Command): Command {
  return command
    .option('--user <login>', 'the login, unless the address has one')
    .option('--key <file>', 'a private key on this machine; Drover keeps a sealed copy')
    .option('--passphrase-file <file>', "holds the key's passphrase (default: ask for it)")
    .option('--host-key <key>', 'the SHA256:… fingerprint or public key to expect of the host')
    .option('--evener-path <path>', "the hub's binary on the host")
    .option('--config-path <path>', 'hub.toml on the host; goes with --addr')
    .option('--addr <host:port>', 'where the hub listens on the host; goes with --config-path')
    .option('--root <dir>', 'a project directory on the host; may be repeated', repeated);
}

async function isEncrypted(key: string): Promise<boolean> {
  const { default: sshpk } = await import('sshpk');
  try {
    sshpk.parsePrivateKey(key, 'auto');
    return false;
  } catch (error) {
    // Whatever else is wrong with the key, the server says.
    return error instanceof sshpk.KeyEncryptedError || key.includes('ENCRYPTED');
  }
}

async function readKey({ key, passphraseFile }: EntryOptions): Promise<UpdateHostBody> {
  if (key === undefined) {
    if (passphraseFile === undefined) return {};
    throw invalidRequest('--passphrase-file goes with --key.', 'Give both, or neither.');
  }
  const privateKey = await readTextFile(key, MAX_KEY_KIB);
  // The server would take an empty key as a request for its own.
  if (privateKey.trim() === '') throw invalidRequest(`${key} is empty.`, 'Give a private key.');
  if (passphraseFile !== undefined) {
    const line = await readTextFile(passphraseFile, MAX_PASSPHRASE_KIB);
    return { privateKey, passphrase: line.replace(/\r?\n$/, '') };
  }
  if (!(await isEncrypted(privateKey))) return { privateKey };
  if (process.stdin.isTTY) {
    return { privateKey, passphrase: await askSecret(`Passphrase for ${key}: `) };
  }
  throw invalidRequest(
    `${key} is encrypted, and there is no terminal to ask for its passphrase.`,
    'Add --passphrase-file.',
  );
}

/** Has a value only for the options that were given. */
export async function entryFields(options: EntryOptions): Promise<UpdateHostBody> {
  const { address, user, hostKey, evenerPath, configPath, addr, root } = options;
  return {
    ...(address === undefined ? { user } : await resolveAlias(address, user)),
    ...(await readKey(options)),
    hostKey,
    evenerPath,
    configPath,
    addr,
    roots: root?.filter((directory) => directory !== ''),
  };
}
