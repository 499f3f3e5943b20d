import { SYSTEM } from '#api/actor';
import { hasCode, isRetryable } from '#api/error';
import { NoReply, WireError } from '#appwire/errors';
import type { Masker } from '#appwire/masker';
import { pack, type Packet } from '#appwire/packet';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { contentFlags } from '#appwire/selection';
import { encode, type Parts, pick, shapeOf, small, splice } from '#appwire/splice';
import { isLive } from '#appwire/threads';
import type { Work } from '#appwire/work';
import { backoff } from '#async/repeat';
import type { Caller, FairQueue, Place } from '#connections/fair-queue';
import type { Lease } from '#connections/lane';
import type { Bridge } from '#host-shell/bridge';
import { OverlayMasks } from './overlay-masks.ts';
import { fromHost } from './rewrite.ts';
import { resultShape } from './shapes.ts';

const READ_TIMEOUT_MS = 60_000;
const MAX_RETRY_MS = 5_000;
/** The wake-up that says a saved session is running again can be lost. */
const DORMANT_POLL_MS = 30_000;

const DROVER: Caller = { actor: SYSTEM };

const STATE = shapeOf({
  thread: { id: 'threadId', status: { type: 'status' }, evener: { ref: 'ref' } },
  bootGeneration: 'boot',
});

/** The host knows the session by another ref, which is the one that its events carry. */
export class OtherRef extends RangeError {
  constructor(readonly id: string) {
    super('it is about another session');
  }
}

export interface Subscriber {
  notify(method: string, packet: Packet): void;
}

/** Runs as soon as a read's answer arrives: after every earlier event, and before any later one. */
export type Reader = (outcome: { result: Parts } | { error: unknown }) => void;

/** A feed keeps its bridge, and waits in the queue for each call on it. */
export interface FeedLease extends Lease {
  readonly queue: FairQueue;
}

export interface FeedOptions {
  host: string;
  id: string;
  /** The bits of the content that this feed leaves out. */
  excluded: number;
  masker: () => Masker;
  /** The feed bridge of this host and selection. */
  connect(): Promise<FeedLease>;
  onOtherRef(id: string): void;
  onEmpty(): void;
}

