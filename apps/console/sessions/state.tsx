import type { ReactNode } from 'react';
import type { ItemPosition, Thread } from '#appwire/threads';
import type { Followed } from '#console/appwire/follower.ts';
import { Status, type Tone } from '#console/ui/index.ts';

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

/** No notification brings a preview, so the first prompt stands in for one until the next read. */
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
