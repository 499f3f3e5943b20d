import { type Actor, requireScope, requireWholeFleet } from '#api/actor';
import { hasCode, invalidRequest } from '#api/error';
import type { Jump, SshProbe, SshProbeBody } from '#api/hosts';
import { connectSsh } from '#ssh/connect';
import type { Hop } from '#ssh/target';
import type { Dialer } from './context.ts';
import { placeOf, sshTarget } from './dial.ts';
import { invalidField, normaliseLogin } from './entry.ts';
import { givenHostKey, unlockKeys, usableKey } from './given-keys.ts';
import { requireHost } from './hosts.ts';

function givenHop({ installation }: Dialer, given: Jump, prefix: string): Hop {
  const { privateKey } = given;
  const key = privateKey && usableKey(`${prefix}privateKey`, privateKey);
  const hostKey = givenHostKey(given, `${prefix}hostKey`);
  return {
    ...placeOf(normaliseLogin(given, prefix)),
    hostKey,
    pinHostKey: () => Promise.resolve(hostKey),
    keys: () => (key ? [key] : installation.sshPrivateKeys),
  };
}

/** A probe keeps nothing, so it cannot go through a jump host whose key it would have to pin. */
function pinnedJumps(jumps: readonly Hop[]): Hop[] {
  const unpinned = jumps.find(({ hostKey }) => !hostKey);
  if (!unpinned) return [...jumps];
  const next = 'Check its key, and pin it with `drover host trust --jump`.';
  throw invalidRequest(`The jump host ${unpinned.address} has no pinned key.`, next);
}

/**
 * Shows an operator what a replica sees of a machine that is not yet a host. It runs no command,
 * and offers a key only to a machine whose host key the caller has named.
 */
export async function probeSsh(
  dialer: Dialer,
  actor: Actor,
  given: SshProbeBody,
): Promise<SshProbe> {
  requireScope(actor, 'hosts:write');
  requireWholeFleet(actor, 'Probing an address');
  const body = await unlockKeys(given);
  const stored =
    body.asHost === undefined
      ? undefined
      : sshTarget(dialer, await requireHost(dialer.db, actor, body.asHost));
  const givenJumps = body.jumps?.map((jump, index) => {
    const hop = givenHop(dialer, jump, `jumps.${index}.`);
    if (!hop.hostKey) throw invalidField(`jumps.${index}.hostKey`, 'is required');
    return hop;
  });
  const jumps = givenJumps ?? pinnedJumps(stored?.jumps ?? []);
  const last = givenHop(dialer, body, '');
  await dialer.installation.reloadSshKeys();
  const { trustOnFirstUse } = dialer.ssh;
  try {
    const session = await connectSsh({
      ...last,
      ...(stored && body.privateKey === undefined && { keys: () => stored.keys() }),
      name: body.name,
      jumps,
      agentSocket: dialer.ssh.agentSocket,
      timeoutMs: dialer.timing.sshTimeoutMs,
    });
    session.close();
    return { hostKey: session.hostKey.fingerprint, login: 'accepted', trustOnFirstUse };
  } catch (error) {
    if (hasCode(error, 'host_key_unknown')) {
      return { hostKey: String(error.data?.presented), login: 'untried', trustOnFirstUse };
    }
    if (!hasCode(error, 'host_auth_failed') || error.data?.jump || !last.hostKey) throw error;
    // Trying other keys would only hide the cause.
    if (error.data?.wantsMore) throw error;
    return { hostKey: last.hostKey.fingerprint, login: 'refused', trustOnFirstUse };
  }
}
