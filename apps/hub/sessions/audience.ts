import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import type { OverlayItem } from '#appwire/threads';
import * as content from '#hub/history/content';
import type { ContentEvent } from '#hub/runner/protocol';

export interface Subscriber {
  readonly isOpen: boolean;
  /** From `performance.now()`. */
  readonly openedAt: number;
  /** Kept by the audiences, so that a connection can leave them all. */
  readonly audiences: Set<Audience>;
  notify(method: string, params: object): void;
}

interface Subscription {
  excluded: content.Excluded;
  /** The overlays that this subscriber holds. A delta is useless without its start. */
  overlays: Map<string, OverlayItem['roundId']>;
}

/** The connections that are subscribed to one session. */
export class Audience {
  readonly #subscriptions = new Map<Subscriber, Subscription>();
  readonly #unansweredReads = new Map<Subscriber, number>();
  readonly #betweenCuts = new Set<Subscriber>();
  readonly #address: { threadId: string; ref: string };

  constructor(sessionId: string, threadId: string) {
    this.#address = { threadId, ref: formatRef(LOCAL_SOURCE, sessionId) };
  }

  /** A clear gives the thread a new id, and its subscribers stay. */
  readdress(threadId: string): void {
    this.#address.threadId = threadId;
  }

  /**
   * Registers a subscribing read, and returns a function to call once it is answered. If two overlap on one connection,
   * the events between their snapshots are dropped, as Evener does.
   */
  expectRead(subscriber: Subscriber): () => void {
    this.#unansweredReads.set(subscriber, (this.#unansweredReads.get(subscriber) ?? 0) + 1);
    let isAnswered = false;
    return () => {
      if (isAnswered) return;
      isAnswered = true;
      const others = (this.#unansweredReads.get(subscriber) ?? 1) - 1;
      if (others > 0) {
        this.#unansweredReads.set(subscriber, others);
        this.#betweenCuts.add(subscriber);
      } else {
        this.#unansweredReads.delete(subscriber);
        this.#betweenCuts.delete(subscriber);
      }
    };
  }

  /** `received` are the overlays that the subscriber's read returned. */
  add(subscriber: Subscriber, excluded: content.Excluded, received: OverlayItem[]): void {
    if (!subscriber.isOpen) return;
    const earlier = this.#subscriptions.get(subscriber);
    const overlays = new Map(earlier?.excluded === excluded ? earlier.overlays : []);
    for (const { key, roundId } of received) overlays.set(key, roundId);
    this.#subscriptions.set(subscriber, { excluded, overlays });
    subscriber.audiences.add(this);
  }

  /** Subscribes a caller that was sent no history. One that is subscribed keeps its selection. */
  addIfAbsent(subscriber: Subscriber, excluded: content.Excluded = content.FULL_CONTENT): void {
    if (!this.#subscriptions.has(subscriber)) this.add(subscriber, excluded, []);
  }

  remove(subscriber: Subscriber): void {
    this.#subscriptions.delete(subscriber);
    subscriber.audiences.delete(this);
  }

  clear(): void {
    for (const subscriber of this.#subscriptions.keys()) this.remove(subscriber);
  }

  announce(method: string, params: object): void {
    for (const subscriber of this.#subscriptions.keys()) {
      if (this.#betweenCuts.has(subscriber)) continue;
      subscriber.notify(method, { ...this.#address, ...params });
    }
  }

  relay(event: ContentEvent): void {
    for (const [subscriber, subscription] of this.#subscriptions) {
      if (this.#betweenCuts.has(subscriber)) continue;
      const params = select(event, subscription);
      if (params) subscriber.notify(event.method, { ...this.#address, ...params });
    }
  }
}

/** What one subscriber is sent of an event, if anything. Notes the overlays that it then holds. */
function select(event: ContentEvent, { excluded, overlays }: Subscription): object | undefined {
  const { method, params } = event;
  switch (method) {
    case 'history/updated': {
      const items = params.items.flatMap((item) => content.selectItem(item, excluded) ?? []);
      const snapshot = content.selectSnapshot(params.snapshot, excluded);
      return { ...params, snapshot, items: items.length > 0 ? items : undefined };
    }
    case 'overlay/upserted': {
      const item = content.selectOverlay(params.item, excluded);
      if (item) overlays.set(item.key, item.roundId);
      return item && { item };
    }
    case 'overlay/delta': {
      const isWanted = params.field === 'text' || content.includes(excluded, 'includeToolCalls');
      return isWanted && overlays.has(params.key) ? params : undefined;
    }
    case 'overlay/end':
      for (const [key, roundId] of overlays) if (roundId === params.roundId) overlays.delete(key);
      return params;
  }
}
