import type { AppWireClient, Outcome } from '#appwire/client';
import { NoReply, type WireError } from '#appwire/errors';
import { isObject } from '#appwire/protocol';
import type { Thread, ThreadReadResult, TurnsPage } from '#appwire/threads';
import { type Connection, retryDelay } from './connection.ts';
import type { Row } from './rows.ts';
import { Store } from './store.ts';
import { threadAfter } from './thread-state.ts';
import { Transcript } from './transcript.ts';

/** Longer than Drover waits for a host, so that its own answer comes first. */
export const CALL_TIMEOUT_MS = 75_000;
/** A stream's frames are drawn together. */
const DRAW_INTERVAL_MS = 30;
/** If a host keeps answering with older history, it was restored from a backup, and its answer is accepted. */
const MAX_DISCARDED_READS = 3;

export interface Followed {
  thread?: Thread;
  rows: Row[];
  older: 'none' | 'more' | 'loading' | 'full';
  /** Why what is shown may be out of date. Unless it is final, Drover is asked again. */
  problem?: { message: string; isFinal: boolean };
}

/** Whether the same call may succeed later. */
export function isRetryable(error: WireError | NoReply): boolean {
  if (error instanceof NoReply) return true;
  return error.info === 'sessionUnavailable' || error.data?.retryDisposition === 'automatic';
}

/** Keeps a session's transcript exact across resyncs, restarts and reconnections. */
export class Follower extends Store<Followed> {
  readonly #connection: Connection;
  readonly #ref: string;
  readonly #transcript = new Transcript();
  #client: AppWireClient | undefined;
  #stopListening: (() => void) | undefined;
  #thread: Thread | undefined;
  #problem: Followed['problem'];
  #generation = 0;
  #failures = 0;
  #discarded = 0;
  #isSubscribed = false;
  #reading: 'no' | 'yes' | 'again' = 'no';
  #isPaging = false;
  #wantsOlder = false;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #isDrawDue = false;

  constructor(connection: Connection, ref: string) {
    super({ rows: [], older: 'none' });
    this.#connection = connection;
    this.#ref = ref;
  }

  /** Returns the function that stops following. */
  start(): () => void {
    const unsubscribe = this.#connection.subscribe(() => this.#use(this.#connection.get().client));
    const release = this.#connection.hold();
    this.#use(this.#connection.get().client);
    return () => {
      unsubscribe();
      this.#client?.call('thread/unsubscribe', { ref: this.#ref }, () => {});
      this.#use(undefined);
      release();
    };
  }

