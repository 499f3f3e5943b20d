import { userInfo } from 'node:os';
import { hasCode } from '#api/error';
import type { HubLocation } from '#host-shell/inspect';
import { parseSshAddress } from '#ssh/address';
import { SshPool } from '#ssh/pool';
import type { Hop, SshTarget } from '#ssh/target';
import type { Dialer } from './context.ts';
import { invalidField } from './entry.ts';
import { findHost, type Host } from './hosts.ts';
import { type JumpIndex, uploadedKey } from './login-keys.ts';
import { pinHostKey } from './pins.ts';

export function hubLocation({ entry, facts }: Host): HubLocation {
  const { evenerPath, configPath, addr } = entry;
  return { evenerPath, configPath, addr, knownBinary: facts.binary, searchPath: facts.searchPath };
}

export function placeOf(login: {
  address: string;
  user?: string;
}): Pick<Hop, 'address' | 'host' | 'port' | 'user'> {
  const parsed = parseSshAddress(login.address);
  if (!parsed) throw invalidField('address', 'cannot be dialled');
  const user = parsed.user ?? login.user ?? userInfo().username;
  return { address: login.address, host: parsed.host, port: parsed.port, user };
}

/** Caches the pin and keys, so that a link can open further connections without Postgres. */
function hopOf(dialer: Dialer, host: Host, index: JumpIndex, isMoved?: () => boolean): Hop {
  const jump = index === undefined ? undefined : host.jumps[index];
  let pinned = (jump ? jump.hostKey : host.host_key) ?? undefined;
  let uploaded = uploadedKey(dialer.sealer, host, index);
  return {
    ...placeOf(jump ?? host.entry),
    get hostKey() {
      return pinned;
    },
    pinHostKey: async (seen) => (pinned = await pinHostKey(dialer, host, index, seen)),
    keys() {
      if (isMoved?.()) uploaded = undefined;
      return uploaded ? [uploaded] : dialer.installation.sshPrivateKeys;
    },
    async reloadKeys() {
      try {
        const now = await findHost(dialer.db, host.name);
        if (now?.generation === host.generation && !now.removed_at) {
          uploaded = uploadedKey(dialer.sealer, now, index);
        }
        await dialer.installation.reloadSshKeys();
      } catch (error) {
        if (!hasCode(error, 'store_unavailable')) throw error;
      }
    },
  };
}

/** `isMoved` tells whether a rotation has since erased the host's uploaded keys. */
export function sshTarget(dialer: Dialer, host: Host, isMoved?: () => boolean): SshTarget {
  // Uses assign, because a spread would copy the pin's present value and miss later changes.
  return Object.assign(hopOf(dialer, host, undefined, isMoved), {
    name: host.name,
    jumps: host.jumps.map((_jump, index) => hopOf(dialer, host, index, isMoved)),
    agentSocket: dialer.ssh.agentSocket,
    timeoutMs: dialer.timing.sshTimeoutMs,
  });
}

/** Runs `work` over a connection of its own, which is cut as soon as any signal aborts. */
export async function withSsh<Result>(
  dialer: Dialer,
  host: Host,
  signals: AbortSignal[],
  work: (ssh: SshPool) => Promise<Result>,
): Promise<Result> {
  return withTarget(sshTarget(dialer, host), signals, work);
}

export async function withTarget<Result>(
  target: SshTarget,
  signals: AbortSignal[],
  work: (ssh: SshPool) => Promise<Result>,
): Promise<Result> {
  const ssh = new SshPool(target);
  return untilAborted(ssh, signals, work).finally(() => ssh.close());
}

/** Runs `work`, and closes `ssh` under it as soon as any signal aborts. */
export async function untilAborted<Result>(
  ssh: SshPool,
  signals: AbortSignal[],
  work: (ssh: SshPool) => Promise<Result>,
): Promise<Result> {
  const signal = AbortSignal.any(signals);
  signal.throwIfAborted();
  const close = (): void => ssh.close();
  signal.addEventListener('abort', close);
  try {
    return await work(ssh);
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener('abort', close);
  }
}
