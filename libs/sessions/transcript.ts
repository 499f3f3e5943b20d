import { isUnaskedDenial } from '#appwire/denials';
import { itemText } from '#appwire/items';
import { type StoredOutput, storedOutputOf } from '#appwire/output';
import type { OverlayItem, ProgressStatus, ThreadItem, Turn } from '#appwire/threads';
import { unseenPart } from '#appwire/unseen';

/** Far more than one read can return, so a forgotten item is never seen again. */
const MAX_REMEMBERED = 4096;
/** Four times what a hub without stored outputs keeps of a running command's. */
const MAX_KEPT_CHARACTERS = 1024 * 1024;
/** A hub cuts a long reply into items, so what follows one of this length is taken to continue it. */
const LONG_REPLY_CHARACTERS = 32 * 1024;
const MAX_WARNINGS = 16;
const MAX_WARNING_CHARACTERS = 1024;

export interface TurnEnd {
  type: 'end';
  turnId: string;
  status: ProgressStatus;
  /** The exit code of the turn's last command, unless an agent of the bundled hub ran it. */
  exitCode?: number;
  error?: string;
  /** How many requests for approval were denied because nobody was there to answer. */
  deniedRequests?: number;
  /** From the hub, such as that a part of the turn's history could not be read. */
  warnings?: string[];
}

/** What a turn's items have said about its end so far. */
type Ending = Pick<TurnEnd, 'exitCode' | 'deniedRequests' | 'warnings'> & { hasEnded?: boolean };

interface TextEvent {
  turnId: string;
  text: string;
  /** The same for all pieces of one output or reply. No reader gets it; see `Joiner`. */
  source?: string;
}

/** Withdraws text that the reader has of this turn, as when a model's retry says something else. */
export interface Reset {
  type: 'reset';
  turnId: string;
}

export interface OutputEvent extends TextEvent {
  type: 'output';
  /** The bytes themselves, if they are not UTF-8. */
  base64?: string;
  /** How many bytes are left out here. `text` says so too. */
  missingBytes?: number;
}

export type SessionEvent =
  (TextEvent & { type: 'input' | 'message' }) | OutputEvent | TurnEnd | Reset;

/** How far an output that the hub stores has come. Spans overlap, and `OutputReader` reads them. */
export interface OutputSpan {
  type: 'span';
  turnId: string;
  output: StoredOutput;
  /** What the hub sent of it. */
  text: string;
  isFinal: boolean;
}

export type TranscriptEvent = SessionEvent | OutputSpan;

interface Passage {
  type: 'input' | 'output' | 'message';
  turnId: string;
  /** The text as the hub last had it. Dropped once the passage is finished. */
  seen: string;
  isFinished: boolean;
  source: string;
  /** For a streamed reply: the model's attempt that `seen` belongs to. */
  streamId?: string;
}

/** What the reader has of an abandoned attempt. The next attempt may repeat it. */
interface Withdrawn {
  stream: Passage;
  text: string;
}

const PASSAGE_TYPES: Record<string, Passage['type'] | undefined> = {
  userMessage: 'input',
  agentMessage: 'message',
  commandExecution: 'output',
};

export function remember<Value>(map: Map<string, Value>, key: string, value: Value): Value {
  map.set(key, value);
  const [oldest] = map.keys();
  if (map.size > MAX_REMEMBERED && oldest !== undefined) map.delete(oldest);
  return value;
}

/** A tool's overlay and its item in history are the same passage. */
function keyOf(item: ThreadItem, turnId: string): string {
  return `${turnId} ${item.callId ?? item.transcriptKey ?? item.id}`;
}

/** Turns reads and notifications, which repeat and overlap, into events that each happen once. */
export class Transcript {
  readonly #passages = new Map<string, Passage>();
  /** By overlay key: the passage that its deltas extend. */
  readonly #overlays = new Map<string, Passage>();
  /** By round: a reply as it was streamed, before history gave it an identity. */
  readonly #streams = new Map<string, Passage>();
  readonly #turns = new Map<string, Ending>();
  readonly #notices = new Map<string, true>();
  #withdrawn: Withdrawn | undefined;
  #longReply: string | undefined;

