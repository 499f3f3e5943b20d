import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AppWireClient } from '#appwire/client';
import { endLostTurns } from '#appwire/last-turn';
import { storedOutputOf } from '#appwire/output';
import {
  type Escalation,
  isLive,
  type OverlayItem,
  type Thread,
  type ThreadItem,
  type ThreadReadResult,
  type Turn,
  type TurnsPage,
} from '#appwire/threads';
import { Inbox, type Notification } from './inbox.ts';
import { OutputReader } from './output-reader.ts';
import { withCarriedOutput } from './output-tails.ts';
import type { Rpc } from './rpc.ts';
import { type SessionEvent, Transcript, type TranscriptEvent } from './transcript.ts';
import { isWaitEvent, type WaitEvent, Waiting } from './waiting.ts';

/** Reading again after this much silence finds a connection that died without a word. */
const QUIET_MS = 20_000;
const SAVED_POLL_MS = 1000;
const MAX_APPROVALS = 256;
const MAX_MISSED_PAGES = 50;
const MAX_SEARCHED_CHARACTERS = 64 * 1024 * 1024;

/** For a reader that wants more than the plain events. */
export interface FeedOptions {
  newTranscript?(): Transcript;
  /** For a reader that cannot take text back: a `reset` is followed only by what is new. */
  isAppendOnly?: boolean;
  /** Hears what waits for a person's answer, in order with the events. */
  onApprovals?(pending: Escalation[]): void;
}

/** What `turn/start` and `turn/interrupt` need in order to be safe to repeat. */
export function mutationOn({ evener }: Thread): object {
  return { ref: evener.ref, expectedInstanceId: evener.instanceId, clientMutationId: randomUUID() };
}

export async function readThread(rpc: Rpc, ref: string): Promise<Thread> {
  return (await rpc.call<ThreadReadResult>('thread/read', { ref })).thread;
}

/** The params that end one turn and never a later one. An empty id says that none was running. */
export function interruptionOf(thread: Thread, turnId = runningTurnOf(thread)): object {
  return { ...mutationOn(thread), expectedTurnId: turnId };
}

/** Empty for an idle session, and undefined if a turn runs that its hub does not name. */
export function runningTurnOf({ status, evener }: Thread): string | undefined {
  return evener.activeTurnId || (status.type === 'active' ? undefined : '');
}

export async function pendingApprovals(rpc: Rpc, ref: string): Promise<Escalation[]> {
  return ((await readThread(rpc, ref)).evener.pendingEscalations ?? []).slice(0, MAX_APPROVALS);
}

/** Only for showing it: its hub takes this read to mean that all of it has been seen. */
export async function wholeApproval(
  rpc: Rpc,
  ref: string,
  request: Escalation,
): Promise<Escalation> {
  if (!request.drover?.isCut) return request;
  return rpc.call('drover/approval/read', { ref, escalationId: request.escalationId });
}

export interface OpenFeed {
  feed: SessionFeed;
  /** What had happened when it was opened. The feed continues from there. */
  recent: TranscriptEvent[];
}

function isStartOf(turnId: string | undefined): (turn: Turn) => boolean {
  return ({ id, hasEarlierItems }) => id === turnId && !hasEarlierItems;
}

/** A session's events, each once and in order, across resyncs, restarts and reconnections. */
export class SessionFeed {
  readonly waiting = new Waiting();
  readonly outputs: OutputReader;
  #transcript: Transcript;
  #approvals: Escalation[] = [];
  #thread!: Thread;
  #inbox!: Inbox;
  #watchedClient: AppWireClient | undefined;
  /** A `reset` and the events after it, until their turn has been read again. */
  #held: TranscriptEvent[] = [];

  private constructor(
    private readonly rpc: Rpc,
    private readonly ref: string,
    private readonly options: FeedOptions = {},
  ) {
    this.outputs = new OutputReader(rpc, ref);
    this.#transcript = this.#newTranscript();
  }

