import { setTimeout as sleep } from 'node:timers/promises';
import { DroverError } from '#api/error';
import { endLostTurns } from '#appwire/last-turn';
import { storedOutputOf } from '#appwire/output';
import {
  type Escalation,
  isLive,
  type OverlayItem,
  type ThreadItem,
  type ThreadReadResult,
  type Turn,
} from '#appwire/threads';
import { Follower, MAX_MISSED_PAGES, type Notification } from '#client/follower';
import type { Rpc } from '#client/rpc';
import { mutationOn, readThread } from '#client/session-calls';
import { approvalsOf } from '#client/thread-state';
import { OutputReader } from './output-reader.ts';
import { withCarriedOutput } from './output-tails.ts';
import { type SessionEvent, Transcript, type TranscriptEvent } from './transcript.ts';
import { isWaitEvent, type WaitEvent, Waiting } from './waiting.ts';

/** Reading again after this much silence finds a connection that died without a word. */
const QUIET_MS = 20_000;
const SAVED_POLL_MS = 1000;
const MAX_SEARCHED_CHARACTERS = 64 * 1024 * 1024;
const GAP = `More than ${MAX_MISSED_PAGES} pages of history went by; the oldest are left out.`;

/** For a reader that wants more than the plain events. */
export interface FeedOptions {
  newTranscript?(): Transcript;
  /** For a reader that cannot take text back: a `reset` is followed only by what is new. */
  isAppendOnly?: boolean;
  /** Hears what waits for a person's answer, in order with the events. */
  onApprovals?(pending: Escalation[]): void;
  /** Hears that the feed is too far behind to catch up on everything. Without it, the feed fails. */
  onGap?(message: string): void;
}

export interface OpenFeed {
  feed: SessionFeed;
  /** What had happened when it was opened. The feed continues from there. */
  recent: TranscriptEvent[];
}

function failAtGap(): never {
  const message = 'The stream fell too far behind its session.';
  throw new DroverError('cursor_invalidated', message, 'Read its history, and follow it anew.');
}

function isStartOf(turnId: string | undefined): (turn: Turn) => boolean {
  return ({ id, hasEarlierItems }) => id === turnId && !hasEarlierItems;
}

/** A session's events, each once and in order, across resyncs, restarts and reconnections. */
export class SessionFeed {
  readonly waiting = new Waiting();
  readonly outputs: OutputReader;
  readonly #follower: Follower;
  #transcript: Transcript;
  /** A `reset` and the events after it, until their turn has been read again. */
  #held: TranscriptEvent[] = [];

  private constructor(
    private readonly rpc: Rpc,
    private readonly ref: string,
    private readonly options: FeedOptions = {},
  ) {
    this.#follower = new Follower(rpc, ref);
    this.outputs = new OutputReader(rpc, ref);
    this.#transcript = this.#newTranscript();
  }

