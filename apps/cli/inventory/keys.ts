// The key files that an inventory names. They are read on the operator's machine.
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { invalidRequest } from '#api/error';
import type { InventoryHost } from '#api/inventory';
import { readKeyFile } from '#cli/ssh/key-file';
import type { Reading } from '#inventory/formats/reading';
import { placed } from '#inventory/problems';
import { normalisePrivateKey, publicKeyOf, UnusableKey } from '#ssh/keys';
import { unlockPrivateKey } from '#ssh/unlock';

export interface KeyOptions {
  /** False with `--no-keys`. */
  keys?: boolean;
  passphraseFile?: string;
}

export type KeyPairs = Map<string, { privateKey: string; publicKey: string }>;

async function openKey(file: string, passphraseFile: string | undefined): Promise<string> {
  const { privateKey, passphrase } = await readKeyFile(file, passphraseFile);
  try {
    return passphrase
      ? await unlockPrivateKey(privateKey, passphrase)
      : normalisePrivateKey(privateKey);
  } catch (error) {
    if (!(error instanceof UnusableKey)) throw error;
    throw invalidRequest(
      `${file} cannot be used: ${error.message}.`,
      'Correct it, or add --no-keys.',
    );
  }
}

/** Makes each `key` of `hosts` an absolute path, and returns the keys by those paths. */
export async function loadKeys(
  hosts: InventoryHost[],
  directory: string,
  options: KeyOptions,
  reading: Reading,
): Promise<KeyPairs> {
  const pairs: KeyPairs = new Map();
  const tried = new Set<string>();
  for (const host of hosts) {
    for (const login of [host, ...(host.jumps ?? [])]) {
      if (!login.key) continue;
      const file = resolve(directory, login.key.replace(/^~(?=\/)/, homedir));
      login.key = options.keys === false ? undefined : file;
      if (!login.key) reading.note('Key files that are not read, by --no-keys', file);
      if (!login.key || tried.has(file)) continue;
      tried.add(file);
      try {
        const privateKey = await openKey(file, options.passphraseFile);
        pairs.set(file, { privateKey, publicKey: publicKeyOf(privateKey) });
      } catch (error) {
        reading.problems.add(placed(host.source ?? host.name, error));
      }
    }
  }
  return pairs;
}
