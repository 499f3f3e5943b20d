// A host's chain of jump hosts, as it is given, stored and shown.
import type { Sealer } from '#access/sealer';
import type { HostView, Jump } from '#api/hosts';
import { isSameSshd, loginName } from '#ssh/address';
import type { StoredJump } from '#store/schema';
import { invalidField, normaliseLogin } from './entry.ts';
import { choosePin, givenHostKey, usableKey } from './given-keys.ts';
import { sealLoginKey } from './login-keys.ts';

/**
 * Clients never see secrets, so an unchanged hop keeps its key and pin when they are left out. A hop that replaces
 * another keeps that one's pin, as a host does at a new address.
 */
export function chooseJumps(
  sealer: Sealer,
  name: string,
  given: Jump[],
  previous: StoredJump[],
): StoredJump[] {
  const stays = (old: StoredJump): boolean =>
    given.some(({ address }) => isSameSshd(old.address, address.trim()));
  const leaving = previous.filter((old) => !stays(old));
  return given.map((jump, index) => {
    const prefix = `jumps.${index}.`;
    const login = normaliseLogin(jump, prefix);
    const before = [previous[index], ...previous].find(
      (old) => old && isSameSshd(old.address, login.address),
    );
    const chosen: StoredJump = {
      ...login,
      hostKey: choosePin(jump, (before ?? leaving.shift())?.hostKey, `${prefix}hostKey`),
    };
    if (jump.privateKey) {
      const key = usableKey(`${prefix}privateKey`, jump.privateKey);
      chosen.sealedKey = sealLoginKey(sealer, name, key).toString('base64');
    } else if (jump.privateKey === undefined && before && loginName(before) === loginName(login)) {
      chosen.sealedKey = before.sealedKey;
    }
    return chosen;
  });
}

export function withJumpPin(
  jumps: StoredJump[],
  pin: { address: string; hostKey: string },
): StoredJump[] {
  const exact = jumps.find(({ address }) => address === pin.address);
  const meant = exact ?? jumps.find(({ address }) => isSameSshd(address, pin.address));
  if (!meant) {
    const known = jumps.map(({ address }) => address).join(', ') || 'it has none';
    throw invalidField('jump', `is not one of this host's jump hosts (${known})`);
  }
  return jumps.map((jump) => (jump === meant ? { ...jump, hostKey: givenHostKey(pin) } : jump));
}

export function viewJumps(jumps: StoredJump[]): HostView['jumps'] {
  if (jumps.length === 0) return undefined;
  return jumps.map(({ address, user, hostKey, sealedKey }) => ({
    address,
    user,
    hostKey: hostKey?.fingerprint,
    usesDroverKey: sealedKey === undefined,
  }));
}
