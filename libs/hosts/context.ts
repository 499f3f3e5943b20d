import type { Installation } from '#access/installation';
import type { Sealer } from '#access/sealer';
import type { Db } from '#store/database';
import type { Store } from '#store/store';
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
  /** Whether to pin the first key that a host or jump host presents, if it has no pinned key. */
  readonly trustOnFirstUse: boolean;
  /** This replica's ssh-agent. */
  readonly agentSocket: string | undefined;
}

/** What it takes to log in to a host. */
export interface Dialer {
  readonly db: Db;
  readonly sealer: Sealer;
  readonly installation: Installation;
  readonly ssh: SshPolicy;
  readonly timing: Timing;
}

/** What it takes to queue a job or hold a host's gate. */
export interface JobContext extends Store {
  readonly jobs: Jobs;
  readonly timing: Timing;
}

/** What it takes to add, edit or remove a host. */
export interface RegistryContext extends JobContext {
  readonly sealer: Sealer;
}

/** What a replica uses to watch hosts and report on them. */
export interface WatchContext extends Store {
  readonly replicaId: string;
  readonly timing: Timing;
}

/** Wake-up topics. */
export const Topic = {
  hosts: 'hosts',
  gate: (host: string): string => `gate ${host}`,
  links: (host: string): string => `links ${host}`,
  operation: (id: number): string => `operation ${id}`,
} as const;
