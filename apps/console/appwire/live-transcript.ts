import { DroverError, isRetryable } from '#api/error';
import { NoReply, WireError } from '#appwire/errors';
import { readOutputPage, type StoredOutput } from '#appwire/output';
import type { Thread } from '#appwire/threads';
import { Follower } from '#client/follower';
import { retry } from '#client/retry';
import { pageBefore } from '#client/session-calls';
import { type Connection, PAGE_RETRIES } from './connection.ts';
import type { Row } from './rows.ts';
import { Store } from './store.ts';
import { Transcript } from './transcript.ts';

/** A stream's frames are drawn together. */
const DRAW_INTERVAL_MS = 30;
/** If a host keeps answering with older history, it was restored from a backup, and its answer is accepted. */
const MAX_DISCARDED_READS = 3;

export interface Followed {
  thread?: Thread;
  rows: Row[];
  older: 'none' | 'more' | 'loading' | 'full';
  isDisconnected: boolean;
  /** Why what is shown may be out of date. Unless it is final, Drover is asked again. */
  problem?: { message: string; isFinal: boolean };
}

function historyChanged(): DroverError {
  return new DroverError('hub_unavailable', 'Its history changed while it was read.', 'Try again.');
}

/** A session's rows for a page to draw, with older ones loaded on demand. It is started once. */
export class LiveTranscript extends Store<Followed> {
  readonly #transcript = new Transcript();
  readonly #stopping = new AbortController();
  readonly #follower: Follower;
  #thread: Thread | undefined;
  #problem: Followed['problem'];
  #discarded = 0;
  /** Whether the transcript took the last read, so that notifications can add to it. */
  #isCurrent = false;
  #isPaging = false;
  #isDrawDue = false;

  constructor(
    private readonly connection: Connection,
    private readonly ref: string,
  ) {
    super({ rows: [], older: 'none', isDisconnected: false });
    this.#follower = new Follower(connection, ref);
  }

  /** Returns the function that stops following. */
  start(): () => void {
    void this.connection.during(() => this.#follow());
    return () => {
      this.#stopping.abort();
      this.#follower.unsubscribe();
    };
  }

  readonly readAgain = (): void => this.#follower.endNotifications();

  readonly loadOlder = (): void => {
    if (this.#isPaging || !this.#transcript.olderCursor || this.#transcript.isFull) return;
    this.#isPaging = true;
    this.#publish();
    void this.#retry(() => this.#page()).then(() => (this.#isPaging = false));
  };

  /** Every byte of an output so far. Each page is a blob, which a browser can move out of memory. */
  readonly readOutput = ({ id, start, end }: StoredOutput): Promise<Blob> =>
    this.connection.during(async () => {
      const pages: Blob[] = [];
      for (let offset = start; offset < end; offset += pages.at(-1)!.size) {
        const { data } = await this.connection.withRetries((client) =>
          readOutputPage(client, this.ref, id, offset, end),
        );
        const bytes = Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0));
        if (bytes.length === 0) throw new Error('The host no longer has this output.');
        pages.push(new Blob([bytes]));
      }
      return new Blob(pages);
    });

  async #follow(): Promise<void> {
    while (!this.#stopping.signal.aborted) {
      await this.#retry(() => this.#read());
      try {
        for await (const { method, params } of this.#follower.notifications()) {
          if (!this.#isCurrent) continue;
          this.#thread = this.#follower.thread;
          this.#publish();
          if (!this.#transcript.applyNotification(method, params)) break;
        }
      } catch {
        // The host sent something malformed, and the next read makes up for it.
      }
      this.#isCurrent = false;
      this.#publish();
    }
  }

  async #read(): Promise<void> {
    const transcript = this.#transcript;
    const read = await this.#follower.read(transcript.snapshot);
    const missed = await this.#follower.pagesBefore(read, (page) =>
      transcript.isReachedBy(read, page),
    );
    if (!transcript.applyRead(read, missed)) {
      if (++this.#discarded >= MAX_DISCARDED_READS) transcript.invalidate();
      throw historyChanged();
    }
    this.#thread = this.#follower.thread;
    this.#isCurrent = true;
    this.#discarded = 0;
  }

  async #page(): Promise<void> {
    const cursor = this.#transcript.olderCursor;
    if (!cursor) return;
    const page = await pageBefore(this.connection, this.ref, cursor);
    if (this.#transcript.applyPage(cursor, page)) return;
    this.readAgain();
    throw historyChanged();
  }

  /** Repeats `attempt` for as long as that can help, and meanwhile shows why it fails. */
  async #retry(attempt: () => Promise<void>): Promise<void> {
    const goesOn = (error: unknown): boolean => {
      const isStale = error instanceof WireError && error.info === 'transcriptItemCursorStale';
      if (isStale) {
        this.#transcript.invalidate();
        this.readAgain();
      }
      const isFinal = !isStale && !isRetryable(error);
      // A lost connection has a notice of its own.
      if (!(error instanceof NoReply && error.reason === 'closed'))
        this.#problem = { message: (error as Error).message, isFinal };
      this.#publish();
      return !isFinal;
    };
    await retry(attempt, goesOn, { ...PAGE_RETRIES, signal: this.#stopping.signal }).then(
      () => this.#isCurrent && (this.#problem = undefined),
      () => {},
    );
    this.#publish();
  }

  #publish(): void {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    setTimeout(() => {
      this.#isDrawDue = false;
      const { olderCursor, isFull } = this.#transcript;
      const more = isFull ? 'full' : this.#isPaging ? 'loading' : 'more';
      this.set({
        thread: this.#thread,
        rows: this.#transcript.rows(),
        older: olderCursor ? more : 'none',
        isDisconnected: !this.#follower.isConnected,
        problem: this.#problem,
      });
    }, DRAW_INTERVAL_MS);
  }
}