  knowsAnyOf(turns: Turn[]): boolean {
    return turns.some(({ id, items }) =>
      items?.some((item) => this.#passages.has(keyOf(item, id))),
    );
  }

  /** Drops what is older than the first item seen, which a reader who began there did not miss. */
  fromFirstKnown(turns: Turn[]): Turn[] {
    const start = turns.findIndex((turn) => this.knowsAnyOf([turn]));
    const first = turns[start];
    if (!first?.items) return turns;
    const known = first.items.findIndex((item) => this.#passages.has(keyOf(item, first.id)));
    return [{ ...first, items: first.items.slice(known) }, ...turns.slice(start + 1)];
  }

  *applyTurns(turns: Turn[]): Generator<TranscriptEvent> {
    for (const turn of turns) {
      for (const item of turn.items ?? []) yield* this.applyItem(item, turn.id);
      const known = this.#turns.get(turn.id);
      if (turn.status === 'inProgress' || turn.hasLaterItems || known?.hasEnded) continue;
      remember(this.#turns, turn.id, { hasEnded: true });
      yield* this.#confirmWithdrawal(turn.id);
      const { id: turnId, status, error } = turn;
      yield { type: 'end', turnId, status, error: error?.message, ...known };
    }
  }

  *applyItem(item: ThreadItem, turnId: string = item.turnId ?? ''): Generator<TranscriptEvent> {
    if (item.type === 'systemMessage') this.#takeNotice(item, turnId);
    const passage = this.#passageOf(item, turnId);
    if (!passage || passage.isFinished) return;
    const text = (passage.type === 'output' ? item.output : item.text) ?? '';
    const output = passage.type === 'output' ? storedOutputOf(item) : undefined;
    const isFinal = item.status !== 'inProgress';
    if (passage.type === 'output') yield* this.#confirmWithdrawal(turnId);
    if (output) yield { type: 'span', turnId, output, text, isFinal };
    if (!isFinal) {
      // History lags behind the overlay of a running item.
      if (!output && text.startsWith(passage.seen)) yield* this.#advance(passage, text);
      return;
    }
    const stream = passage.type === 'message' && this.#streams.get(`${turnId} ${item.roundId}`);
    if (passage.type === 'message')
      this.#longReply = text.length >= LONG_REPLY_CHARACTERS ? passage.source : undefined;
    if (stream) {
      if (this.#withdrawn?.stream === stream) {
        stream.seen = this.#withdrawn.text;
        if (text.startsWith(stream.seen)) this.#withdrawn = undefined;
        else yield* this.#confirmWithdrawal(turnId);
      }
      // One stream may become several items, each of which claims its share.
      passage.seen ||= stream.seen.slice(0, text.length);
      Object.assign(stream, { seen: stream.seen.slice(text.length), isFinished: true });
      // A reader that was away has missed the reset.
      if (passage.seen !== '' && unseenPart(passage.seen, text) === text) {
        yield { type: 'reset', turnId };
        stream.seen = '';
      }
    }
    if (!output) yield* this.#advance(passage, text);
    Object.assign(passage, { seen: '', isFinished: true });
    const exitCode = item.drover?.isAgentCall ? undefined : item.exitCode;
    remember(this.#turns, turnId, { ...this.#turns.get(turnId), exitCode });
  }

  *applyOverlay({ key, kind, item, ...place }: OverlayItem): Generator<TranscriptEvent> {
    const turnId = place.turnId ?? item.turnId ?? '';
    let passage: Passage | undefined;
    if (kind === 'tool') {
      passage = this.#passageOf({ callId: place.callId, ...item }, turnId);
    } else if (kind === 'stream' && item.type === 'agentMessage') {
      passage = this.#streamOf(turnId, place.roundId);
    }
    if (!passage || passage.isFinished) return;
    if (kind === 'stream' && passage.streamId !== place.streamId) {
      yield* this.#withdraw(passage);
      passage.streamId = place.streamId;
    }
    remember(this.#overlays, key, passage);
    const text = (kind === 'tool' ? item.output : item.text) ?? '';
    const output = kind === 'tool' ? storedOutputOf(item) : undefined;
    if (output) yield { type: 'span', turnId, output, text, isFinal: false };
    else yield* this.#advance(passage, text);
  }

  *applyDelta(key: string, text: string, output?: StoredOutput): Generator<TranscriptEvent> {
    const passage = this.#overlays.get(key);
    if (!passage || passage.isFinished || !text) return;
    if (output) return yield { type: 'span', turnId: passage.turnId, output, text, isFinal: false };
    if (this.#withdrawn) return yield* this.#advance(passage, passage.seen + text);
    passage.seen += text;
    if (passage.seen.length > 2 * MAX_KEPT_CHARACTERS) {
      passage.seen = passage.seen.slice(-MAX_KEPT_CHARACTERS);
    }
    yield { type: passage.type, turnId: passage.turnId, text, source: passage.source };
  }

  /** The hub has given up a model's attempt. The reader is told only if the next one differs. */
  *applyReset(streamId: string): Generator<TranscriptEvent> {
    for (const stream of this.#streams.values())
      if (stream.streamId === streamId && !stream.isFinished) yield* this.#withdraw(stream);
  }

  /** The turn's events will come again from its start. */
  forget(turnId: string): void {
    for (const known of [this.#passages, this.#streams, this.#notices])
      for (const key of known.keys()) if (key.startsWith(`${turnId} `)) known.delete(key);
    for (const [key, passage] of this.#overlays)
      if (passage.turnId === turnId) this.#overlays.delete(key);
    this.#turns.delete(turnId);
    if (this.#withdrawn?.stream.turnId === turnId) this.#withdrawn = undefined;
  }

  *#withdraw(stream: Passage): Generator<Reset> {
    for (const [key, passage] of this.#overlays) if (passage === stream) this.#overlays.delete(key);
    if (stream.seen !== '' && this.#withdrawn?.stream !== stream) {
      yield* this.#confirmWithdrawal();
      this.#withdrawn = { stream, text: stream.seen };
    }
    stream.seen = '';
  }

  /** For when it is plain that the withdrawn text will not be said again. */
  *#confirmWithdrawal(turnId?: string): Generator<Reset> {
    const stream = this.#withdrawn?.stream;
    if (!stream || (turnId ?? stream.turnId) !== stream.turnId) return;
    this.#withdrawn = undefined;
    stream.seen = '';
    yield { type: 'reset', turnId: stream.turnId };
  }

  #takeNotice(item: ThreadItem, turnId: string): void {
    if (this.#notices.has(keyOf(item, turnId))) return;
    remember(this.#notices, keyOf(item, turnId), true);
    const ending = this.#turns.get(turnId) ?? remember(this.#turns, turnId, {});
    if (isUnaskedDenial(item)) ending.deniedRequests = (ending.deniedRequests ?? 0) + 1;
    const warning = itemText(item).slice(0, MAX_WARNING_CHARACTERS);
    if (item.eventKind !== 'warning' || warning === '') return;
    ending.warnings = [...(ending.warnings ?? []), warning].slice(0, MAX_WARNINGS);
  }

  #passageOf(item: ThreadItem, turnId: string): Passage | undefined {
    const type = PASSAGE_TYPES[item.type];
    if (typeof type !== 'string') return undefined;
    // The history item may arrive before the stream that it replaces, which must then add nothing.
    const stream = type === 'message' ? this.#streamOf(turnId, item.roundId) : undefined;
    const key = keyOf(item, turnId);
    // A reply that was sent through a tool is not the one that its round streamed.
    const source = stream && item.roundId && !item.callId ? stream.source : key;
    const fresh = { type, turnId, source, seen: '', isFinished: false };
    return this.#passages.get(key) ?? remember(this.#passages, key, fresh);
  }

  #streamOf(turnId: string, roundId: string | undefined): Passage {
    const key = `${turnId} ${roundId}`;
    const source = this.#longReply ?? key;
    const fresh: Passage = { type: 'message', turnId, source, seen: '', isFinished: false };
    return this.#streams.get(key) ?? remember(this.#streams, key, fresh);
  }

  *#advance(passage: Passage, current: string): Generator<TranscriptEvent> {
    const { type, turnId, source } = passage;
    const withdrawn = this.#withdrawn;
    if (withdrawn?.stream === passage) {
      if (withdrawn.text.startsWith(current)) return void (passage.seen = current);
      passage.seen = withdrawn.text;
      if (current.startsWith(withdrawn.text)) this.#withdrawn = undefined;
    }
    if (current !== passage.seen) yield* this.#confirmWithdrawal(turnId);
    const text = unseenPart(passage.seen, current);
    passage.seen = current;
    if (text) yield { type, turnId, text, source };
  }
}
