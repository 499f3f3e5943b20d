import { NoReply, WireCode, WireError } from '#appwire/errors';
import { BIG_FRAME_BYTES } from '#appwire/intake';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import { encode, type Parts, sizeOf } from '#appwire/splice';
import type { Caller } from '#connections/fair-queue';
import type { CachedHost } from '#connections/host-cache';
import type { Link } from '#connections/link';
import type { Links } from '#connections/links';
import type { Bridge } from '#host-shell/bridge';
import type { SessionRoute } from './routes.ts';

const TIMEOUT_MS = { reads: 60_000, files: 30_000, mutations: 60_000, slow: 600_000 };
/** The reads that hubs run side by side. Any other would hold up the calls behind it, as a mutation does. */
const CONCURRENT_READ =
  /^(thread\/(read|turns\/list)|evener\/(subagentPreview|jobs\/list|thread\/activity\/read))$/;
const UNSUBSCRIBE_DELAY_MS = 100;
const REFUSAL_MEMORY_MS = 5_000;
const MAX_REMEMBERED_REFUSALS = 1000;

export interface RelayedCall {
  caller: Caller;
  host: CachedHost;
  id?: string;
  lane: SessionRoute['lane'];
  method: string;
  params: Parts;
}

export interface Answer {
  result: Buffer;
  bridge: Bridge;
}

/** Whether this may be a hub refusing a connection that was opened before a force stop. */
function mayBeForceStopRefusal(error: unknown): error is WireError {
  if (!(error instanceof WireError) || error.code !== WireCode.unavailable) return false;
  const { evenerErrorInfo = 'actionUnavailable', mutationOutcome = 'notAccepted' } =
    error.data ?? {};
  return evenerErrorInfo === 'actionUnavailable' && mutationOutcome === 'notAccepted';
}

function laneOf({ lane, method, params }: RelayedCall): SessionRoute['lane'] {
  // A big frame holds up whatever is behind it, just as a slow call does.
  if (sizeOf(params) > BIG_FRAME_BYTES) return 'slow';
  return lane === 'reads' && !CONCURRENT_READ.test(method) ? 'mutations' : lane;
}

/** Takes session calls to hosts over the right bridge. */
export class Carrier {
  readonly #links: Links;
  /** Refusals that a new bridge has just repeated, so that another is not opened to hear it again. */
  readonly #confirmedRefusals = new Set<string>();
  readonly #unwanted = new Map<Bridge, Set<string>>();

  constructor(links: Links) {
    this.#links = links;
  }

  async send(relayed: RelayedCall): Promise<Answer> {
    const link = await this.#links.toAttached(relayed.host);
    const startedAt = performance.now();
    try {
      return await this.#attempt(link, relayed);
    } catch (error) {
      const isAction = relayed.lane === 'mutations' || relayed.lane === 'slow';
      if (!isAction || relayed.id === undefined || !mayBeForceStopRefusal(error)) throw error;
      // After a force stop that Drover did not see, the hub refuses this bridge. A refused call has not run, so it is
      // safe to try once more on a new one.
      const { host, id, method } = relayed;
      const refusal = [host.name, id, method, error.message.slice(0, 200)].join(' ');
      if (this.#confirmedRefusals.has(refusal)) throw error;
      link.lane(laneOf(relayed)).retire(startedAt);
      return this.#attempt(link, relayed).catch((again: unknown) => {
        if (mayBeForceStopRefusal(again)) this.#remember(refusal);
        throw again;
      });
    }
  }

  /** Reads a session without its turns. */
  async peek(caller: Caller, host: CachedHost, id: string): Promise<Buffer> {
    const params = [encode({ ref: formatRef(LOCAL_SOURCE, id), includeTurns: false })];
    const { result, bridge } = await this.send({
      caller,
      host,
      id,
      lane: 'reads',
      method: 'thread/read',
      params,
    });
    this.unsubscribeSoon(bridge, id);
    return result;
  }

  /** A hub subscribes callers automatically, but clients get events only through feeds, so that is undone. */
  unsubscribeSoon(bridge: Bridge, id: string): void {
    if (this.#unwanted.get(bridge)?.add(id)) return;
    const ids = new Set([id]);
    this.#unwanted.set(bridge, ids);
    setTimeout(() => void this.#unsubscribe(bridge, ids), UNSUBSCRIBE_DELAY_MS).unref();
  }

  /** One at a time, so that they never fill the hub's queue ahead of a mutation. */
  async #unsubscribe(bridge: Bridge, ids: Set<string>): Promise<void> {
    for (const id of ids) {
      ids.delete(id);
      const ref = formatRef(LOCAL_SOURCE, id);
      await bridge.client.request('thread/unsubscribe', { ref }).catch(() => {});
    }
    this.#unwanted.delete(bridge);
  }

  async #attempt(link: Link, relayed: RelayedCall): Promise<Answer> {
    const { caller, id, method, params } = relayed;
    const timeoutMs = TIMEOUT_MS[relayed.lane];
    // A force stop is the way out of calls that hang, so it waits for none.
    const claim =
      method === 'evener/thread/forceStop'
        ? undefined
        : { caller, sessionId: id, waitMs: timeoutMs };
    const { bridge, release, retire } = await link.lease(laneOf(relayed), claim);
    try {
      return { bridge, result: await bridge.client.requestRaw(method, params, timeoutMs) };
    } catch (error) {
      // The hub may still be working on the call, and would keep the next one waiting.
      if (error instanceof NoReply && error.reason === 'timeout') retire();
      throw error;
    } finally {
      release();
    }
  }

  #remember(refusal: string): void {
    if (this.#confirmedRefusals.size >= MAX_REMEMBERED_REFUSALS) return;
    this.#confirmedRefusals.add(refusal);
    setTimeout(() => this.#confirmedRefusals.delete(refusal), REFUSAL_MEMORY_MS).unref();
  }
}
