import type { AppWireClient } from '#appwire/client';
import { isObject, type JsonObject } from '#appwire/protocol';

const MAX_QUEUED_CHARACTERS = 32 * 1024 * 1024;
/** After these, deltas no longer continue what has been seen. */
const BREAKS = ['evener/thread/resync', 'thread/closed'];

export interface Notification {
  method: string;
  params: JsonObject;
}

/** One session's notifications, from the answer to a read until the first break in the stream. */
export class Inbox {
  readonly #queue: (Notification & { size: number })[] = [];
  readonly #client: AppWireClient;
  readonly #stopListening: () => void;
  #queuedSize = 0;
  #isClosed = false;
  #wake: (() => void) | undefined;

  constructor(client: AppWireClient, ref: string) {
    this.#client = client;
    this.#stopListening = client.onNotification((method, params) => {
      if (!isObject(params) || params.ref !== ref) return;
      const size = JSON.stringify(params).length;
      // A reader that has fallen this far behind catches up from history instead.
      if (BREAKS.includes(method) || this.#queuedSize > MAX_QUEUED_CHARACTERS) return this.close();
      this.#queuedSize += size;
      this.#queue.push({ method, params, size });
      this.#wake?.();
    });
  }

  /** Ends at a break, or after `quietMs` without a notification. */
  async *drain(quietMs: number): AsyncGenerator<Notification> {
    for (;;) {
      if (this.#queue.length === 0 && !this.#isClosed && this.#client.isOpen) {
        await this.#sleep(quietMs);
      }
      const next = this.#queue.shift();
      if (!next) return this.close();
      this.#queuedSize -= next.size;
      yield next;
    }
  }

  /** What is already queued can still be drained. */
  close(): void {
    this.#isClosed = true;
    this.#stopListening();
    this.#wake?.();
  }

  async #sleep(limitMs: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      timer = setTimeout(resolve, limitMs);
    });
    clearTimeout(timer);
  }
}
