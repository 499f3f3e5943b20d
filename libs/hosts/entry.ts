import { isAbsolute } from 'node:path';
import { DroverError } from '#api/error';
import { fieldError } from '#api/field-errors';
import type { HostEntry } from '#api/hosts';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { isRefPart } from '#appwire/refs';
import { isSameSshd, parseSshAddress } from '#ssh/address';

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
    throw fieldError(
      ['configPath', 'addr'],
      'configPath and addr go together.',
      'Give both, or neither.',
    );
  }
  const port = Number(LOCAL_LISTENER.exec(addr ?? '')?.[3]);
  if (addr && !(port >= 1 && port <= 65535)) {
    throw invalidField('addr', 'must be a local listener with a port, such as 127.0.0.1:9180');
  }

  const evenerPath = trimmed('evenerPath', given.evenerPath);
  const entry = { address, user, keyPath, evenerPath, configPath, addr };
  return JSON.parse(JSON.stringify(roots.length > 0 ? { ...entry, roots } : entry)) as HostEntry;
}

/** Whether two entries reach the same sshd, so that its pinned key still applies. */
export function isSameMachine(a: HostEntry, b: HostEntry): boolean {
  return isSameSshd(a.address, b.address);
}
