import { Topic, type WatchContext } from '#hosts/context';
import type { FeatureWork } from '#work/feature';
import type { Presence } from '#work/presence';
import { pruneStarts } from './admission.ts';
import { Heartbeats } from './heartbeats.ts';
import type { HostCache } from './host-cache.ts';
import type { Links } from './links.ts';
import { pruneReplicas, type ReplicaLease } from './replica.ts';
import type { WatchListener } from './watcher.ts';
import { Watchers } from './watchers.ts';

const RECORD_HEARTBEATS_MS = 10_000;

interface Connections extends WatchContext {
  readonly lease: ReplicaLease;
  readonly hostCache: HostCache;
  readonly links: Links;
}

export function connectionPresence({ lease, hostCache, links }: Connections): Presence {
  const { isStale, refresh } = hostCache;
  return {
    start: () => lease.renew().then(refresh),
    wakeups: { [Topic.hosts]: () => hostCache.invalidate() },
    timers: [
      { name: 'lease', run: () => lease.renewIfDue() },
      { name: 'hosts', when: isStale, run: refresh, onSkipped: () => hostCache.notify() },
      { name: 'closed links', run: links.confirmClosed },
    ],
    async stop() {
      links.closeAll('this replica is stopping');
      await lease.resign().catch(() => {});
    },
  };
}

export function connectionWork(context: Connections, listener: WatchListener): FeatureWork {
  const { db, hostCache, links } = context;
  const heartbeats = new Heartbeats(context);
  const watchers = new Watchers(context, hostCache, links, heartbeats, listener);
  return {
    timers: [
      { name: 'watchers', when: () => watchers.isUnbalanced(), run: () => watchers.balance() },
      { name: 'heartbeats', everyMs: RECORD_HEARTBEATS_MS, run: () => heartbeats.write() },
    ],
    pruning: [() => pruneStarts(db), () => pruneReplicas(db)],
    stop: () => watchers.stop(),
  };
}