/** One subscription at a host, shared by this replica's clients of one session and selection. */
export class Feed {
  readonly subscribers = new Set<Subscriber>();
  readonly ref: string;
  readonly excluded: number;
  readonly masks: OverlayMasks;
  /** Differs from the id in the ref after a clear. */
  threadId: string;
  readonly #options: FeedOptions;
  readonly #localRef: string;
  /** Readers by the text of their params. Those with the same params share one read. */
  readonly #waiting = new Map<string, { caller: Caller; readers: Reader[] }>();
  #lease: FeedLease | undefined;
  #busy = false;
  #live = false;
  /**
   * An unsubscribe is sent only if this is set, or it could end the subscription of a feed under the session's own ref.
   */
  #mayBeSubscribed = false;
  /** Events may have been lost since the subscribers last read. */
  #hasGap = false;
  #boot: unknown;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(options: FeedOptions) {
    this.#options = options;
    this.ref = formatRef(options.host, options.id);
    this.#localRef = formatRef(LOCAL_SOURCE, options.id);
    this.threadId = options.id;
    this.excluded = options.excluded;
    this.masks = new OverlayMasks(options.masker, (delta) => {
      const method = 'overlay/delta';
      const params = { threadId: this.threadId, ref: this.ref, ...delta };
      this.deliver(method, pack([encode({ method, params })]));
    });
  }

  /** Whether the host is sending this feed's events. It sends none for a saved session. */
  get isLive(): boolean {
    return this.#live;
  }

  get bridge(): Bridge | undefined {
    return this.#lease?.bridge;
  }

  /** Reads go one at a time, because a hub drops the events between two that overlap. */
  read(caller: Caller, params: string | undefined, reader: Reader): void {
    const text = params ?? this.#ownParams();
    const read = this.#waiting.get(text) ?? { caller, readers: [] };
    read.readers.push(reader);
    this.#waiting.set(text, read);
    void this.#advance();
  }

  deliver(method: string, packet: Packet): void {
    for (const subscriber of this.subscribers) subscriber.notify(method, packet);
  }

  /** Tells clients that they may have missed events, and must read again. */
  resync(subscribers: Iterable<Subscriber> = this.subscribers): void {
    const method = 'evener/thread/resync';
    const packet = pack([encode({ method, params: { threadId: this.threadId, ref: this.ref } })]);
    for (const subscriber of subscribers) subscriber.notify(method, packet);
  }

  /** The session's process has gone, and the host's subscription with it. */
  ended(): void {
    this.#live = false;
    this.#refreshIn(DORMANT_POLL_MS);
  }

  /** Subscribes again, and keeps trying while anyone listens. */
  refresh(): void {
    clearTimeout(this.#retry);
    // A new subscriber's read that is in progress may return the earlier state, so it counts as listening.
    if (this.subscribers.size === 0 && !this.#busy) return;
    this.read(DROVER, undefined, (outcome) => {
      if (!('error' in outcome)) return;
      const { error } = outcome;
      const isGone = error instanceof OtherRef || hasCode(error, 'host_not_found');
      const isFinal = error instanceof WireError ? !isRetryable(error) : isGone;
      if (!isFinal) return this.#refreshIn(backoff(this.#failures++ - 2, MAX_RETRY_MS));
      // The session or its host has gone. The clients' own reads will tell them so.
      if (this.#hasGap || this.#live) this.resync();
      this.#hasGap = false;
      this.ended();
    });
  }

  /** Like `refresh`, where the subscribers are known to have missed something. */
  interrupted(): void {
    this.#live = false;
    this.#hasGap = true;
    this.refresh();
  }

  bridgeLost(): void {
    this.#disconnect();
    if (this.subscribers.size > 0) this.refresh();
  }

  leave(subscriber: Subscriber): void {
    this.subscribers.delete(subscriber);
    void this.#advance();
  }

  /** Only a read of turns is sure to set a selection. */
  #ownParams(): string {
    const view =
      this.excluded === 0 ? { includeTurns: false } : { includeTurns: true, itemLimit: 1 };
    return JSON.stringify({
      ref: this.#localRef,
      subscribe: true,
      ...view,
      ...contentFlags(this.excluded),
    });
  }

  #refreshIn(ms: number): void {
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => this.refresh(), ms).unref();
  }

  async #advance(): Promise<void> {
    if (this.#busy) return;
    this.#busy = true;
    for (;;) {
      if (this.#waiting.size > 0) await this.#readNext();
      else if (this.subscribers.size === 0 && this.#lease) await this.#unsubscribe(this.#lease);
      else break;
    }
    this.#busy = false;
    if (this.subscribers.size > 0) return;
    clearTimeout(this.#retry);
    this.#options.onEmpty();
  }

  async #readNext(): Promise<void> {
    if (this.#lease?.bridge.client.isOpen === false) this.bridgeLost();
    const [params, { caller, readers }] = this.#waiting.entries().next().value!;
    let lease: FeedLease;
    let place: Place;
    try {
      lease = this.#lease ??= await this.#options.connect();
      place = await lease.queue.enter({ caller, waitMs: READ_TIMEOUT_MS });
    } catch (error) {
      const all = [...this.#waiting.values()].flatMap((read) => read.readers);
      this.#waiting.clear();
      for (const reader of all) reader({ error });
      return;
    }
    const { bridge } = lease;
    this.#waiting.delete(params);
    place.sent();
    return new Promise((resolve) => {
      const settle: Reader = (outcome) => {
        place.release();
        const error = 'error' in outcome && outcome.error;
        this.#mayBeSubscribed ||= !(error instanceof WireError || error instanceof OtherRef);
        if (error instanceof OtherRef) this.#options.onOtherRef(error.id);
        for (const reader of readers) reader(outcome);
        resolve();
      };
      const onError = (error: unknown): void => {
        // The hub may still be on this read, and the next would overlap it.
        const timedOut = error instanceof NoReply && error.reason === 'timeout';
        if (timedOut && this.subscribers.size > 0) this.interrupted();
        settle({ error });
      };
      const onResult = (result: Buffer): Work => this.#atCut(bridge, result, settle);
      bridge.client.callRaw(
        'thread/read',
        [Buffer.from(params)],
        { onResult, onError },
        READ_TIMEOUT_MS,
      );
    });
  }

  *#atCut({ client, handshake }: Bridge, answer: Buffer, settle: Reader): Work {
    let result: Parts;
    try {
      const origin = { name: this.#options.host, features: handshake.features };
      const masked = yield* this.masks.read(answer);
      result = yield* splice(masked, resultShape('thread/read'), fromHost(origin));
      const { threadId, status, boot, ref } = yield* pick(answer, STATE);
      if (!status) throw new RangeError('it holds no thread');
      const { id = this.#options.id } = parseRef(small(ref)) ?? {};
      if (id !== this.#options.id) throw new OtherRef(id);
      if (!client.isOpen) throw new NoReply('closed', true, 'the connection was lost');
      this.#noteState(small(threadId), small(status), small(boot));
    } catch (error) {
      return settle({ error });
    }
    settle({ result });
  }

  #noteState(threadId: unknown, status: unknown, boot: unknown): void {
    const live = typeof status === 'string' && isLive(status);
    const rebooted = boot !== undefined && this.#boot !== undefined && boot !== this.#boot;
    if (typeof threadId === 'string') this.threadId = threadId;
    if (this.#hasGap || (live && (rebooted || !this.#live))) this.resync();
    this.#boot = boot ?? (this.#live ? this.#boot : undefined);
    this.#hasGap = false;
    this.#failures = 0;
    this.#live = live;
    if (live) clearTimeout(this.#retry);
    else this.#refreshIn(DORMANT_POLL_MS);
  }

  /**
   * Queued like a read, because a hub may run a later read first, and this would then undo that read's subscription.
   */
  async #unsubscribe({ bridge, queue }: FeedLease): Promise<void> {
    this.#live = false;
    if (this.#mayBeSubscribed) {
      const place = await queue.enter({ caller: DROVER, waitMs: READ_TIMEOUT_MS }).catch(() => {});
      await bridge.client.request('thread/unsubscribe', { ref: this.#localRef }).catch(() => {});
      place?.release();
    }
    this.#disconnect();
  }

  #disconnect(): void {
    this.#lease?.release();
    this.#lease = undefined;
    this.#live = this.#mayBeSubscribed = false;
    this.#hasGap = true;
  }
}