  /** Begins with the newest page of history. */
  static async open(rpc: Rpc, ref: string, options?: FeedOptions): Promise<OpenFeed> {
    const feed = new SessionFeed(rpc, ref, options);
    const { thread, overlay } = await feed.#follower.read();
    return { feed, recent: [...feed.#apply(thread.turns ?? [], overlay)] };
  }

  /** Like `open`, but a turn that the page cuts in two is read from its start. */
  static async openWhole(rpc: Rpc, ref: string): Promise<OpenFeed> {
    const feed = new SessionFeed(rpc, ref);
    const read = await feed.#follower.read();
    const turns = read.thread.turns ?? [];
    const whole = await feed.#since(read, turns[0]?.id);
    return { feed, recent: [...feed.#apply(whole ?? turns, read.overlay)] };
  }

  /** Begins with this turn. Undefined if recent history lacks its start. */
  static async openAt(rpc: Rpc, ref: string, turnId: string): Promise<OpenFeed | undefined> {
    const feed = new SessionFeed(rpc, ref);
    const read = await feed.#follower.read();
    const turns = await feed.#since(read, turnId);
    if (!turns) {
      feed.#follower.endNotifications();
      return undefined;
    }
    // The next read repeats this page's earlier turns, which must not be reported as new.
    const page = read.thread.turns ?? [];
    const earlier = page.slice(0, Math.max(0, page.findIndex(isStartOf(turnId))));
    Array.from(feed.#transcript.applyTurns(earlier));
    return { feed, recent: [...feed.#apply(turns, read.overlay)] };
  }

  /** Returns the turn's id. */
  async startTurn(text: string): Promise<string> {
    const params = { ...mutationOn(this.#follower.thread), input: [{ type: 'text', text }] };
    return (await this.rpc.call<{ turn: Turn }>('turn/start', params)).turn.id;
  }

  events(): AsyncGenerator<SessionEvent> {
    return this.expand(this.changes());
  }

  /** Reads all of the outputs among `events`. */
  async *expand(
    events: Iterable<TranscriptEvent> | AsyncIterable<TranscriptEvent | WaitEvent>,
  ): AsyncGenerator<SessionEvent> {
    for await (const event of events) {
      if (isWaitEvent(event)) continue;
      if (event.type !== 'span') yield event;
      else for await (const piece of this.outputs.read(event)) yield piece.event;
    }
  }

  /** Gives only the end of long outputs among `recent`. The feed goes on from there. */
  skim(recent: readonly TranscriptEvent[]): SessionEvent[] {
    for (const event of recent)
      if (event.type === 'span') this.outputs.skipTo(event.output.id, event.output.end);
    return withCarriedOutput(recent);
  }

  /** Leaves outputs unread, and also says when a turn begins and ceases to wait for a person. */
  async *changes(): AsyncGenerator<TranscriptEvent | WaitEvent> {
    for (;;) {
      yield* this.#waitChanges();
      if (this.#held.length === 0) yield* this.#untilNextRead();
      const { instanceId } = this.#follower.thread.evener;
      const read = await this.#follower.read();
      // A session that was cleared numbers its turns from the start again.
      if (read.thread.evener.instanceId !== instanceId) this.#transcript = this.#newTranscript();
      yield* this.#replayHeld(read);
      yield* this.#untilReset(this.#apply(await this.#withMissedPages(read), read.overlay));
    }
  }

  async *#untilNextRead(): AsyncGenerator<TranscriptEvent | WaitEvent> {
    if (!isLive(this.#follower.thread.status.type)) return this.#waitUntilResumed();
    for await (const notification of this.#follower.notifications(QUIET_MS)) {
      yield* this.#untilReset(this.#applyNotification(notification));
      if (this.#held.length > 0) return;
      this.waiting.apply(this.#follower.thread);
      yield* this.#waitChanges();
    }
  }

  *#waitChanges(): Generator<WaitEvent> {
    yield* this.waiting.changes();
    this.options.onApprovals?.(approvalsOf(this.#follower.thread));
  }

  *#untilReset(events: Iterable<TranscriptEvent>): Generator<TranscriptEvent> {
    for (const event of events) {
      const isReset = event.type === 'reset' && !this.options.isAppendOnly;
      if (isReset || this.#held.length > 0) this.#held.push(event);
      else yield event;
    }
  }

  /** A reader discards the whole turn at a `reset`, so all of it has to follow. */
  async *#replayHeld(read: ThreadReadResult): AsyncGenerator<TranscriptEvent> {
    const held = this.#held.splice(0);
    const [reset] = held;
    if (!reset) return;
    const turns = await this.#since(read, reset.turnId);
    // The turn's start is out of reach, so the reader had better keep what it has.
    if (!turns) return yield* held.filter(({ type }) => type !== 'reset');
    for (const turnId of new Set(held.map((event) => event.turnId)))
      this.#transcript.forget(turnId);
    yield reset;
    const again = [...this.#apply(turns, read.overlay)];
    for (const event of again) if (event.type === 'span') this.outputs.skipTo(event.output.id, 0);
    yield* again;
  }

  /** A session without a process takes no subscribers, so it has to be asked. */
  async #waitUntilResumed(): Promise<void> {
    for (;;) {
      const { status, updatedAt, evener } = await readThread(this.rpc, this.ref);
      const known = this.#follower.thread;
      const hasChanged =
        updatedAt !== known.updatedAt || evener.turnCount !== known.evener.turnCount;
      if (hasChanged || isLive(status.type)) return;
      await sleep(SAVED_POLL_MS);
    }
  }

  /** The turns of a read, after those of any pages between it and what has been seen. */
  async #withMissedPages(read: ThreadReadResult): Promise<Turn[]> {
    const isKnown = (page: Turn[]): boolean => this.#transcript.knowsAnyOf(page);
    const { pages, isCut } = await this.#follower.pagesBefore(read, isKnown);
    if (isCut) (this.options.onGap ?? failAtGap)(GAP);
    const missed = this.#transcript.fromFirstKnown(pages.flatMap(({ data }) => data ?? []));
    return [...missed, ...(read.thread.turns ?? [])];
  }

  /** The turns of a read and of the pages before it, back to the start of this one. */
  async #since(read: ThreadReadResult, turnId: string | undefined): Promise<Turn[] | undefined> {
    let size = 0;
    const isEnough = (page: Turn[]): boolean =>
      page.some(isStartOf(turnId)) ||
      (size += JSON.stringify(page).length) > MAX_SEARCHED_CHARACTERS;
    const { pages } = await this.#follower.pagesBefore(read, isEnough);
    const turns = [...pages.flatMap(({ data }) => data ?? []), ...(read.thread.turns ?? [])];
    const start = turns.findIndex(isStartOf(turnId));
    return start < 0 ? undefined : turns.slice(start);
  }

  *#apply(turns: Turn[], overlays: OverlayItem[] | undefined): Generator<TranscriptEvent> {
    this.waiting.apply(this.#follower.thread, turns.at(-1)?.id);
    yield* this.#transcript.applyTurns(endLostTurns(turns, this.#follower.thread.status.type));
    for (const overlay of overlays ?? []) yield* this.#transcript.applyOverlay(overlay);
  }

  *#applyNotification({ method, params }: Notification): Generator<TranscriptEvent> {
    if (method === 'history/updated') {
      const { items, turns } = params as { items?: ThreadItem[]; turns?: Turn[] };
      for (const item of items ?? []) yield* this.#transcript.applyItem(item);
      yield* this.#transcript.applyTurns(turns ?? []);
    } else if (method === 'overlay/upserted') {
      yield* this.#transcript.applyOverlay(params.item as OverlayItem);
    } else if (method === 'overlay/delta') {
      const { key, delta } = params as { key: string; delta: string };
      yield* this.#transcript.applyDelta(key, delta, storedOutputOf(params));
    } else if (method === 'overlay/reset') {
      yield* this.#transcript.applyReset(String(params.streamId));
    }
  }

  #newTranscript(): Transcript {
    return this.options.newTranscript?.() ?? new Transcript();
  }
}
