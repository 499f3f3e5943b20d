import { Topic, type WatchContext } from '#hosts/context';
import { NOW } from '#store/values';
import { Heartbeats } from './heartbeats.ts';
import { isWanted, type HostCache, type CachedHost } from './host-cache.ts';
import type { Links } from './links.ts';
import { Watcher, type WatchListener } from './watcher.ts';

/**
 * The hosts that `me` should take so that no two replicas differ by more than one: first those
 * without a live watcher, then those of replicas that hold more than their share.
 */
export function hostsToTake<Watched extends Pick<CachedHost, 'watcher_id'>>(
  hosts: Watched[],
  replicas: string[],
  me: string,
): Watched[] {
  const held = new Map(replicas.map((id) => [id, [] as Watched[]]));
  const spare: Watched[] = [];
  for (const host of hosts) (held.get(host.watcher_id ?? '') ?? spare).push(host);

  // The larger shares go to those who already hold most, so that fewest watchers move.
  const ranked = [...held].sort(([a, x], [b, y]) => y.length - x.length || a.localeCompare(b));
  let room = 0;
  for (const [rank, [id, own]] of ranked.entries()) {
    const share =
      Math.floor(hosts.length / ranked.length) + Number(rank < hosts.length % ranked.length);
    if (id === me) room = share - own.length;
    spare.push(...own.slice(share));
  }
  return spare.slice(0, Math.max(0, room));
}

/** Runs the watchers that Postgres assigns to this replica, and claims its share of them. */
export class Watchers {
  readonly #context: WatchContext;
  readonly #hostCache: HostCache;
  readonly #start: (host: CachedHost) => Watcher;
  readonly #running = new Map<string, Watcher>();
  #stopped = false;

  constructor(context: WatchContext, hostCache: HostCache, links: Links, listener: WatchListener) {
    this.#context = context;
    this.#hostCache = hostCache;
    const heartbeats = new Heartbeats(context);
    this.#start = (host) => new Watcher(context, links, heartbeats, listener, host);
    hostCache.onRefresh(() => this.#follow());
  }

  async balance(): Promise<void> {
    const { db, replicaId, wakeups } = this.#context;
    const live = await db
      .selectFrom('replicas')
      .select('id')
      .where('watches', '=', true)
      .where('expires_at', '>', NOW)
      .execute();
    const ids = live.map((replica) => replica.id);
    const wanted = hostsToTake(this.#hostCache.all().filter(isWanted), ids, replicaId);
    for (const host of wanted) {
      await db
        .updateTable('hosts')
        .set({ watcher_id: replicaId })
        .where('name', '=', host.name)
        .where('intent', '=', 'attached')
        .where('watcher_id', 'is not distinct from', host.watcher_id)
        .execute();
    }
    if (wanted.length > 0) wakeups.publish(Topic.hosts);
  }

  stop(): void {
    this.#stopped = true;
    this.#follow();
  }

  #isMine(host: CachedHost | undefined): host is CachedHost {
    return !this.#stopped && host?.watcher_id === this.#context.replicaId && isWanted(host);
  }

  #follow(): void {
    for (const [name, watcher] of this.#running) {
      const host = this.#hostCache.get(name);
      if (this.#isMine(host) && host.generation === watcher.generation) {
        watcher.update(host);
      } else {
        watcher.stop();
        this.#running.delete(name);
      }
    }
    for (const host of this.#hostCache.all()) {
      if (this.#isMine(host) && !this.#running.has(host.name)) {
        this.#running.set(host.name, this.#start(host));
      }
    }
  }
}
