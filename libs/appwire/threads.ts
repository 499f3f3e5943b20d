/** The parts of AppWire's session types that Drover reads or the bundled hub writes. */
import type { StoredOutput } from './output.ts';
import type { Usage } from './tokens.ts';

export type ThreadStatusType =
  | 'idle'
  | 'active'
  | 'awaiting'
  | 'warning'
  | 'closed'
  | 'notLoaded'
  | 'systemError'
  | 'restartRequired';

export type ProgressStatus = 'inProgress' | 'completed' | 'failed' | 'interrupted';

export interface ThreadCapabilities {
  send: boolean;
  steer: boolean;
  interrupt: boolean;
  compact: boolean;
  clear: boolean;
  forkFromTurn: boolean;
  shutdown: boolean;
  changeModel: boolean;
  changeVisionModel: boolean;
  queue: boolean;
  goal: boolean;
  sharedNotes: boolean;
  rename: boolean;
  pageBefore?: boolean;
}

/** What a session of the bundled hub does beyond AppWire. */
export interface DroverCapabilities {
  /** `turn/interrupt` takes `expectedTurnId`. */
  expectedTurnId?: boolean;
  /** It still recognises a `clientMutationId` after a clear. */
  lastingMutationIds?: boolean;
  /** Each turn gets the keys that the hub has when it begins. */
  currentKeys?: boolean;
}

export interface ItemPosition {
  entry: number;
  item: number;
}

export interface InputImage {
  type: 'image';
  mediaType?: string;
  name?: string;
  url?: string;
}

export type { Usage };

/** A request for a person's approval. */
export interface Escalation {
  threadId: string;
  ref: string;
  escalationId: string;
  mode: string;
  tool: string;
  kind: string;
  deniedPath: string;
  command?: string;
  outputSoFar?: string;
  drover?: {
    /** Part of it is left out here. `drover/approval/read` gives all of it. */
    isCut?: boolean;
    /** Why it cannot be approved, as a sentence. */
    denyOnlyReason?: string;
  };
}

export interface ThreadItem {
  type: string;
  id: string;
  transcriptKey?: string;
  position?: ItemPosition;
  turnId?: string;
  transcriptEntryIndex?: number;
  text?: string;
  images?: InputImage[];
  toolName?: string;
  callId?: string;
  argumentsJson?: string;
  description?: string;
  output?: string;
  error?: string;
  outputImages?: unknown[] | null;
  status?: ProgressStatus;
  startedAt?: number;
  completedAt?: number;
  durationMs?: number;
  exitCode?: number;
  eventKind?: string;
  /** Who wrote a `steering` item. */
  source?: string;
  clientMutationId?: string;
  version?: number;
  roundId?: string;
  completedAtEntry?: number;
  drover?: {
    /** The bundled hub's tool calls say where all of their output is. */
    output?: StoredOutput;
    /** An agent ran this command, so its `exitCode` is not the turn's. */
    isAgentCall?: boolean;
  };
}

export interface Turn {
  id: string;
  items?: ThreadItem[];
  itemsView: 'full' | 'fragment';
  status: ProgressStatus;
  error?: { message: string };
  version?: number;
  hasEarlierItems?: boolean;
  hasLaterItems?: boolean;
  startedAt?: number;
  completedAt?: number;
  durationMs?: number;
  usage?: Usage;
  cost?: string;
  drover?: {
    /** It may have spent tokens, and its agent did not say how many. */
    isUsageUnknown?: boolean;
  };
}

/** The turns that wait, as lists of the same length. */
export interface QueueView {
  revision: number;
  ids?: string[];
  preview?: string[];
}

export interface Thread {
  id: string;
  sessionId: string;
  preview: string;
  ephemeral: boolean;
  modelProvider: string;
  /** Unix seconds. */
  createdAt: number;
  updatedAt: number;
  status: { type: ThreadStatusType };
  cwd: string;
  cliVersion: string;
  source: string;
  name?: string;
  turns?: Turn[];
  drover?: { capabilities?: DroverCapabilities };
  evener: {
    ref: string;
    instanceId?: string;
    parentRef?: string;
    turnCount?: number;
    /** Unix milliseconds. */
    lastTurnEndedAt?: number;
    activeTurnId?: string;
    capabilities: ThreadCapabilities;
    queue: QueueView;
    pendingEscalations?: Escalation[];
    askPending?: boolean;
    pendingQuestion?: unknown;
  };
}

export interface OverlayItem {
  key: string;
  kind: 'stream' | 'preview' | 'tool' | 'notice';
  turnId?: string;
  roundId?: string;
  streamId?: string;
  callId?: string;
  historyKey?: string;
  /** The place in history that a notice follows. */
  anchor?: ItemPosition;
  item: ThreadItem;
}

export interface Snapshot {
  incarnation: string;
  length: number;
}

export interface ThreadReadResult {
  thread: Thread;
  olderCursor?: string;
  requestGeneration?: number;
  bootGeneration?: string;
  epoch?: number;
  snapshot?: Snapshot;
  overlay?: OverlayItem[];
  authoritative?: boolean;
  /** What changed outside the page since the read's `heldSnapshot`. */
  changes?: { turns?: Turn[]; items?: ThreadItem[] };
}

export interface TurnsPage {
  data?: Turn[];
  nextCursor?: string;
  bootGeneration?: string;
  epoch?: number;
  snapshot?: Snapshot;
  authoritative?: boolean;
}

export interface MutationReceipt {
  clientMutationId: string;
  disposition: 'applied' | 'replayed';
  threadId: string;
  instanceId?: string;
  turnId?: string;
  projectionState: 'pending' | 'reflected' | 'removed';
}

/** Whether a session in this state has a running process. */
export function isLive(status: string): boolean {
  return status !== 'closed' && status !== 'notLoaded';
}
