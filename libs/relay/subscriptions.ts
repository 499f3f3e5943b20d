import { DroverError } from '#api/error';
import { formatRef, parseRef } from '#appwire/refs';
import type { Parts } from '#appwire/splice';
import type { Caller } from '#connections/fair-queue';
import { type Feed, OtherRef, type Subscriber } from './feed.ts';
import type { Feeds } from './feeds.ts';

const MAX_SUBSCRIPTIONS = 1000;

export interface Join {
  caller: Caller;
  host: string;
  id: string;
  excluded: number;
  /** The call's place among its connection's calls. */
  sequence: number;
  /** The client's own read. Without one, the join is implicit. */
  read?: {
    params: string;
    /** Runs as the answer arrives: every later event is delivered to the client, and no earlier one. */
    onResult(result: Parts): void;
  };
  replace?: boolean;
}

/** One client's subscriptions: one feed for each session at most. */
export class Subscriptions {
  readonly #feeds: Feeds;
  readonly #subscriber: Subscriber;
  readonly #joined = new Map<string, { feed: Feed; sequence: number }>();
  /** Answers come in any order, but a replacement drops exactly what was asked for before it. */
  #replacedAt = 0;

  constructor(feeds: Feeds, subscriber: Subscriber) {
    this.#feeds = feeds;
    this.#subscriber = subscriber;
  }

  feedOf(ref: string): Feed | undefined {
    return (this.#joined.get(ref) ?? this.#joined.get(this.#feeds.realRef(ref)))?.feed;
  }

  /** The ref of the followed session on this host that has this thread id now. */
  refOfThread(host: string, threadId: string): string | undefined {
    const isIt = ({ feed }: { feed: Feed }): boolean =>
      feed.threadId === threadId && feed.ref.startsWith(formatRef(host, ''));
    return [...this.#joined.values()].find(isIt)?.feed.ref;
  }

  join(join: Join): Promise<void> {
    return this.#join(join).catch((error: unknown) => {
      if (!(error instanceof OtherRef)) throw error;
      return this.#join({ ...join, id: error.id });
    });
  }

  async #join({ caller, host, id, excluded, sequence, read, replace }: Join): Promise<void> {
    if (this.#joined.size >= MAX_SUBSCRIPTIONS && !replace && !this.feedOf(formatRef(host, id))) {
      const message = `A connection may follow ${MAX_SUBSCRIPTIONS} sessions.`;
      throw new DroverError('too_many_requests', message, 'Unsubscribe from one first.');
    }
    const feed = this.#feeds.open(host, id, excluded);
    const enrol = (): void => {
      // An implicit join does not undo a selection that the client has chosen meanwhile.
      if (read || !this.feedOf(feed.ref)) this.#enrol(feed, sequence);
      if (replace) this.replaceBefore(sequence, feed.ref);
    };
    if (!read && feed.isLive) return enrol();
    return new Promise((resolve, reject) => {
      feed.read(caller, read?.params, (outcome) => {
        if ('error' in outcome) return reject(outcome.error);
        read?.onResult(outcome.result);
        enrol();
        resolve();
      });
    });
  }

  replaceBefore(sequence: number, kept?: string): void {
    this.#replacedAt = Math.max(this.#replacedAt, sequence);
    const keptFeed = kept === undefined ? undefined : this.feedOf(kept);
    for (const [ref, joined] of this.#joined) {
      if (joined.feed !== keptFeed && joined.sequence < sequence) this.leave(ref);
    }
  }

  resync(ref: string): void {
    this.feedOf(ref)?.resync([this.#subscriber]);
  }

  leave(ref: string): void {
    const feed = this.feedOf(ref);
    if (!feed) return;
    feed.leave(this.#subscriber);
    this.#joined.delete(feed.ref);
  }

  /** The resync makes the client read again, and so learn that it can no longer see the host. */
  keepOnly(isVisible: (host: string) => boolean): void {
    for (const ref of this.#joined.keys()) {
      if (isVisible(parseRef(ref)?.source ?? '')) continue;
      this.resync(ref);
      this.leave(ref);
    }
  }

  close(): void {
    this.replaceBefore(Infinity);
  }

  #enrol(feed: Feed, sequence: number): void {
    if (sequence < this.#replacedAt) return;
    if (this.feedOf(feed.ref) !== feed) this.leave(feed.ref);
    feed.subscribers.add(this.#subscriber);
    this.#joined.set(feed.ref, { feed, sequence });
  }
}
