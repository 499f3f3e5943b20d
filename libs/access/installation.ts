import { randomUUID } from 'node:crypto';
import { DroverError } from '#api/error';
import { generateKeyPair } from '#ssh/keys';
import type { Db, Tx } from '#store/database';
import type { Sealer } from './sealer.ts';

export const SSH_KEY_PURPOSE = 'installation ssh key';

export interface SshKeys {
  readonly publicKey: string;
  readonly privateKey: string;
  /** The previous key, kept until a rotation has moved every host. */
  readonly oldPrivateKey: string | undefined;
}

/** One Drover, however many replicas it has. The keys here are this replica's cached copy. */
export interface Installation {
  readonly id: string;
  readonly sshPublicKey: string;
  /** The newest first. */
  readonly sshPrivateKeys: readonly string[];
  reloadSshKeys(): Promise<SshKeys>;
}

export function wrongSecretKey(): DroverError {
  return new DroverError(
    'forbidden',
    'DROVER_SECRET_KEY is not the key that this database was sealed with.',
    'Give every replica the same key. To change it, keep the last one as DROVER_OLD_SECRET_KEY ' +
      'until `drover secret-key rotate` has run.',
  );
}

async function readSshKeys(db: Db, sealer: Sealer): Promise<SshKeys & { sealed: Buffer }> {
  const row = await db
    .selectFrom('installation')
    .select(['sealed_ssh_key', 'ssh_public_key', 'sealed_old_ssh_key'])
    .executeTakeFirstOrThrow();
  const old = row.sealed_old_ssh_key;
  try {
    return {
      sealed: row.sealed_ssh_key,
      publicKey: row.ssh_public_key,
      privateKey: sealer.open(SSH_KEY_PURPOSE, row.sealed_ssh_key),
      oldPrivateKey: old ? sealer.open(SSH_KEY_PURPOSE, old) : undefined,
    };
  } catch {
    throw wrongSecretKey();
  }
}

export async function checkSecretKey(db: Db, sealer: Sealer): Promise<void> {
  await readSshKeys(db, sealer);
}

function freshSshKey(sealer: Sealer): { sealed_ssh_key: Buffer; ssh_public_key: string } {
  const { privateKey, publicKey } = generateKeyPair('drover');
  return { sealed_ssh_key: sealer.seal(SSH_KEY_PURPOSE, privateKey), ssh_public_key: publicKey };
}

/** Makes a new key and returns its public half. Undefined if the previous old key is still needed. */
export async function replaceSshKey(tx: Tx, sealer: Sealer): Promise<string | undefined> {
  const replaced = await tx
    .updateTable('installation')
    .set((row) => ({ ...freshSshKey(sealer), sealed_old_ssh_key: row.ref('sealed_ssh_key') }))
    .where('sealed_old_ssh_key', 'is', null)
    .returning('ssh_public_key')
    .executeTakeFirst();
  return replaced?.ssh_public_key;
}

/**
 * Creates the installation on first use. Opening its SSH key checks the secret key, and tells the sealer which of two
 * keys the replicas seal with.
 */
export async function openInstallation(db: Db, sealer: Sealer): Promise<Installation> {
  await db
    .insertInto('installation')
    .values({ id: randomUUID(), ...freshSshKey(sealer) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const { id } = await db.selectFrom('installation').select('id').executeTakeFirstOrThrow();
  let keys = await readSshKeys(db, sealer);
  sealer.sealLike(SSH_KEY_PURPOSE, keys.sealed);
  let [started, applied] = [0, 0];
  return {
    id,
    get sshPublicKey() {
      return keys.publicKey;
    },
    get sshPrivateKeys() {
      return keys.oldPrivateKey ? [keys.privateKey, keys.oldPrivateKey] : [keys.privateKey];
    },
    async reloadSshKeys() {
      const readNumber = ++started;
      const read = await readSshKeys(db, sealer);
      // A slow read must not undo a later one.
      if (readNumber > applied) [keys, applied] = [read, readNumber];
      sealer.sealLike(SSH_KEY_PURPOSE, keys.sealed);
      return keys;
    },
  };
}
