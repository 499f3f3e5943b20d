import type { AppWireClient, Outcome } from '#appwire/client';
import { isObject, type JsonObject } from '#appwire/protocol';
import type { Snapshot, Thread, ThreadReadResult, Turn, TurnsPage } from '#appwire/threads';
import type { Rpc } from './rpc.ts';
import { pageBefore } from './session-calls.ts';
import { threadAfter } from './thread-state.ts';

/** How far back a reader goes for history that it missed. */
export const MAX_MISSED_PAGES = 50;
const MAX_QUEUED_CHARACTERS = 32 * 1024 * 1024;
/** After these, deltas no longer continue what has been seen. */
const BREAKS = ['evener/thread/resync', 'thread/closed'];

export interface Notification {
  method: string;
  params: JsonObject;
}

export interface EarlierPages {
  /** Oldest first. */
  pages: TurnsPage[];
  /** They stop at `MAX_MISSED_PAGES`, short of what was wanted. */
  isCut: boolean;
}

/**
 * Follows one session. Call `read`, take `notifications` until they end, and repeat. Each
 * notification is newer than the read before it, and none between the two is left out.
 */
export class Follower {
  /** As the last read and the notifications taken since then leave it, without its turns. */
  thread!: Thread;
  readonly #rpc: Rpc;
  readonly #ref: string;
  #client: AppWireClient | undefined;
  #stopListening: (() => void) | undefined;
  #queue: (Notification & { size: number })[] = [];
  #queuedSize = 0;
  #isAnswered = false;
  #needsRead = false;
  #hasLeft = false;
  #wake: (() => void) | undefined;

  constructor(rpc: Rpc, ref: string) {
    this.#rpc = rpc;
    this.#ref = ref;
  }

  get isConnected(): boolean {
    return this.#client?.isOpen === true;
  }

  /** Reads the newest page and subscribes. A hub drops the events between two reads that overlap. */
  read(heldSnapshot?: Snapshot): Promise<ThreadReadResult> {
    const params = { ref: this.#ref, includeTurns: true, subscribe: true, heldSnapshot };
    this.#queue = [];
    this.#queuedSize = 0;
    this.#isAnswered = false;
    return this.#rpc.withRetries((client) => {
      if (this.#hasLeft) throw new Error('The session is no longer followed.');
      this.#listenTo(client);
      this.#needsRead = false;
      return new Promise((resolve, reject) => {
        // This runs before the next frame is read, which code after an `await` would not.
        const settle = (outcome: Outcome): void => {
          if ('error' in outcome) return reject(outcome.error);
          const read = outcome.result as ThreadReadResult;
          this.thread = { ...read.thread, turns: undefined };
          this.#isAnswered = true;
          resolve(read);
        };
        client.call('thread/read', params, settle, this.#rpc.timeoutMs);
      });
    });
  }

  /** Pages back from a read until `isEnough` accepts a page, which may be the read's own. */
  async pagesBefore(
    read: ThreadReadResult,
    isEnough: (page: Turn[]) => boolean,
  ): Promise<EarlierPages> {
    const pages: TurnsPage[] = [];
    let page: TurnsPage = { data: read.thread.turns, nextCursor: read.olderCursor };
    while (page.nextCursor && !isEnough(page.data ?? [])) {
      if (pages.length === MAX_MISSED_PAGES) return { pages, isCut: true };
      page = await pageBefore(this.#rpc, this.#ref, page.nextCursor);
      pages.unshift(page);
    }
    return { pages, isCut: false };
  }

  /** Ends when the session has to be read again, or after `quietMs` without a notification. */
  async *notifications(quietMs?: number): AsyncGenerator<Notification> {
    for (;;) {
      if (this.#queue.length === 0 && !this.#needsRead && this.isConnected)
        await this.#sleep(quietMs);
      const next = this.#queue.shift();
      if (!next) return;
      this.#queuedSize -= next.size;
      this.thread = threadAfter(this.thread, next.method, next.params);
      yield next;
    }
  }

  /** Ends the notifications after those that are already queued. */
  endNotifications(): void {
    this.#needsRead = true;
    this.#wake?.();
  }

  /** For a reader that leaves while the connection stays open. */
  unsubscribe(): void {
    this.#client?.call('thread/unsubscribe', { ref: this.#ref }, () => {});
    this.#stopListening?.();
    this.#hasLeft = true;
    this.endNotifications();
  }

  #listenTo(client: AppWireClient): void {
    if (client === this.#client) return;
    this.#client = client;
    this.#stopListening = client.onNotification((method, params) => this.#hear(method, params));
    void client.closed.then(() => this.#wake?.());
  }

  #hear(method: string, params: unknown): void {
    if (this.#needsRead || !isObject(params) || !this.#isOurs(params)) return;
    if (this.#isAnswered) {
      const size = JSON.stringify(params).length;
      this.#queuedSize += size;
      this.#queue.push({ method, params, size });
      this.#wake?.();
    }
    // A reader that has fallen this far behind catches up from history instead.
    if (BREAKS.includes(method) || this.#queuedSize > MAX_QUEUED_CHARACTERS)
      this.endNotifications();
  }

  /** After a clear a session has a second name, and its events still carry the first. */
  #isOurs({ ref, threadId }: JsonObject): boolean {
    if (ref) return ref === this.#ref || ref === this.thread?.evener?.ref;
    return threadId !== undefined && threadId === this.thread?.id;
  }

  async #sleep(limitMs: number | undefined): Promise<void> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      if (limitMs !== undefined) timer = setTimeout(resolve, limitMs);
    });
    clearTimeout(timer);
  }
}
