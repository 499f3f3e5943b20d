import { randomBytes, scryptSync } from 'node:crypto';
import { Sealer } from '#access/sealer';
import { invalidRequest } from '#api/error';
import type { Header } from './archive.ts';

const PURPOSE = 'secret keys of a backup';
const MIN_CHARS = 12;
const COST = { N: 2 ** 17, r: 8, p: 1, maxmem: 256 * 1024 * 1024 };

type LockedKeys = NonNullable<Header['lockedKeys']>;

function sealerOf(passphrase: string, salt: string): Sealer {
  // Keyboards differ in how they compose accents.
  return new Sealer(scryptSync(passphrase.normalize('NFC'), salt, 32, COST).toString('hex'));
}

export function checkPassphrase(passphrase: string): void {
  if (passphrase.length >= MIN_CHARS) return;
  const message = `The passphrase is shorter than ${MIN_CHARS} characters.`;
  throw invalidRequest(
    message,
    'Choose a longer one: it guards the whole backup, with every SSH key and API key.',
  );
}

export function lockKeys(secretKeys: string[], passphrase: string): LockedKeys {
  const salt = randomBytes(16).toString('hex');
  const sealed = sealerOf(passphrase, salt).seal(PURPOSE, JSON.stringify(secretKeys));
  return { salt, sealed: sealed.toString('base64') };
}

export function unlockKeys({ salt, sealed }: LockedKeys, passphrase: string): string[] {
  const opened = sealerOf(passphrase, salt).tryOpen(PURPOSE, Buffer.from(sealed, 'base64'));
  if (opened) return JSON.parse(opened.secret) as string[];
  throw invalidRequest(
    "The passphrase does not open the backup's secret key. Nothing was written.",
    'Give the passphrase that it was taken with, or its key as DROVER_OLD_SECRET_KEY.',
  );
}
