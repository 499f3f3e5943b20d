import { SYSTEM } from '#api/actor';
import type { Masker } from '#appwire/masker';
import { pack } from '#appwire/packet';
import type { RawListener } from '#appwire/raw-client';
import { formatRef } from '#appwire/refs';
import { type Edit, isRawObject, type Parts, pick, shapeOf, small, splice } from '#appwire/splice';
import { isLive } from '#appwire/threads';
import type { Work } from '#appwire/work';
import type { HostCache } from '#connections/host-cache';
import type { Links } from '#connections/links';
import type { Bridge } from '#host-shell/bridge';
import { AUDIENCES } from './audiences.ts';
import { DELTA_METHOD, DeltaShortcut } from './delta-shortcut.ts';
import { Feed, type FeedLease } from './feed.ts';
import { ForeignRef, fromHost, sessionFromHost } from './rewrite.ts';
import { notificationShape, type Rule } from './shapes.ts';

const MAX_ALIASES = 10_000;
const CLOSE = Buffer.from('}');
const STATE = shapeOf({ threadId: 'threadId', status: { type: 'status' } });
const CHANGING_STATE = new Set([
  'thread/started',
  'thread/closed',
  'thread/status/changed',
  'evener/thread/resync',
]);

function headOf(method: string): Buffer {
  return Buffer.from(`{"method":${JSON.stringify(method)},"params":`);
}

const HEADS = new Map([...AUDIENCES.keys()].map((method) => [method, headOf(method)]));

/** This replica's feeds. Each content selection has a bridge of its own, so the host filters. */
export class Feeds {
  readonly #hostCache: HostCache;
  readonly #links: Links;
  readonly #masker: () => Masker;
  /** By ref, then by the bits of the content that the feed leaves out. */
  readonly #feeds = new Map<string, Map<number, Feed>>();
  /** After a clear, a hub also takes a ref made of the new thread id. This gives the real ref's id. */
  readonly #aliases = new Map<string, string>();

  constructor(hostCache: HostCache, links: Links, masker: () => Masker) {
    this.#masker = masker;
    this.#hostCache = hostCache;
    this.#links = links;
  }

  /** The feed lasts as long as it has subscribers or reads, so give it one at once. */
  open(host: string, givenId: string, excluded: number): Feed {
    const id = this.#aliases.get(formatRef(host, givenId)) ?? givenId;
    const ref = formatRef(host, id);
    const selections = this.#feeds.get(ref) ?? new Map<number, Feed>();
    const feed: Feed =
      selections.get(excluded) ??
      new Feed({
        host,
        id,
        excluded,
        masker: this.#masker,
        connect: () => this.#connect(host, excluded),
        onOtherRef: (realId) => {
          this.#addAlias(ref, realId);
          // That read may have overlapped one of the real feed's.
          this.#feeds.get(formatRef(host, realId))?.get(excluded)?.interrupted();
        },
        onEmpty: () => {
          if (selections.get(excluded) !== feed) return;
          selections.delete(excluded);
          if (selections.size === 0) this.#feeds.delete(ref);
        },
      });
    this.#feeds.set(ref, selections.set(excluded, feed));
    return feed;
  }

  of(ref: string): Feed[] {
    return [...(this.#feeds.get(this.realRef(ref))?.values() ?? [])];
  }

  /** The ref that the session's events carry, as far as this replica has learnt. */
  realRef(ref: string): string {
    const id = this.#aliases.get(ref);
    return id === undefined ? ref : formatRef(ref.slice(0, ref.indexOf(':')), id);
  }

  #addAlias(ref: string, id: string): void {
    const [oldest] = this.#aliases.set(ref, id).keys();
    if (this.#aliases.size > MAX_ALIASES) this.#aliases.delete(oldest!);
  }

  #on(bridge: Bridge, excluded: number): Feed[] {
    return [...this.#feeds.values()]
      .flatMap((selections) => selections.get(excluded) ?? [])
      .filter((feed) => feed.bridge === bridge);
  }

  async #connect(host: string, excluded: number): Promise<FeedLease> {
    const link = await this.#links.toAttached(await this.#hostCache.require(SYSTEM, host));
    const lane = `feed ${excluded}`;
    const lease = await link.lease(lane);
    const { bridge } = lease;
    if (!bridge.client.rawListener) {
      const shortcut = (bridge.client.shortcut = new DeltaShortcut());
      bridge.client.rawListener = this.#listener(host, excluded, bridge, shortcut);
      void bridge.client.closed.then(() => {
        for (const feed of this.#on(bridge, excluded)) feed.bridgeLost();
      });
    }
    return { ...lease, queue: link.lane(lane).queue };
  }

  #listener(host: string, excluded: number, bridge: Bridge, shortcut: DeltaShortcut): RawListener {
    const currentMasker = this.#masker;
    const rewrite = fromHost({ name: host, features: bridge.handshake.features });
    let ref: string | undefined;
    const edit: Edit<Rule> = (rule, value) => {
      if (rule !== 'address') return rewrite(rule, value);
      ref = sessionFromHost(value, host);
      return ref && `"${ref}"`;
    };
    const find = (threadId: unknown): Feed | undefined => {
      if (ref === undefined)
        return this.#on(bridge, excluded).find((feed) => feed.threadId === threadId);
      const feed = this.#feeds.get(ref)?.get(excluded);
      return feed?.bridge === bridge ? feed : undefined;
    };

    return function* (method, params, frame): Work {
      const masker = currentMasker();
      if (!isRawObject(params) || (AUDIENCES.get(method) ?? 'session') !== 'session') return;
      let parts: Parts;
      ref = undefined;
      try {
        parts = yield* splice(params, notificationShape(method), edit);
      } catch (error) {
        if (error instanceof ForeignRef) return;
        throw error;
      }
      const state =
        ref === undefined || CHANGING_STATE.has(method) ? yield* pick(params, STATE) : undefined;
      const feed = find(small(state?.threadId));
      if (!feed) return;
      if (state) noteState(feed, method, small(state.threadId), small(state.status));
      const masked = yield* feed.masks.notification(method, params);
      if (masked !== params) parts = yield* splice(masked, notificationShape(method), edit);
      const message = [HEADS.get(method) ?? headOf(method), ...parts, CLOSE];
      feed.deliver(method, pack(message));
      if (method !== DELTA_METHOD || masked !== params || ref === undefined) return;
      const isCurrent = (): boolean => feed.bridge === bridge && currentMasker() === masker;
      yield* shortcut.learn(frame, params, message, { feed, isCurrent });
    };
  }
}

function noteState(feed: Feed, method: string, threadId: unknown, status: unknown): void {
  if (typeof threadId === 'string' && threadId) feed.threadId = threadId;
  const hasEnded =
    method === 'thread/status/changed' && typeof status === 'string' && !isLive(status);
  if (hasEnded || method === 'thread/closed') feed.ended();
}
