import { readFile, stat } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { DroverError, invalidRequest } from '#api/error';
import type { HostAccess, HostEntry } from '#api/hosts';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { isRefPart } from '#appwire/refs';
import { isSameSshd, parseSshAddress } from '#ssh/address';
import {
  type HostKey,
  MAX_KEY_BYTES,
  normalisePrivateKey,
  parseHostKey,
  UnusableKey,
} from '#ssh/keys';
import { unlockPrivateKey } from '#ssh/unlock';

const MAX_NAME_BYTES = 255;
const MAX_FIELD_BYTES = 4096;
const MAX_ROOTS = 256;
const MAX_CLIENT_ID_BYTES = 128;
const LOCAL_LISTENER = /^(|localhost|0\.0\.0\.0|127(\.\d{1,3}){3}|\[::1?\]):(\d{1,5})$/i;

export function invalidField(field: string, problem: string): DroverError {
  return new DroverError(
    'invalid_host_field',
    `${field} ${problem}.`,
    'Correct it and try again.',
    {
      field,
    },
  );
}

export function isHostName(name: string): boolean {
  return isRefPart(name) && name.length <= MAX_NAME_BYTES && name !== '.' && name !== LOCAL_SOURCE;
}

export function checkHostName(name: string): void {
  if (isHostName(name)) return;
  throw invalidField(
    'name',
    `takes 1 to ${MAX_NAME_BYTES} letters, digits and ._~- , holds no "..", and is not "." or "local"`,
  );
}

export function isClientId(id: string): boolean {
  return (
    id !== '' && Buffer.byteLength(id) <= MAX_CLIENT_ID_BYTES && !/[\0\p{Surrogate}]/u.test(id)
  );
}

export function checkMutationId(id: string | undefined): void {
  if (id === undefined || isClientId(id)) return;
  throw invalidField('mutationId', `takes 1 to ${MAX_CLIENT_ID_BYTES} bytes`);
}

function trimmed(field: string, given: string | undefined): string | undefined {
  const text = given?.trim() ?? '';
  if (Buffer.byteLength(text) > MAX_FIELD_BYTES) {
    throw invalidField(field, `is longer than ${MAX_FIELD_BYTES} bytes`);
  }
  if (/[\p{Cc}\p{Surrogate}]/u.test(text)) throw invalidField(field, 'holds a control character');
  return text || undefined;
}

/** `prefix` places the fields of a jump host in their request. */
export function normaliseLogin(
  given: { address?: string; user?: string },
  prefix = '',
): { address: string; user: string | undefined } {
  const [addressField, userField] = [`${prefix}address`, `${prefix}user`];
  const address = trimmed(addressField, given.address);
  if (!address) throw invalidField(addressField, 'is required');
  if (!parseSshAddress(address)) {
    throw invalidField(addressField, 'must look like [user@]host[:port], [v6]:port or ssh://…');
  }
  const user = trimmed(userField, given.user);
  if (user && address.includes('@')) throw invalidField(userField, 'is also given in the address');
  return { address, user };
}

/** Trims and checks an entry, in AppWire's order. Empty fields are dropped. */
export function normaliseEntry(given: Partial<HostEntry>): HostEntry {
  const { address, user } = normaliseLogin(given);
  if ((given.roots?.length ?? 0) > MAX_ROOTS) {
    throw invalidField('roots', `has more than ${MAX_ROOTS} directories`);
  }
  const roots = (given.roots ?? []).map((root) => trimmed('roots', root) ?? '');
  if (roots.includes('')) throw invalidField('roots', 'has an empty directory');

  const keyPath = trimmed('keyPath', given.keyPath);
  if (keyPath && !isAbsolute(keyPath)) throw invalidField('keyPath', 'must be an absolute path');

  const configPath = trimmed('configPath', given.configPath);
  const addr = trimmed('addr', given.addr);
  if (Boolean(configPath) !== Boolean(addr)) {
    throw invalidRequest('configPath and addr go together.', 'Give both, or neither.');
  }
  const port = Number(LOCAL_LISTENER.exec(addr ?? '')?.[3]);
  if (addr && !(port >= 1 && port <= 65535)) {
    throw invalidField('addr', 'must be a local listener with a port, such as 127.0.0.1:9180');
  }

  const evenerPath = trimmed('evenerPath', given.evenerPath);
  const entry = { address, user, keyPath, evenerPath, configPath, addr };
  return JSON.parse(JSON.stringify(roots.length > 0 ? { ...entry, roots } : entry)) as HostEntry;
}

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

/** Whether two entries reach the same sshd, so that its pinned key still applies. */
export function isSameMachine(a: HostEntry, b: HostEntry): boolean {
  return isSameSshd(a.address, b.address);
}
