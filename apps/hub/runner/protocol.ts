import type { OverlayItem, Snapshot, ThreadItem, Turn } from '#appwire/threads';
import type { Page, PageQuery } from '#hub/history/pages';
import type { SessionSummary } from '#hub/history/session-files';
import type { Mutation } from '#hub/history/transcript';

/**
 * The version of what a hub and a session's process say to each other: AppWire frames, one to a
 * line. Processes outlive deploys, so raise it on any change that an older one would misread.
 * Two things may never change: a connection opens with a `state` event that has `protocol`, and
 * the `shutdown` call ends the process.
 */
export const SESSION_PROTOCOL = 1;

export interface SessionState {
  protocol: number;
  status: 'idle' | 'active' | 'systemError';
  activeTurnId?: string;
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

export interface SessionCalls {
  /** Without a query the answer is empty, and only marks a point among the events. */
  read: { params: { query?: PageQuery }; result: { history?: HistoryView } };
  startTurn: { params: { text: string; mutation?: Mutation }; result: MutationOutcome };
  interrupt: { params: { mutation: Mutation }; result: MutationOutcome };
  /** Answered only by the connection closing. */
  shutdown: { params: Record<string, never>; result: never };
}

export interface HistoryUpdate {
  bootGeneration: string;
  epoch: number;
  snapshot: Snapshot;
  turns: Turn[];
  items: ThreadItem[];
}

/** AppWire's notifications of the same names, before the hub adds the thread's address. */
export type ContentEvent =
  | { method: 'history/updated'; params: HistoryUpdate }
  | { method: 'overlay/upserted'; params: { item: OverlayItem } }
  | { method: 'overlay/delta'; params: { key: string; field: 'text' | 'output'; delta: string } }
  | { method: 'overlay/end'; params: { roundId: string } };

export type SessionEvent = ContentEvent | { method: 'state'; params: SessionState };
export type Publish = (event: SessionEvent) => void;
