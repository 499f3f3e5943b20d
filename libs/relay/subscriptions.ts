import { DroverError } from '#api/error';
import type { JsonObject } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import type { Bridge } from '#host/bridge';
import type { Feed, Subscriber } from './feed.ts';
import type { Feeds } from './feeds.ts';

const MAX_SUBSCRIPTIONS = 1000;

export interface Join {
  host: string;
  id: string;
  excluded: number;
  /** The client's own read. Without it, the feed reads only metadata. */
  params?: JsonObject;
  replace?: boolean;
  /** Runs at the cut: everything after this is delivered to the client, and nothing before. */
  onRead?: (result: unknown, bridge: Bridge) => void;
}

/** One client's subscriptions: one feed for each session at most. */
export class Subscriptions {
  readonly #feeds: Feeds;
  readonly #subscriber: Subscriber;
  readonly #joined = new Map<string, Feed>();
  /** Joins that are still waiting for their read. Leaving meanwhile calls them off. */
  readonly #joining = new Set<{ ref: string }>();
  #closed = false;

  constructor(feeds: Feeds, subscriber: Subscriber) {
    this.#feeds = feeds;
    this.#subscriber = subscriber;
  }

  has(ref: string): boolean {
    return this.#joined.has(ref);
  }

  join({ host, id, excluded, params, replace, onRead }: Join): Promise<void> {
    const pending = { ref: formatRef(host, id) };
    if (this.#joined.size >= MAX_SUBSCRIPTIONS && !replace && !this.has(pending.ref)) {
      const message = `A connection may follow ${MAX_SUBSCRIPTIONS} sessions.`;
      throw new DroverError('too_many_requests', message, 'Unsubscribe from one first.');
    }
    const feed = this.#feeds.open(host, id, excluded);
    this.#joining.add(pending);
    return new Promise((resolve, reject) => {
      feed.read({
        params,
        settle: (outcome) => {
          const wanted = this.#joining.delete(pending) && !this.#closed;
          try {
            if ('error' in outcome) throw outcome.error;
            onRead?.(outcome.result, outcome.bridge);
            // An implicit join does not undo the selection that the client has chosen meanwhile.
            if (wanted && (params || !this.has(feed.ref))) this.#enrol(feed, replace);
            resolve();
          } catch (error) {
            reject(error);
          }
        },
      });
    });
  }

  resync(ref: string): void {
    this.#joined.get(ref)?.resync([this.#subscriber]);
  }

  leave(ref: string): void {
    for (const pending of this.#joining) if (pending.ref === ref) this.#joining.delete(pending);
    this.#joined.get(ref)?.leave(this.#subscriber);
    this.#joined.delete(ref);
  }

  close(): void {
    this.#closed = true;
    for (const ref of this.#joined.keys()) this.leave(ref);
  }

  #enrol(feed: Feed, replace = false): void {
    for (const [ref, other] of this.#joined) {
      if (other === feed || (!replace && ref !== feed.ref)) continue;
      other.leave(this.#subscriber);
      this.#joined.delete(ref);
    }
    feed.subscribers.add(this.#subscriber);
    this.#joined.set(feed.ref, feed);
  }
}