  readonly loadOlder = (): void => {
    if (!this.#transcript.olderCursor || this.#transcript.isFull) return;
    this.#wantsOlder = true;
    this.#page();
    this.#publish();
  };

  readonly read = (): void => {
    const client = this.#client;
    if (!client) return;
    // A hub drops the events between two subscribing reads that overlap.
    if (this.#reading !== 'no') return void (this.#reading = 'again');
    clearTimeout(this.#retry);
    this.#reading = 'yes';
    const params = {
      ref: this.#ref,
      includeTurns: true,
      subscribe: true,
      requestGeneration: ++this.#generation,
      heldSnapshot: this.#transcript.snapshot,
    };
    // Runs as soon as the answer's frame is read, so every later notification is newer than the answer.
    const settle = (outcome: Outcome): void => {
      if (client !== this.#client || params.requestGeneration !== this.#generation) return;
      const isOutdated = this.#reading === 'again';
      this.#reading = 'no';
      if ('error' in outcome) this.#fail(outcome.error);
      else this.#applyRead(outcome.result as ThreadReadResult);
      if (isOutdated) this.read();
      this.#publish();
    };
    client.call('thread/read', params, settle, CALL_TIMEOUT_MS);
  };

  #use(client: AppWireClient | undefined): void {
    if (client === this.#client) return;
    clearTimeout(this.#retry);
    this.#stopListening?.();
    this.#stopListening = client?.onNotification((method, params) => this.#hear(method, params));
    this.#client = client;
    this.#isSubscribed = this.#isPaging = false;
    this.#reading = 'no';
    this.read();
  }

  #applyRead(read: ThreadReadResult): void {
    if (!this.#transcript.applyRead(read)) {
      if (++this.#discarded >= MAX_DISCARDED_READS) this.#transcript.invalidate();
      return this.#readLater();
    }
    this.#thread = { ...read.thread, turns: undefined };
    this.#isSubscribed = true;
    this.#problem = undefined;
    this.#discarded = 0;
    if (!this.#wantsOlder && !this.#transcript.gapCursor) this.#failures = 0;
    this.#page();
  }

  #hear(method: string, params: unknown): void {
    const thread = this.#thread;
    if (!isObject(params)) return;
    const refs: unknown[] = [this.#ref, thread?.evener.ref];
    const isOurs = params.ref ? refs.includes(params.ref) : thread && params.threadId === thread.id;
    if (!isOurs) return;
    // An ended process takes its overlay with it, and leaves a saved transcript.
    const isOver = method === 'thread/closed';
    if (isOver || !thread || !this.#isSubscribed) {
      if (isOver || method === 'evener/thread/resync') this.read();
      return;
    }
    this.#thread = threadAfter(thread, method, params);
    if (!this.#transcript.applyNotification(method, params)) {
      // What follows a resync comes after a gap, so it waits for the read.
      this.#isSubscribed = false;
      this.read();
    }
    this.#publish();
  }

  #page(): void {
    const [client, transcript] = [this.#client, this.#transcript];
    if (!transcript.olderCursor) this.#wantsOlder = false;
    const cursor = transcript.gapCursor ?? (this.#wantsOlder ? transcript.olderCursor : undefined);
    if (!client || !cursor || this.#isPaging || !this.#isSubscribed) return;
    this.#isPaging = true;
    const settle = (outcome: Outcome): void => {
      if (client !== this.#client) return;
      this.#isPaging = false;
      if ('error' in outcome) this.#failPage(outcome.error);
      else this.#applyPage(cursor, outcome.result as TurnsPage);
      this.#publish();
    };
    client.call('thread/turns/list', { ref: this.#ref, cursor }, settle, CALL_TIMEOUT_MS);
  }

  #applyPage(cursor: string, page: TurnsPage): void {
    const wasOlder = cursor === this.#transcript.olderCursor;
    if (!this.#transcript.applyPage(cursor, page)) return this.#readLater();
    this.#wantsOlder &&= !wasOlder;
    this.#failures = 0;
    if (this.#transcript.isValid) this.#page();
  }

  #failPage(error: WireError | NoReply): void {
    if (!isRetryable(error)) this.#wantsOlder = false;
    if (error instanceof NoReply || error.info !== 'transcriptItemCursorStale') {
      return this.#fail(error);
    }
    this.#transcript.invalidate();
    this.#readLater();
  }

  #fail(error: WireError | NoReply): void {
    // The connection reports its own loss, and the session is read again after it reconnects.
    if (error instanceof NoReply && error.reason === 'closed') return;
    this.#problem = { message: error.message, isFinal: !isRetryable(error) };
    if (isRetryable(error)) this.#readLater();
  }

  #readLater(): void {
    clearTimeout(this.#retry);
    this.#retry = setTimeout(this.read, retryDelay(this.#failures++));
  }

  #publish(): void {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    setTimeout(() => {
      this.#isDrawDue = false;
      const { olderCursor, isFull } = this.#transcript;
      const more = isFull ? 'full' : this.#wantsOlder ? 'loading' : 'more';
      this.set({
        thread: this.#thread,
        rows: this.#transcript.rows(),
        older: olderCursor ? more : 'none',
        problem: this.#problem,
      });
    }, DRAW_INTERVAL_MS);
  }
}
