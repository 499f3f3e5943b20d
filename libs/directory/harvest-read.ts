// Reads what is new in one session's history. A hub pages only backward from the newest item.
import type { AppWireClient } from '#appwire/client';
import { WireError } from '#appwire/errors';
import type { LastTurn } from '#appwire/last-turn';
import { isObject, type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { RelayedError } from '#appwire/raw-client';
import { formatRef } from '#appwire/refs';
import { TOKEN_KINDS } from '#appwire/tokens';
import { storable } from '#store/values';
import { lastTurnInHistory } from './session-state.ts';
import { sliceText } from './words.ts';

/** A page has up to 40 items. */
const MAX_PAGES = 500;
const MAX_TURNS = 20_000;
export const MAX_MESSAGES = 1000;
export const MAX_SESSION_CHARS = 1_000_000;
const MAX_MESSAGE_CHARS = 32_768;

/** A page leaves out a turn with no selected item, and some turns begin with a system message. */
const CONTENT = {
  includeThinking: false,
  includeToolCalls: false,
  includeToolCallIntents: false,
  includeDiagnostics: false,
};

export interface Progress {
  transcript: string;
  throughEntry: number;
}

export interface Message {
  entry: number;
  item: number;
  transcriptKey: string;
  text: string;
}

/** What a hub says that a turn or a session has spent. */
export interface Reported {
  usage?: JsonObject;
  cost?: unknown;
}

export interface FinishedTurn extends Reported {
  id: string;
  startedAt?: number;
  completedAt?: number;
  isCompleted: boolean;
  /** The hub says that it may have spent more tokens than it reports. */
  lacksTokens: boolean;
  /** False if the last harvest had it too. */
  isNew: boolean;
}

export interface Harvest extends Progress {
  /** False if the history was read from its start, and replaces what was stored before. */
  continues: boolean;
  /** The entry that this harvest continues from, and whether it has every turn since. */
  afterEntry: number;
  isWhole: boolean;
  instanceId: string;
  /** When the read began, from `performance.now()`. */
  askedAt: number;
  project: string;
  model: string;
  updatedAtMs?: number;
  hasOpenTurn: boolean;
  lastTurn?: LastTurn;
  /** The newest turn, if it has not ended. It is not running if the session's process has died. */
  openTurn?: Reported & { id: string };
  isRunning: boolean;
  totals: Reported;
  turns: FinishedTurn[];
  /** Newest first. */
  messages: Message[];
}

function textOf(value: unknown, maxChars: number): string {
  return typeof value === 'string' ? storable(sliceText(value, 0, maxChars)) : '';
}

/** A thread's id as Drover stores it. */
export function threadIdOf(given: unknown, sessionId: string): string {
  return textOf(given, 256) || sessionId;
}

function positive(value: unknown): number | undefined {
  return Number.isSafeInteger(value) && Number(value) > 0 ? Number(value) : undefined;
}

function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

function newestFirst(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject).reverse() : [];
}

function isMessage({ type, source }: JsonObject): boolean {
  return (
    type === 'userMessage' || type === 'agentMessage' || (type === 'steering' && source === 'user')
  );
}

function reportedIn({ usage, cost }: JsonObject): Reported {
  const counts = objectOf(usage);
  return {
    usage: Object.fromEntries(TOKEN_KINDS.map((kind) => [kind, positive(counts[kind])])),
    cost: textOf(cost, 128),
  };
}

function finishedTurn(turn: JsonObject, isNew: boolean): FinishedTurn {
  return {
    id: textOf(turn.id, 256),
    startedAt: positive(turn.startedAt),
    completedAt: positive(turn.completedAt),
    isCompleted: turn.status === 'completed',
    lacksTokens:
      objectOf(turn.usage).isPartial === true || objectOf(turn.drover).isUsageUnknown === true,
    isNew,
    ...reportedIn(turn),
  };
}

/** Collects turns and messages from the pages read so far, up to the limits. */
class PageCollector {
  readonly turns = new Map<string, FinishedTurn>();
  readonly messages: Message[] = [];
  openTurn: Harvest['openTurn'];
  newestEntry: number;
  firstOpenEntry = Infinity;
  hasCaughtUp = false;
  #chars = 0;

