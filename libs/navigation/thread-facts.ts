// What navigation and the inbox take from a thread, whatever its host has put there.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { Need } from '#api/inbox';
import type { SessionValue } from '#api/navigation';
import type { LastTurn } from '#appwire/last-turn';
import { type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { lastTurnOf } from '#directory/session-state';
import * as clamp from './clamp.ts';

export const NO_PROJECT = 'no-project';
const LOST = 'Its last turn was lost: its process or its host went down.';
const MAX_APPROVALS = 20;
const MAX_DIR_BYTES = 4096;

const STATES = new Map<unknown, string>([
  ...['active', 'awaiting', 'idle', 'warning', 'restartRequired', 'notLoaded'].map(
    (state) => [state, state] as const,
  ),
  ['systemError', 'errored'],
  ['closed', 'ended'],
]);

export interface ThreadFacts {
  /** As if its host were online and nobody had marked it. */
  value: SessionValue;
  projectKey: string;
  projectDir: string;
  parentId: string | null;
  isTest: boolean;
  updatedSec: number;
  turnEndedMs: number;
  /** By a key that stays the same for as long as the need does. */
  needs: Map<string, Need>;
}

function projectName(key: string, dir: string): string {
  if (key === NO_PROJECT) return 'No project';
  return clamp.line(posix.basename(dir) || dir, clamp.ID_LENGTH) ?? key;
}

function questionOf(evener: JsonObject): SessionValue['question'] {
  const given = clamp.members(evener.pendingQuestion);
  const text = clamp.line(given.question, 200);
  if (!text) return undefined;
  const options = clamp.items(given.options, 5).flatMap((option) => clamp.line(option, 80) ?? []);
  const count = Math.max(1, clamp.count(given.count));
  return { text, count, options: options.length > 0 ? options : undefined };
}

function failureOf(evener: JsonObject): SessionValue['failure'] {
  const given = clamp.members(evener.failure);
  const cause = clamp.members(given.cause);
  const failure = {
    title: clamp.line(given.title, 80),
    cause_kind: clamp.line(cause.kind, clamp.ID_LENGTH),
    provider: clamp.line(cause.provider, clamp.ID_LENGTH),
    status: clamp.count(cause.status) || undefined,
  };
  return failure.title || failure.cause_kind ? failure : undefined;
}

function tasksOf(evener: JsonObject): SessionValue['tasks'] {
  const given = clamp.members(evener.tasks);
  const total = clamp.count(given.total);
  if (total === 0) return undefined;
  const done = Math.min(clamp.count(given.done), total);
  const current = clamp.members(given.current);
  return {
    total,
    done,
    cancelled: Math.min(clamp.count(given.cancelled), total - done) || undefined,
    current_id: clamp.count(current.id) || undefined,
    current: clamp.line(current.description, 512),
  };
}

function subagentsOf(evener: JsonObject): SessionValue['subagents'] {
  const given = clamp.members(evener.subagents);
  const tally = {
    running: clamp.count(given.running),
    failed: clamp.count(given.failed),
    done: clamp.count(given.done),
  };
  return Object.values(tally).some(Boolean) ? tally : undefined;
}

function approvalsOf(evener: JsonObject): Need[] {
  return clamp
    .items(evener.pendingEscalations, MAX_APPROVALS)
    .map(clamp.members)
    .map((given) => ({
      kind: 'approval',
      escalationId: clamp.whole(given.escalationId, 1024),
      tool: clamp.line(given.tool, clamp.ID_LENGTH),
      denyOnlyReason: clamp.line(clamp.members(given.drover).denyOnlyReason, 256),
      text: clamp.line(given.command, 512) ?? clamp.line(given.deniedPath, 512) ?? '',
    }));
}

function errorOf({ state, failure }: SessionValue, last: LastTurn | undefined): Need | undefined {
  const turnId = clamp.whole(last?.id, clamp.ID_LENGTH);
  if (state !== 'errored' && !last?.isUnattended) return undefined;
  if (last?.outcome === 'lost') return { kind: 'error', outcome: 'lost', turnId, text: LOST };
  const text = failure?.title ?? failure?.cause_kind ?? clamp.line(last?.error, 80) ?? '';
  return { kind: 'error', outcome: 'failed', turnId, text };
}

function needsOf(value: SessionValue, given: Need[], turn: number): Map<string, Need> {
  const { question } = value;
  const needs = [...given];
  if (value.ask_pending)
    needs.push({ kind: 'question', text: question?.text ?? '', options: question?.options });
  // The key includes the turn, so that the same failure in two turns makes two inbox items.
  const keyOf = ({ kind, escalationId, outcome, turnId }: Need): string =>
    createHash('sha256')
      .update(`${kind} ${escalationId ?? (outcome === 'lost' ? `lost ${turnId}` : turn)}`)
      .digest('base64url')
      .slice(0, 16);
  return new Map(needs.map((need) => [keyOf(need), need]));
}

/** `harvested` is the last turn that was found in its history. */
export function factsOf(
  host: string,
  id: string,
  thread: JsonObject,
  harvested?: unknown,
): ThreadFacts {
  const evener = clamp.members(thread.evener);
  // A status that this build does not know counts as live elsewhere too.
  const state = STATES.get(clamp.members(thread.status).type) ?? 'idle';
  const live = state !== 'ended' && state !== 'notLoaded';
  const projectKey = clamp.whole(thread.projectId, clamp.ID_LENGTH) ?? NO_PROJECT;
  const dir = clamp.whole(thread.projectPath || thread.cwd, MAX_DIR_BYTES);
  const projectDir = (projectKey !== NO_PROJECT && dir) || '';
  const approvals = live ? approvalsOf(evener) : [];
  const isAsking = state === 'awaiting' && Boolean(evener.askPending || evener.pendingQuestion);
  const isSubagent = evener.kind === 'subagent';
  const parent = parseRef(evener.parentRef);
  const updatedSec = clamp.seconds(thread.updatedAt);
  const turnEndedMs = clamp.milliseconds(evener.lastTurnEndedAt);
  const hasRun = Boolean(thread.preview || evener.turnCount || turnEndedMs || state === 'active');

  const value: SessionValue = {
    ref: formatRef(host, id),
    host_id: host,
    session_id: id,
    state,
    kind: isSubagent ? 'subagent' : 'session',
    title: clamp.line(thread.name, 200) ?? clamp.line(thread.preview, 200) ?? id.slice(0, 200),
    project: projectName(projectKey, projectDir),
    live,
    children: [],
    rename: clamp.members(evener.capabilities).rename === true || undefined,
    ask_pending: isAsking || undefined,
    approval_pending: approvals.length > 0 || undefined,
    approval_tool: approvals[0]?.tool,
    approval_target: approvals[0]?.text || undefined,
    dormant: !hasRun || undefined,
    updated_at: clamp.timeOfSeconds(updatedSec),
    turn_ended_at: clamp.timeOfMilliseconds(turnEndedMs),
    branch: clamp.line(clamp.members(thread.gitInfo).branch, 512),
    last_message: clamp.line(evener.lastMessage, 200),
    model_name: clamp.line(thread.modelProvider, 512),
    subagents: subagentsOf(evener),
    tasks: tasksOf(evener),
    question: isAsking ? questionOf(evener) : undefined,
    failure: state === 'errored' ? failureOf(evener) : undefined,
  };
  const error = errorOf(value, lastTurnOf(thread, harvested));
  const needs = error && (live || !isSubagent) ? [...approvals, error] : approvals;
  return {
    value,
    projectKey,
    projectDir,
    parentId: isSubagent && parent?.source === LOCAL_SOURCE ? parent.id : null,
    isTest: thread.threadSource === 'test',
    updatedSec,
    turnEndedMs,
    needs: needsOf(value, needs, turnEndedMs || clamp.count(evener.turnCount)),
  };
}
