import type {
  DroverCapabilities,
  Escalation,
  MutationReceipt,
  OverlayItem,
  Snapshot,
  ThreadItem,
  Turn,
} from '#appwire/threads';
import type { TurnInput } from '#hub/history/images';
import type { LedgerKind, LedgerLine } from '#hub/history/ledger';
import type { IncomingMutation } from '#hub/history/mutation';
import type { Page, PageQuery } from '#hub/history/pages';
import type { SessionSummary } from '#hub/history/session-files';

/**
 * The version of what a hub and a session's process say to each other: AppWire frames, one to a
 * line. Processes outlive deploys, so raise it on any change that an older one would misread.
 * Two things may never change: a connection opens with a `state` event that has `protocol`, and
 * the `shutdown` call ends the process.
 */
export const SESSION_PROTOCOL = 2;

export const CAPABILITIES: DroverCapabilities = {
  expectedTurnId: true,
  lastingMutationIds: true,
  currentKeys: true,
};

/** Bounds the rate of an overlay's frames, however fast its text arrives. */
export const FRAME_INTERVAL_MS = 20;

export type PendingApproval = Omit<Escalation, 'threadId' | 'ref'>;

export interface SessionState {
  protocol: number;
  /** A process that an earlier build started may have fewer capabilities than this build. */
  capabilities?: DroverCapabilities;
  status: 'idle' | 'active' | 'systemError';
  activeTurnId?: string;
  approvals?: PendingApproval[];
  failure?: string;
  summary: SessionSummary;
}

export interface HistoryView extends Page {
  bootGeneration: string;
  overlay: OverlayItem[];
}

export interface MutationOutcome {
  turn: Turn;
  replayed: boolean;
}

export interface LedgerOutcome<Kind extends LedgerKind> {
  line: LedgerLine<Kind>;
  replayed: boolean;
}

export interface QueueOutcome extends LedgerOutcome<'queue'> {
  projectionState: MutationReceipt['projectionState'];
}

export interface Activity {
  /** Events in each of the last seven minutes, oldest first. */
  minutes: number[];
  quietForMs?: number;
  latestIntent?: string;
  lastMovedAt?: number;
}

export interface Lifecycle {
  phase: 'resident' | 'retiring';
  timeoutMillis: number;
  eligibleSince?: string;
  deadline?: string;
  blockers: { category: 'turn' }[];
}

type NoParams = Record<string, never>;
type Mutating<Params = unknown> = Params & { mutation: IncomingMutation };

export interface SessionCalls {
  /** Without a query the answer is empty, and only marks a point among the events. */
  read: { params: { query?: PageQuery }; result: { history?: HistoryView } };
  startTurn: { params: TurnInput & { mutation?: IncomingMutation }; result: MutationOutcome };
  interrupt: { params: Mutating; result: MutationOutcome };
  queue: { params: Mutating<TurnInput>; result: QueueOutcome };
  cancel: { params: Mutating<{ index: number; entryId: string }>; result: LedgerOutcome<'cancel'> };
  setNote: { params: Mutating<{ note: string }>; result: LedgerOutcome<'note'> };
  clear: { params: Mutating; result: LedgerOutcome<'clear'> };
  /** These three go only to a session with an agent, which no earlier build could start. */
  prepare: { params: NoParams; result: object };
  setModel: { params: { model: string }; result: object };
  answer: { params: { escalationId: string; approve: boolean }; result: object };
  /** Sent only to a process that has announced a truncated request. */
  readApproval: { params: { escalationId: string }; result: PendingApproval };
  /** Starts the turns that an earlier process left queued. */
  runQueue: { params: NoParams; result: object };
  inspect: { params: NoParams; result: { activity: Activity; lifecycle: Lifecycle } };
  /** Ends the process after answering, unless a turn is running. */
  retire: { params: NoParams; result: Lifecycle };
  /** Answered only by the connection closing. */
  shutdown: { params: NoParams; result: never };
}

export interface HistoryUpdate {
  bootGeneration: string;
  epoch: number;
  snapshot: Snapshot;
  turns: Turn[];
  items: ThreadItem[];
}

export interface OverlayDelta extends Pick<ThreadItem, 'drover'> {
  key: string;
  field: 'text' | 'output';
  delta: string;
}

/** AppWire's notifications of the same names, before the hub adds the thread's address. */
export type ContentEvent =
  | { method: 'history/updated'; params: HistoryUpdate }
  | { method: 'overlay/upserted'; params: { item: OverlayItem } }
  | { method: 'overlay/delta'; params: OverlayDelta }
  | { method: 'overlay/end'; params: { roundId: string } };

export type SessionEvent = ContentEvent | { method: 'state'; params: SessionState };
export type Publish = (event: SessionEvent) => void;
