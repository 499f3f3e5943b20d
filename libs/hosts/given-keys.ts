// The private keys and host keys that come with a request.
import { readFile, stat } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import type { HostAccess, HostEntry } from '#api/hosts';
import {
  type HostKey,
  MAX_KEY_BYTES,
  normalisePrivateKey,
  parseHostKey,
  UnusableKey,
} from '#ssh/keys';
import { unlockPrivateKey } from '#ssh/unlock';
import { invalidField } from './entry.ts';

async function readKeyFile(path: string): Promise<string> {
  try {
    const file = await stat(path);
    if (file.isFile() && file.size <= MAX_KEY_BYTES) return await readFile(path, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw invalidField('keyPath', `cannot be read on the replica that took this call (${code})`);
  }
  throw invalidField('keyPath', `is not a file of at most ${MAX_KEY_BYTES} bytes`);
}

/** The key to seal: `undefined` keeps what the host has, and `null` selects Drover's own. */
export async function chooseKey(
  entry: HostEntry,
  access: HostAccess & Unlocked,
  previous?: HostEntry,
): Promise<string | null | undefined> {
  const field = access.privateKey ? 'privateKey' : 'keyPath';
  if (access.privateKey && entry.keyPath) throw invalidField(field, 'and keyPath are both given');
  if (access.privateKey === undefined && previous && previous.keyPath === entry.keyPath) {
    return undefined;
  }
  const text = entry.keyPath
    ? (access.unlockedKeyFile ?? (await readKeyFile(entry.keyPath)))
    : access.privateKey;
  if (!entry.keyPath && !text) return null;
  return usableKey(field, text ?? '');
}

function refuseKey(field: string, error: unknown): never {
  throw error instanceof UnusableKey
    ? invalidField(field, `cannot be used: ${error.message}`)
    : error;
}

function checkKeySize(field: string, text: string): void {
  if (text.length > MAX_KEY_BYTES) refuseKey(field, new UnusableKey('it is too long to be a key'));
}

/** For a key that has been through `unlockKeys`. */
export function usableKey(field: string, text: string): string {
  checkKeySize(field, text);
  try {
    return normalisePrivateKey(text);
  } catch (error) {
    return refuseKey(field, error);
  }
}

interface Unlocked {
  unlockedKeyFile?: string;
}

async function unlock(field: string, text: string, passphrase: string): Promise<string> {
  checkKeySize(field, text);
  return unlockPrivateKey(text, passphrase).catch((error: unknown) => refuseKey(field, error));
}

/** Decrypts a request's keys. That is slow on purpose, so it comes before any transaction. */
export async function unlockKeys<Request extends HostAccess & { keyPath?: string }>(
  given: Request,
): Promise<Request & Unlocked> {
  const request: Request & Unlocked = {
    ...given,
    jumps: given.jumps?.map((jump) => ({ ...jump })),
  };
  const { passphrase, privateKey } = request;
  const keyPath = request.keyPath?.trim() ?? '';
  if (passphrase && privateKey)
    request.privateKey = await unlock('privateKey', privateKey, passphrase);
  if (passphrase && isAbsolute(keyPath))
    request.unlockedKeyFile = await unlock('keyPath', await readKeyFile(keyPath), passphrase);
  for (const [index, jump] of (request.jumps ?? []).entries()) {
    if (!jump.passphrase || !jump.privateKey) continue;
    jump.privateKey = await unlock(`jumps.${index}.privateKey`, jump.privateKey, jump.passphrase);
  }
  return request;
}

export function givenHostKey({ hostKey }: HostAccess, field = 'hostKey'): HostKey | undefined {
  if (!hostKey?.trim()) return undefined;
  if (/@cert-authority|-cert-v01@/.test(hostKey)) {
    throw invalidField(
      field,
      "is for host certificates, which Drover cannot check; give the host's own key",
    );
  }
  if (hostKey.includes('@revoked ')) throw invalidField(field, 'is marked as revoked');
  const parsed = parseHostKey(hostKey);
  if (parsed) return parsed;
  throw invalidField(
    field,
    'must be one SHA256:… fingerprint or one Ed25519, ECDSA or RSA public key',
  );
}

/**
 * A pin can be replaced but never cleared. It survives a change of address, so that a different machine there is
 * refused until someone has checked its key.
 */
export function choosePin(
  request: HostAccess,
  pinned: HostKey | null | undefined,
  field = 'hostKey',
): HostKey | undefined {
  if (request.hostKey === undefined) return pinned ?? undefined;
  const given = givenHostKey(request, field);
  if (given || !pinned) return given;
  throw invalidField(field, 'is empty; give the key to pin, or leave it out to keep the pin');
}