  constructor(readonly afterEntry: number) {
    this.newestEntry = afterEntry;
  }

  takePage(turns: unknown): void {
    for (const turn of newestFirst(turns)) {
      const isOpen = turn.status === 'inProgress';
      if (isOpen && this.turns.size === 0) {
        this.openTurn ??= { id: textOf(turn.id, 256), ...reportedIn(turn) };
      }
      for (const item of newestFirst(turn.items)) this.#takeItem(item, isOpen);
      if (!isOpen && this.turns.size < MAX_TURNS) {
        const finished = finishedTurn(turn, !this.hasCaughtUp);
        this.turns.set(finished.id, finished);
      }
    }
  }

  #takeItem(item: JsonObject, isOpen: boolean): void {
    const position = objectOf(item.position);
    const entry = positive(position.entry);
    if (entry === undefined) return;
    if (entry <= this.afterEntry) {
      this.hasCaughtUp = true;
      return;
    }
    this.newestEntry = Math.max(this.newestEntry, entry);
    if (isOpen) this.firstOpenEntry = Math.min(this.firstOpenEntry, entry);
    const isFull = this.messages.length >= MAX_MESSAGES || this.#chars >= MAX_SESSION_CHARS;
    const text = isOpen || isFull || !isMessage(item) ? '' : textOf(item.text, MAX_MESSAGE_CHARS);
    if (text === '') return;
    this.#chars += text.length;
    const transcriptKey = textOf(item.transcriptKey, 512);
    this.messages.push({ entry, item: positive(position.item) ?? 0, transcriptKey, text });
  }
}

/** A page that is too large to parse will never parse, so it must not block the turns after it. */
function endIfUnreadable(error: unknown): void {
  if (!(error instanceof WireError) || error instanceof RelayedError) throw error;
}

/** Reads the turns that finished since `progress`, or all of them if the history has been replaced. */
export async function readHarvest(
  client: AppWireClient,
  id: string,
  progress: Progress | undefined,
): Promise<Harvest> {
  const params = { ref: formatRef(LOCAL_SOURCE, id), ...CONTENT };
  const askedAt = performance.now();
  const read = objectOf(await client.request('thread/read', { ...params, includeTurns: true }));
  const thread = objectOf(read.thread);
  const instanceId = threadIdOf(thread.id, id);
  const transcript = `${instanceId} ${textOf(objectOf(read.snapshot).incarnation, 512)}`;
  const continues = transcript === progress?.transcript;
  const gathered = new PageCollector(continues ? progress.throughEntry : 0);

  gathered.takePage(thread.turns);
  let cursor = read.olderCursor;
  let isWhole = true;
  for (let pages = 1; cursor && !gathered.hasCaughtUp && pages < MAX_PAGES; pages++) {
    const asked = client.request('thread/turns/list', { ...params, cursor });
    const page = objectOf(await asked.catch(endIfUnreadable));
    gathered.takePage(page.data);
    cursor = page.nextCursor;
    isWhole &&= 'data' in page;
  }
  const updatedAt = positive(thread.updatedAt);
  const evener = objectOf(thread.evener);
  const activeTurnId = textOf(evener.activeTurnId, 256);
  // A turn that has no items yet appears on no page.
  const isUnlisted = activeTurnId !== '' && !gathered.turns.has(activeTurnId);
  return {
    transcript,
    throughEntry: Math.min(gathered.newestEntry, gathered.firstOpenEntry - 1),
    continues,
    afterEntry: gathered.afterEntry,
    isWhole: isWhole && (gathered.hasCaughtUp || !cursor),
    instanceId,
    askedAt,
    // Short enough, at three bytes a character, to be part of an index's key.
    project: textOf(thread.projectPath, 512) || textOf(thread.cwd, 512),
    model: textOf(thread.modelProvider, 200),
    updatedAtMs: updatedAt && updatedAt * 1000,
    lastTurn: lastTurnInHistory(thread),
    hasOpenTurn: gathered.firstOpenEntry < Infinity,
    openTurn: gathered.openTurn ?? (isUnlisted ? { id: activeTurnId } : undefined),
    isRunning: activeTurnId !== '' || objectOf(thread.status).type === 'active',
    totals: reportedIn(evener),
    turns: [...gathered.turns.values()],
    messages: gathered.messages,
  };
}
