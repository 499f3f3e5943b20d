// The parts of a host's entry that need more than `hosts:write`.
import { type Actor, hasScope, requireWholeFleet } from '#api/actor';
import { DroverError } from '#api/error';
import type { HostAccess, HostEntry } from '#api/hosts';

const LOGIN = 'Setting an address, user, jump host, key or pin';

export function requireKeyPathRights(actor: Actor): void {
  requireWholeFleet(actor, LOGIN);
  if (hasScope(actor, 'admin')) return;
  throw new DroverError(
    'forbidden',
    `keyPath reads a replica's disk, and token "${actor.name}" lacks the admin scope.`,
    "Send the key's text as privateKey.",
  );
}

/** Otherwise a limited token could point one of its hosts at a machine that it may not see. */
export function requireLoginRights(
  actor: Actor,
  before: HostEntry,
  after: HostEntry,
  { privateKey, hostKey, jumps, jumpPin }: HostAccess & { jumpPin?: object },
): void {
  const moved = (['address', 'user', 'keyPath'] as const).some((key) => before[key] !== after[key]);
  if (moved || [privateKey, hostKey, jumps, jumpPin].some((given) => given !== undefined)) {
    requireWholeFleet(actor, LOGIN);
  }
  if (after.keyPath && (after.keyPath !== before.keyPath || privateKey !== undefined)) {
    requireKeyPathRights(actor);
  }
}
