import { type RawBuilder, sql } from 'kysely';
import { Topic, type WatchContext } from '#hosts/context';
import { CachedQuery } from '#store/cached-query';
import { json, NOW } from '#store/values';
import type { Heartbeats } from './heartbeats.ts';
import { isWanted, type HostCache, type CachedHost } from './host-cache.ts';
import type { Links } from './links.ts';
import { Watcher, type WatchListener } from './watcher.ts';

const LIVE_REPLICAS = sql<{
  id: string;
}>`select id from replicas where watches and expires_at > ${NOW}`;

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
  readonly #liveReplicas: CachedQuery<{ id: string }>;
  #replicaIds: string[] = [];
  #stopped = false;

  constructor(
    context: WatchContext,
    hostCache: HostCache,
    links: Links,
    heartbeats: Heartbeats,
    listener: WatchListener,
  ) {
    this.#context = context;
    this.#hostCache = hostCache;
    this.#start = (host) => new Watcher(context, links, heartbeats, listener, host);
    this.#liveReplicas = new CachedQuery(context.db, LIVE_REPLICAS, (rows) => {
      this.#replicaIds = rows.map(({ id }) => id);
    });
    hostCache.onRefresh(() => this.#follow());
  }

  isUnbalanced(): RawBuilder<boolean> {
    return this.#toTake().length > 0 ? sql`true` : this.#liveReplicas.isStale();
  }

  async balance(): Promise<void> {
    const { db, replicaId, wakeups } = this.#context;
    await this.#liveReplicas.refresh();
    const wanted = this.#toTake().map(({ name, watcher_id }) => ({ name, watcher_id }));
    if (wanted.length === 0) return;
    // Waiting for one locked row while holding others could deadlock. The next tick takes it.
    await sql`update hosts set watcher_id = ${replicaId} where name = any(array(
      select name from hosts
      join jsonb_to_recordset(${json(wanted)}::jsonb) as seen (name text, watcher_id uuid) using (name)
      where intent = 'attached' and hosts.watcher_id is not distinct from seen.watcher_id
      for no key update of hosts skip locked))`.execute(db);
    wakeups.publish(Topic.hosts);
  }

  stop(): void {
    this.#stopped = true;
    this.#follow();
  }

  #toTake(): CachedHost[] {
    const hosts = this.#hostCache.all().filter(isWanted);
    return hostsToTake(hosts, this.#replicaIds, this.#context.replicaId);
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
