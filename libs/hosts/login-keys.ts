// The private keys that were uploaded for a host and its jump hosts.
import type { Sealer } from '#access/sealer';
import type { StoredJump } from '#store/schema';
import { NOW } from '#store/values';

/** Which of a host's logins is meant: a jump host by its place, or else the host itself. */
export type JumpIndex = number | undefined;

interface Logins {
  name: string;
  sealed_key: Buffer | null;
  jumps: StoredJump[];
}

/** Puts a host in line for the rotation that is under way, if there is one. */
export const KEY_UNMOVED = { key_moved: false, key_move_error: null, key_move_at: NOW } as const;

export function sealLoginKey(sealer: Sealer, name: string, privateKey: string): Buffer {
  return sealer.seal(`login key ${name}`, privateKey);
}

/** Undefined for a login that uses Drover's own key. */
export function uploadedKey(sealer: Sealer, host: Logins, index: JumpIndex): string | undefined {
  const sealed = index === undefined ? host.sealed_key : host.jumps[index]?.sealedKey;
  if (!sealed) return undefined;
  const bytes = typeof sealed === 'string' ? Buffer.from(sealed, 'base64') : sealed;
  return sealer.open(`login key ${host.name}`, bytes);
}
