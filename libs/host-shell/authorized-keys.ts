import { publicKeyOf } from '#ssh/keys';
import type { SshPool } from '#ssh/pool';
import { translateFailure } from './fence.ts';
import script from './scripts/authorized-keys.sh?raw';
import { runScript } from './shell.ts';

export interface KeyFile {
  /** The home of the account that the login led to. */
  home: string;
  /** Whether its `authorized_keys` had the old key. */
  hadOldKey: boolean;
}

/**
 * `add` gives the new key a line like each of the old key's, and `remove` drops the old key's lines.
 * `own` is Drover's last key, whose lines come first if `from` is another.
 * Only the keys' public halves are sent.
 */
export async function editAuthorizedKeys(
  ssh: SshPool,
  action: 'look' | 'add' | 'remove',
  privateKeys: { from: string; to: string; own?: string },
): Promise<KeyFile> {
  const [OLD, NEW] = [publicKeyOf(privateKeys.from), publicKeyOf(privateKeys.to)];
  const OWN = privateKeys.own && publicKeyOf(privateKeys.own);
  try {
    const { home = '', found } = await runScript(ssh, script, { ACTION: action, OLD, NEW, OWN });
    return { home, hadOldKey: found !== undefined };
  } catch (error) {
    throw translateFailure(ssh.name, error);
  }
}

/** Drops the lines of Drover's keys. False if there were none. The open connection stays usable. */
export async function withdrawKeys(
  ssh: SshPool,
  { privateKey, oldPrivateKey }: { privateKey: string; oldPrivateKey?: string },
): Promise<boolean> {
  let hadKey = false;
  for (const key of oldPrivateKey ? [oldPrivateKey, privateKey] : [privateKey]) {
    const variables = { ACTION: 'withdraw', OLD: publicKeyOf(key), NEW: '', OWN: '' };
    const { found } = await runScript(ssh, script, variables).catch((error: unknown) => {
      throw translateFailure(ssh.name, error);
    });
    hadKey ||= found !== undefined;
  }
  return hadKey;
}
