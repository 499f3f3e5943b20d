import type { HostKey } from './keys.ts';

/** One sshd and the account to log in to there: a host, or a jump host on the way to it. */
export interface Hop {
  /** As the operator wrote it. */
  readonly address: string;
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly hostKey: HostKey | undefined;
  /** Called with the first key seen. Returns the key that is pinned, which may be a different one, or none. */
  readonly pinHostKey: (seen: Required<HostKey>) => Promise<HostKey | undefined>;
  /** The private keys to offer, in order. */
  readonly keys: () => readonly string[];
  /** Called when all of them are refused, in case they have been replaced meanwhile. */
  readonly reloadKeys?: () => Promise<void>;
}

export interface SshTarget extends Hop {
  /** The host's name in Drover, for messages. */
  readonly name: string;
  /** First hop first. */
  readonly jumps: readonly Hop[];
  /** An ssh-agent whose keys are offered after each hop's own. */
  readonly agentSocket?: string;
  /** The deadline for each step of connecting, and for a silent connection. */
  readonly timeoutMs: number;
  /** Log in to each jump host anew, where an open connection would hide a fault. */
  readonly avoidsSharing?: boolean;
  /** Set when this last hop is itself a jump host of `name`. */
  readonly isJump?: boolean;
}

/** Identifies an sshd by its route, since a private address can mean different machines behind different jump hosts. */
export function routeTo(hops: readonly Hop[]): string {
  return hops.map(({ host, port }) => `[${host.toLowerCase()}]:${port}`).join(' ');
}

/** The jump host at `index` as a target of its own; past the last one, the target itself. */
export function upTo(target: SshTarget, index: number): SshTarget {
  const hop = target.jumps[index];
  return hop ? { ...target, ...hop, jumps: target.jumps.slice(0, index), isJump: true } : target;
}