  /** Begins with the newest page of history. */
  static async open(rpc: Rpc, ref: string, options?: FeedOptions): Promise<OpenFeed> {
    const feed = new SessionFeed(rpc, ref, options);
    const { thread, overlay } = await feed.#subscribe();
    return { feed, recent: [...feed.#apply(thread.turns ?? [], overlay)] };
  }

  /** Like `open`, but a turn that the page cuts in two is read from its start. */
  static async openWhole(rpc: Rpc, ref: string): Promise<OpenFeed> {
    const feed = new SessionFeed(rpc, ref);
    const read = await feed.#subscribe();
    const turns = read.thread.turns ?? [];
    const whole = await feed.#since(read, turns[0]?.id);
    return { feed, recent: [...feed.#apply(whole ?? turns, read.overlay)] };
  }

  /** Begins with this turn. Undefined if recent history lacks its start. */
  static async openAt(rpc: Rpc, ref: string, turnId: string): Promise<OpenFeed | undefined> {
    const feed = new SessionFeed(rpc, ref);
    const read = await feed.#subscribe();
    const turns = await feed.#since(read, turnId);
    if (!turns) {
      feed.#inbox.close();
      return undefined;
    }
    // The next read has the earlier turns of this page again, and they are no news.
    const page = read.thread.turns ?? [];
    const earlier = page.slice(0, Math.max(0, page.findIndex(isStartOf(turnId))));
    Array.from(feed.#transcript.applyTurns(earlier));
    return { feed, recent: [...feed.#apply(turns, read.overlay)] };
  }

  /** Returns the turn's id. */
  async startTurn(text: string): Promise<string> {
    const params = { ...mutationOn(this.#thread), input: [{ type: 'text', text }] };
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
      yield* this.waiting.changes();
      this.#setApprovals(this.#thread.evener.pendingEscalations ?? []);
      if (this.#held.length > 0) {
        this.#inbox.close();
      } else if (isLive(this.#thread.status.type)) {
        for await (const notification of this.#inbox.drain(QUIET_MS)) {
          yield* this.#untilReset(this.#applyNotification(notification));
          if (this.#held.length > 0) break;
          this.waiting.applyNotification(notification);
          yield* this.waiting.changes();
        }
        this.#inbox.close();
      } else {
        this.#inbox.close();
        await this.#waitUntilResumed();
      }
      const { instanceId } = this.#thread.evener;
      const read = await this.#subscribe();
      // A session that was cleared numbers its turns from the start again.
      if (read.thread.evener.instanceId !== instanceId) this.#transcript = this.#newTranscript();
      yield* this.#replayHeld(read);
      yield* this.#untilReset(this.#apply(await this.#withMissedPages(read), read.overlay));
    }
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

  /** The inbox opens at the very frame that answers: what came before is in the answer. */
  #subscribe(): Promise<ThreadReadResult> {
    const params = { ref: this.ref, includeTurns: true, subscribe: true };
    return this.rpc.withRetries((client) => {
      if (client !== this.#watchedClient) void client.closed.then(() => this.#onClosed(client));
      this.#watchedClient = client;
      return new Promise((resolve, reject) => {
        client.call('thread/read', params, (outcome) => {
          if ('error' in outcome) return reject(outcome.error);
          const read = outcome.result as ThreadReadResult;
          this.#inbox = new Inbox(client, this.ref);
          this.#thread = read.thread;
          resolve(read);
        });
      });
    });
  }

  #onClosed(client: AppWireClient): void {
    if (client === this.#watchedClient) this.#inbox?.close();
  }

  /** A session without a process takes no subscribers, so it has to be asked. */
  async #waitUntilResumed(): Promise<void> {
    for (;;) {
      const { status, updatedAt, evener } = await readThread(this.rpc, this.ref);
      const known = this.#thread;
      const hasChanged =
        updatedAt !== known.updatedAt || evener.turnCount !== known.evener.turnCount;
      if (hasChanged || isLive(status.type)) return;
      await sleep(SAVED_POLL_MS);
    }
  }

  /** The turns of a read, after those of any pages between it and what has been seen. */
  async #withMissedPages({ thread, olderCursor }: ThreadReadResult): Promise<Turn[]> {
    const pages = [thread.turns ?? []];
    for (let cursor = olderCursor; cursor && !this.#transcript.knowsAnyOf(pages[0] ?? []);) {
      if (pages.length > MAX_MISSED_PAGES) {
        this.rpc.onGap(
          `More than ${MAX_MISSED_PAGES} pages of history went by; the oldest are left out.`,
        );
        break;
      }
      const page = await this.#pageBefore(cursor);
      pages.unshift(this.#transcript.fromFirstKnown(page.data ?? []));
      cursor = page.nextCursor;
    }
    return pages.flat();
  }

  /** The turns of a read and of the pages before it, back to the start of this one. */
  async #since(read: ThreadReadResult, turnId: string | undefined): Promise<Turn[] | undefined> {
    let [turns, cursor] = [read.thread.turns ?? [], read.olderCursor];
    for (let pages = 0, size = 0; ; pages++) {
      const start = turns.findIndex(isStartOf(turnId));
      if (start >= 0) return turns.slice(start);
      if (!cursor || pages === MAX_MISSED_PAGES || size > MAX_SEARCHED_CHARACTERS) return undefined;
      const page = await this.#pageBefore(cursor);
      size += JSON.stringify(page).length;
      [turns, cursor] = [[...(page.data ?? []), ...turns], page.nextCursor];
    }
  }

  #pageBefore(cursor: string): Promise<TurnsPage> {
    return this.rpc.call('thread/turns/list', { ref: this.ref, cursor });
  }

  *#apply(turns: Turn[], overlays: OverlayItem[] | undefined): Generator<TranscriptEvent> {
    this.waiting.applyThread(this.#thread);
    yield* this.#transcript.applyTurns(endLostTurns(turns, this.#thread.status.type));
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
    } else if (method.startsWith('evener/sandbox/escalation/')) {
      const others = this.#approvals.filter((each) => each.escalationId !== params.escalationId);
      const added = method.endsWith('/requested') ? [params as unknown as Escalation] : [];
      this.#setApprovals([...others, ...added]);
    }
  }

  #setApprovals(pending: Escalation[]): void {
    this.#approvals = pending.slice(0, MAX_APPROVALS);
    this.options.onApprovals?.(this.#approvals);
  }

  #newTranscript(): Transcript {
    return this.options.newTranscript?.() ?? new Transcript();
  }
}
