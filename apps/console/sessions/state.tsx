import type { ReactNode } from 'react';
import type { ItemPosition, Thread } from '#appwire/threads';
import { Status, type Tone } from '#console/ui/index.ts';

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

export function titleOf(thread: Thread | undefined): string {
  return thread ? thread.name || thread.preview || 'Untitled session' : 'Session';
}

export function sessionHref(ref: string, at?: ItemPosition): string {
  const path = `/sessions/${encodeURIComponent(ref).replace('%3A', ':')}`;
  return at ? `${path}?at=${at.entry}.${at.item}` : path;
}

export function positionIn(text: string): ItemPosition | undefined {
  const [, entry, item] = /^(\d+)\.(\d+)$/.exec(text) ?? [];
  return entry ? { entry: Number(entry), item: Number(item) } : undefined;
}
