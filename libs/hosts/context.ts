import type { Installation } from '#access/installation';
import type { Sealer } from '#access/sealer';
import type { VaultMasker } from '#access/vault-masker';
import type { Db } from '#store/database';
import type { Log } from '#store/redis';
import type { Wakeups } from '#store/wakeups';
import type { Jobs } from '#work/jobs';

export interface Timing {
  /** Gates, jobs and watchers pass to another replica after this long without a renewal. */
  readonly leaseMs: number;
  /** A replica that cannot renew for this long closes its links. */
  readonly silenceMs: number;
  /** An operation gives up on a host that has been unreachable for this long. */
  readonly unreachableMs: number;
  readonly sshTimeoutMs: number;
  /** How long a started hub has to turn healthy. */
  readonly healthTimeoutMs: number;
}

export interface SshPolicy {
  /** Whether a host or jump host without a pin is held to the first key that it presents. */
  readonly trustOnFirstUse: boolean;
  /** This replica's ssh-agent. */
  readonly agentSocket: string | undefined;
}

/** What every rule about hosts works with. */
export interface Fleet {
  readonly db: Db;
  readonly sealer: Sealer;
  readonly masker: VaultMasker;
  readonly wakeups: Wakeups;
  readonly jobs: Jobs;
  readonly log: Log;
  readonly timing: Timing;
  readonly ssh: SshPolicy;
  readonly installation: Installation;
  readonly replicaId: string;
  readonly replicaName: string;
  readonly protocolVersion: string;
}

/** Wake-up topics. */
export const Topic = {
  hosts: 'hosts',
  tokens: 'tokens',
  vault: 'vault',
  gate: (host: string): string => `gate ${host}`,
  links: (host: string): string => `links ${host}`,
  operation: (id: number): string => `operation ${id}`,
} as const;
