import type { HostCache } from '#connections/host-cache';
import type { Links } from '#connections/links';
import type { Dialer, JobContext } from '#hosts/context';
import type { Log } from '#store/redis';

/** What it takes to look at a host's hub without changing it. */
export interface InspectContext extends Dialer {
  readonly protocolVersion: string;
}

/** What attaching, planning, deploying and restarting use. */
export interface DeployContext extends InspectContext, JobContext {
  hostCache: HostCache;
  links: Links;
  readonly log: Log;
  readonly replicaId: string;
  readonly replicaName: string;
}
