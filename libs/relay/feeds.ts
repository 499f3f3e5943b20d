import { SYSTEM } from '#api/actor';
import { isObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import type { Links } from '#fleet/links';
import type { Roster } from '#fleet/roster';
import type { Bridge } from '#host/bridge';
import { type Connect, Feed } from './feed.ts';
import { ForeignRef, rewriteFromHost } from './rewrite.ts';

/** This replica's feeds. Each content selection has a bridge of its own, so the host filters. */
export class Feeds {
  readonly #roster: Roster;
  readonly #links: Links;
  /** By ref, then by the bits of the content that the feed leaves out. */
  readonly #feeds = new Map<string, Map<number, Feed>>();
  readonly #wired = new WeakSet<Bridge>();

  constructor(roster: Roster, links: Links) {
    this.#roster = roster;
    this.#links = links;
  }

  /** The feed lasts as long as it has subscribers or reads. */
  open(host: string, id: string, excluded: number): Feed {
    const ref = formatRef(host, id);
    const selections = this.#feeds.get(ref) ?? new Map<number, Feed>();
    const forget = (): void => {
      selections.delete(excluded);
      if (selections.size === 0) this.#feeds.delete(ref);
    };
    const feed =
      selections.get(excluded) ??
      new Feed(host, id, excluded, this.#connector(host, excluded), forget);
    this.#feeds.set(ref, selections.set(excluded, feed));
    return feed;
  }

  /** Call when a saved session has come back to life. */
  revive(ref: string): void {
    for (const feed of this.#feeds.get(ref)?.values() ?? []) feed.revive();
  }

  #connector(name: string, excluded: number): Connect {
    return async () => {
      const link = await this.#links.toAttached(await this.#roster.require(SYSTEM, name));
      const bridge = await link.bridge(`feed ${excluded}`);
      if (!this.#wired.has(bridge)) this.#wire(name, excluded, bridge);
      return { bridge, release: link.hold() };
    };
  }

  #wire(name: string, excluded: number, bridge: Bridge): void {
    this.#wired.add(bridge);
    const origin = { name, features: bridge.handshake.features };
    bridge.client.onNotification((method, params) => {
      if (!isObject(params)) return;
      const ref = params.ref ? parseRef(params.ref) : { source: LOCAL_SOURCE, id: params.threadId };
      if (ref?.source !== LOCAL_SOURCE || typeof ref.id !== 'string') return;
      const feed = this.#feeds.get(formatRef(name, ref.id))?.get(excluded);
      if (feed?.bridge !== bridge) return;
      try {
        rewriteFromHost(params, origin);
      } catch (error) {
        if (error instanceof ForeignRef) return;
        throw error;
      }
      feed.deliver(method, JSON.stringify({ method, params }));
    });
    void bridge.client.closed.then(() => {
      for (const selections of this.#feeds.values()) {
        const feed = selections.get(excluded);
        if (feed?.bridge === bridge) feed.bridgeLost();
      }
    });
  }
}
