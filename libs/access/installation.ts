import { randomUUID } from 'node:crypto';
import { DroverError } from '#api/error';
import { generateKeyPair } from '#ssh/keys';
import type { Db } from '#store/database';
import type { Sealer } from './sealer.ts';

const SSH_KEY_PURPOSE = 'installation ssh key';

/** One Drover, however many replicas it has. */
export interface Installation {
  readonly id: string;
  readonly sshPrivateKey: string;
  readonly sshPublicKey: string;
}

/** Creates the installation on first use. Opening its SSH key proves the secret key right. */
export async function openInstallation(db: Db, sealer: Sealer): Promise<Installation> {
  const fresh = generateKeyPair('drover');
  await db
    .insertInto('installation')
    .values({
      id: randomUUID(),
      sealed_ssh_key: sealer.seal(SSH_KEY_PURPOSE, fresh.privateKey),
      ssh_public_key: fresh.publicKey,
    })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const row = await db
    .selectFrom('installation')
    .select(['id', 'sealed_ssh_key', 'ssh_public_key'])
    .executeTakeFirstOrThrow();
  try {
    const sshPrivateKey = sealer.open(SSH_KEY_PURPOSE, row.sealed_ssh_key);
    return { id: row.id, sshPrivateKey, sshPublicKey: row.ssh_public_key };
  } catch {
    throw new DroverError(
      'forbidden',
      'DROVER_SECRET_KEY is not the key that this database was sealed with.',
      'Give every replica the key that the first one started with.',
    );
  }
}
