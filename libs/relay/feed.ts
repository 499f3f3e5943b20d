import { hasCode } from '#api/error';
import type { Outcome } from '#appwire/client';
import { WireError } from '#appwire/errors';
import { isObject, type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import { contentFlags } from '#appwire/selection';
import { isLive } from '#appwire/threads';
import { backoff } from '#fleet/repeat';
import type { Bridge } from '#host/bridge';

const MAX_RETRY_MS = 5_000;

export interface Subscriber {
  notify(method: string, frame: string): void;
}

/** One subscribing read. `settle` runs at the line that answers it, before any later event. */
export interface Read {
  params?: JsonObject;
  settle(outcome: { result: unknown; bridge: Bridge } | { error: unknown }): void;
}

/** The feed bridge of this feed's host and selection, held until `release`. */
export type Connect = () => Promise<{ bridge: Bridge; release: () => void }>;

/** One subscription at a host, shared by this replica's clients of one session and selection. */
export class Feed {
  readonly subscribers = new Set<Subscriber>();
  readonly ref: string;
  readonly #localRef: string;
  readonly #excluded: number;
  readonly #connect: Connect;
  readonly #onEmpty: () => void;
  readonly #waiting: Read[] = [];
  #connection: Awaited<ReturnType<Connect>> | undefined;
  #threadId: unknown;
  #reading = false;
  #live = false;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(host: string, id: string, excluded: number, connect: Connect, onEmpty: () => void) {
    this.ref = formatRef(host, id);
    this.#localRef = formatRef(LOCAL_SOURCE, id);
    this.#threadId = id;
    this.#excluded = excluded;
    this.#connect = connect;
    this.#onEmpty = onEmpty;
  }

  /** Whether the host is sending this feed's events. It sends none for a saved session. */
  get isLive(): boolean {
    return this.#live;
  }

  get bridge(): Bridge | undefined {
    return this.#connection?.bridge;
  }

  /** Reads go one at a time, because a hub drops the events between two that overlap. */
  read(read: Read): void {
    this.#waiting.push(read);
    void this.#readNext();
  }

  deliver(method: string, frame: string): void {
    if (method === 'thread/closed') this.#live = false;
    for (const subscriber of this.subscribers) subscriber.notify(method, frame);
  }

  /** Tells a client that it may have missed events, and must read again. */
  resync(subscribers: Iterable<Subscriber> = this.subscribers): void {
    const method = 'evener/thread/resync';
    const frame = JSON.stringify({ method, params: { threadId: this.#threadId, ref: this.ref } });
    for (const subscriber of subscribers) subscriber.notify(method, frame);
  }

  /** Subscribes again unless events are flowing, and keeps trying while anyone listens. */
  revive(): void {
    clearTimeout(this.#retry);
    if (this.#live || this.subscribers.size === 0) return;
    this.read({
      settle: (outcome) => {
        if (!('error' in outcome)) return;
        if (outcome.error instanceof WireError || hasCode(outcome.error, 'host_not_found')) {
          // The session or its host has gone. The clients' own reads will tell them so.
          this.resync();
        } else {
          clearTimeout(this.#retry);
          this.#retry = setTimeout(
            () => this.revive(),
            backoff(this.#failures++ - 2, MAX_RETRY_MS),
          );
        }
      },
    });
  }

  bridgeLost(): void {
    this.#disconnect();
    this.revive();
  }

  leave(subscriber: Subscriber): void {
    this.subscribers.delete(subscriber);
    this.#closeIfEmpty();
  }

  async #readNext(): Promise<void> {
    const read = this.#reading ? undefined : this.#waiting.shift();
    if (!read) return;
    this.#reading = true;
    const done = (outcome: Parameters<Read['settle']>[0]): void => {
      read.settle(outcome);
      this.#reading = false;
      this.#closeIfEmpty();
      void this.#readNext();
    };

    const reconnecting = !this.#connection?.bridge.client.isOpen;
    if (reconnecting) this.#disconnect();
    try {
      this.#connection ??= await this.#connect();
    } catch (error) {
      return done({ error });
    }
    const { bridge } = this.#connection;
    const metadata = { ref: this.#localRef, includeTurns: false, ...contentFlags(this.#excluded) };
    const params = { ...(read.params ?? metadata), subscribe: true };
    bridge.client.call('thread/read', params, (outcome: Outcome) => {
      if ('error' in outcome) return done(outcome);
      this.#noteRead(outcome.result, reconnecting);
      done({ ...outcome, bridge });
    });
  }

  #noteRead(result: unknown, reconnected: boolean): void {
    const thread = isObject(result) && isObject(result.thread) ? result.thread : {};
    const live = isObject(thread.status) && isLive(String(thread.status.type));
    this.#threadId = thread.id ?? this.#threadId;
    this.#failures = 0;
    clearTimeout(this.#retry);
    if (reconnected || (live && !this.#live)) this.resync();
    this.#live = live;
  }

  #disconnect(): void {
    this.#connection?.release();
    this.#connection = undefined;
    this.#live = false;
  }

  #closeIfEmpty(): void {
    if (this.subscribers.size > 0 || this.#reading || this.#waiting.length > 0) return;
    clearTimeout(this.#retry);
    const client = this.#connection?.bridge.client;
    if (!client?.isOpen) {
      this.#disconnect();
      return this.#onEmpty();
    }
    // Taken like a read: a hub may let a later read overtake an unsubscribe, and then undo it.
    this.#reading = true;
    client.call('thread/unsubscribe', { ref: this.#localRef }, () => {
      this.#reading = false;
      this.#disconnect();
      if (this.#waiting.length > 0) void this.#readNext();
      else this.#onEmpty();
    });
  }
}
