import type { HostCache } from '#connections/host-cache';
import type { OnConnected } from '#connections/watcher';
import type { Log } from '#store/redis';
import type { Wakeups } from '#store/wakeups';
import { hubWide, type Notification } from './audiences.ts';

/** Its payload is a `Broadcast`. */
export const BROADCAST_TOPIC = 'broadcast';

/** A notification for every client that may see its host. */
export interface Broadcast extends Notification {
  host?: string;
}

/** Passes what a watched hub says about itself to the clients of every replica. */
export function broadcastHubNews(context: {
  wakeups: Wakeups;
  hostCache: HostCache;
  log: Log;
}): OnConnected {
  const { wakeups, hostCache, log } = context;
  return ({ name: host }, client) =>
    client.onNotification((method, params, text) => {
      const isDefault = hostCache.defaultName === host;
      const warn = (): void =>
        log.warn(
          { host, method: method.slice(0, 200), bytes: text?.length },
          "a hub's notification is too large to pass on",
        );
      for (const notification of hubWide(host, isDefault, { method, params, text }, warn))
        wakeups.publish(BROADCAST_TOPIC, { host, ...notification } satisfies Broadcast);
    });
}
