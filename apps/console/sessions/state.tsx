import type { ReactNode } from 'react';
import type { SessionView } from '#api/sessions';
import type { ItemPosition, Thread } from '#appwire/threads';
import type { Followed } from '#console/appwire/live-transcript.ts';
import { Badge, Status, type Tone } from '#console/ui/index.ts';

const MAX_TITLE_LENGTH = 120;

/** By a thread's status, a search result's state, or what the inbox says that it needs. */
const STATES = new Map<string, [string, Tone]>([
  ['active', ['Working', 'accent']],
  ['idle', ['Idle', 'success']],
  ['approval', ['Needs approval', 'warning']],
  ['question', ['Has a question', 'warning']],
  ['awaiting', ['Awaits a reply', 'warning']],
  ['warning', ['Warning', 'warning']],
  ['restartRequired', ['Needs a restart', 'warning']],
  ['error', ['Failed', 'danger']],
  ['errored', ['Failed', 'danger']],
  ['systemError', ['Failed', 'danger']],
  ['lost', ['Turn lost', 'danger']],
  ['closed', ['Ended', 'neutral']],
  ['notLoaded', ['Ended', 'neutral']],
  ['ended', ['Ended', 'neutral']],
  ['offline', ['Host offline', 'neutral']],
]);

export function SessionState({ state }: { state: string }): ReactNode {
  const [label, tone] = STATES.get(state) ?? [state, 'neutral'];
  return <Status tone={tone}>{label}</Status>;
}

export function stateOf({ status, evener }: Thread): string {
  return evener.pendingEscalations?.length ? 'approval' : status.type;
}

const OUTCOMES: Record<NonNullable<SessionView['lastTurn']>['outcome'], string> = {
  running: 'Running',
  completed: 'Completed',
  failed: 'Failed',
  interrupted: 'Interrupted',
  lost: 'Lost',
  unknown: 'Unknown',
};

export function LastTurn({ turn }: { turn: SessionView['lastTurn'] }): ReactNode {
  if (!turn) return null;
  const label = turn.exitCode ? `Exit ${turn.exitCode}` : OUTCOMES[turn.outcome];
  const wentWrong = Boolean(turn.exitCode) || turn.outcome === 'failed' || turn.outcome === 'lost';
  return wentWrong ? <Badge tone="danger">{label}</Badge> : <span className="muted">{label}</span>;
}

/** Notifications carry no preview, so the first prompt is used as the title until the next read. */
export function titleOf({ thread, rows: [first] }: Followed): string {
  if (!thread) return 'Session';
  const prompt = first && 'item' in first && first.item.type === 'userMessage' && first.item.text;
  const firstLine = prompt && prompt.trim().split('\n', 1)[0]?.slice(0, MAX_TITLE_LENGTH);
  return thread.name || thread.preview || firstLine || 'Untitled session';
}

export function sessionHref(ref: string, at?: ItemPosition): string {
  const path = `/sessions/${encodeURIComponent(ref).replace('%3A', ':')}`;
  return at ? `${path}?at=${at.entry}.${at.item}` : path;
}

export function positionIn(text: string): ItemPosition | undefined {
  const [, entry, item] = /^(\d+)\.(\d+)$/.exec(text) ?? [];
  return entry ? { entry: Number(entry), item: Number(item) } : undefined;
}
