// Which lists a session belongs in, and where.
import type { Selectable } from 'kysely';
import type { AttentionLevel, SessionValue, Tier } from '#api/navigation';
import type { Database } from '#store/schema';
import { timeOfMilliseconds } from './clamp.ts';
import type { ThreadFacts } from './thread-facts.ts';

export type Row = Selectable<Database['navigation_rows']>;

const DAY_SEC = 24 * 60 * 60;
const RECENT_SEC = 14 * DAY_SEC;

/** The order of the `live` section. `needs_you` holds the first three. */
export const Urgency = { error: 0, asks: 1, warns: 2, works: 3, awaits: 4, rests: 5 } as const;

export interface Circumstances {
  nowSec: number;
  online: boolean;
  archived: boolean | null;
  pinSectionId: string | null;
  seenThroughMs: number;
  unread: boolean;
}

function urgencyOf({ state, ask_pending, approval_pending }: SessionValue): number {
  if (state === 'errored') return Urgency.error;
  if (ask_pending || approval_pending) return Urgency.asks;
  if (state === 'warning' || state === 'restartRequired') return Urgency.warns;
  if (state === 'active') return Urgency.works;
  return state === 'awaiting' ? Urgency.awaits : Urgency.rests;
}

export function needsYou(row: Row | undefined): boolean {
  return (row?.urgency ?? Infinity) <= Urgency.warns;
}

export function levelOf(row: Row | undefined): AttentionLevel {
  if (row?.urgency === Urgency.error) return 'error';
  if (needsYou(row)) return 'needs_you';
  return row?.urgency === Urgency.works ? 'working' : 'idle';
}

function tierOf(updatedSec: number, { nowSec, archived }: Circumstances): [Tier, number | null] {
  // Rounded up to the minute, so that a large fleet's sessions age in batches.
  const after = (ageSec: number): number => Math.ceil((updatedSec + ageSec) / 60) * 60;
  if (archived) return ['archived', null];
  if (nowSec < after(DAY_SEC)) return ['current', after(DAY_SEC)];
  if (archived === false) return ['recent', null];
  return nowSec < after(RECENT_SEC) ? ['recent', after(RECENT_SEC)] : ['archived', null];
}

export function rowOf(facts: ThreadFacts, incarnationId: string, now: Circumstances): Row {
  const { value } = facts;
  const isTopLevel = value.kind === 'session';
  const live = value.live && now.online;
  const [tier, retierSec] = isTopLevel ? tierOf(facts.updatedSec, now) : [null, null];
  const seen = live && {
    unseen: now.unread || facts.turnEndedMs > now.seenThroughMs || undefined,
    seen_through: timeOfMilliseconds(now.seenThroughMs),
  };
  return {
    host: value.host_id,
    id: value.session_id,
    incarnation_id: incarnationId,
    project_key: facts.projectKey,
    project_dir: facts.projectDir,
    parent_id: facts.parentId,
    tier,
    retier_sec: retierSec,
    updated_sec: facts.updatedSec,
    running: value.live,
    urgency: live && isTopLevel && !now.archived ? urgencyOf(value) : null,
    is_test: facts.isTest,
    pin_section_id: isTopLevel ? now.pinSectionId : null,
    // Through JSON, so that it compares equal to what was stored.
    value: JSON.parse(JSON.stringify({ ...value, live, ...seen })) as SessionValue,
  };
}
