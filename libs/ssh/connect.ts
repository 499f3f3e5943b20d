// Reaching a host through its chain of jump hosts.
import { randomUUID } from 'node:crypto';
import { DroverError } from '#api/error';
import { describeFault, HopFailure, isFault } from './failure.ts';
import { publicKeyOf } from './keys.ts';
import { checkHostKey, logIn, type Session } from './login.ts';
import { paced } from './pacing.ts';
import { type Borrowed, borrowJump } from './shared-jumps.ts';
import { type Hop, routeTo, type SshTarget } from './target.ts';
import { openSocket, openTunnel } from './transport.ts';

export function unreachable(name: string, cause: string): DroverError {
  return new DroverError(
    'host_unreachable',
    `${name} is unreachable over SSH: ${cause}.`,
    'Check its address, its network and its sshd.',
    { stage: 'tcp' },
  );
}

function logInThrough(
  via: Session | undefined,
  target: SshTarget,
  hop: Hop,
  earlier: readonly Hop[],
): Promise<Session> {
  const { timeoutMs } = target;
  return logIn(hop, target, (handshake) =>
    paced(routeTo([...earlier, hop]), timeoutMs, async () =>
      handshake(await (via ? openTunnel(via, hop, timeoutMs) : openSocket(hop, timeoutMs))),
    ),
  );
}

/** Hosts share a jump connection only if they have the same route, login and keys for it. */
function sharingId(hop: Hop, viaId: string): string {
  const keys = hop.keys().map(publicKeyOf);
  return JSON.stringify([routeTo([hop]), hop.user, keys]) + viaId;
}

async function borrowTrusted(
  id: string,
  hop: Hop,
  open: () => Promise<Session>,
): Promise<Borrowed> {
  const borrowed = await borrowJump(id, open);
  try {
    await checkHostKey(hop, borrowed.session.hostKey);
    return borrowed;
  } catch (error) {
    borrowed.release();
    throw error;
  }
}

/** Each host checks a shared jump connection against its own pinned key, and is not affected by other hosts' pins. */
async function reachJump(
  id: string,
  hop: Hop,
  name: string,
  open: () => Promise<Session>,
): Promise<Borrowed> {
  let openedHere = false;
  try {
    return await borrowTrusted(id, hop, () => {
      openedHere = true;
      return open();
    });
  } catch (error) {
    const sameForAll = isFault(error, 'unreachable', 'dropped', 'notForwarded', 'loginRefused');
    if (openedHere || sameForAll) throw error;
    return borrowTrusted(`${id} ${hop.hostKey?.fingerprint ?? name}`, hop, open);
  }
}

/** Connects and logs in, having checked each hop's host key first. The caller closes the session. */
export async function connectSsh(target: SshTarget): Promise<Session> {
  const { name, jumps } = target;
  const chain: Borrowed[] = [];
  const release = (): void => chain.toReversed().forEach((jump) => jump.release());
  try {
    let viaId = target.avoidsSharing ? randomUUID() : '';
    for (const [index, hop] of jumps.entries()) {
      const id = sharingId(hop, viaId);
      const via = chain.at(-1)?.session;
      const open = (): Promise<Session> => logInThrough(via, target, hop, jumps.slice(0, index));
      const jump = await reachJump(id, hop, name, open);
      chain.push(jump);
      viaId = id + jump.session.hostKey.fingerprint;
    }
    const session = await logInThrough(chain.at(-1)?.session, target, target, jumps);
    void session.closed.then(release);
    return session;
  } catch (error) {
    release();
    throw error instanceof HopFailure ? describeFault(target, chain.length, error.fault) : error;
  }
}
