// Decides which events to record for a call in a session.
import type { EventType } from '#api/event-types';
import { NoReply, WireError } from '#appwire/errors';
import type { Members } from '#appwire/members';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, isRefPart, parseRef } from '#appwire/refs';
import { pick, shapeOf, small } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import { MAX_ID_CHARS } from '#directory/session-table';
import { storable } from '#store/values';
import type { AuditEvent } from './audit-log.ts';
import { changesNothing, type SessionRoute } from './routes.ts';

const RESOLVE = 'evener/sandbox/escalation/resolve';
const MAX_PATH_CHARS = 4096;
const MAX_NAMED_DELETIONS = 1000;

/** Any other call that changes a session is `session.changed`, so a new method cannot go unrecorded. */
const TYPES = new Map<string, EventType>([
  ['thread/start', 'session.started'],
  ['thread/fork', 'session.forked'],
  ['thread/resume', 'session.resumed'],
  ['turn/start', 'session.prompted'],
  ['turn/queue', 'session.prompted'],
  ['turn/steer', 'session.prompted'],
  ['turn/drainAsSteer', 'session.prompted'],
  ['turn/promoteQueuedAsSteer', 'session.prompted'],
  ['turn/cancelQueued', 'session.unqueued'],
  ['turn/interrupt', 'session.interrupted'],
  ['thread/shutdown', 'session.stopped'],
  ['evener/thread/forceStop', 'session.stopped'],
  ['evener/daemon/retire', 'session.stopped'],
  ['thread/clear', 'session.cleared'],
  ['evener/session/delete', 'session.deleted'],
  ['evener/project/delete', 'session.deleted'],
]);

const ENDS_WORK = new Set<EventType>([
  'session.denied',
  'session.unqueued',
  'session.interrupted',
  'session.stopped',
]);

const RESULT = shapeOf({
  thread: { evener: { ref: 'ref' } },
  turn: { id: 'turnId' },
  receipt: { disposition: 'disposition', turnId: 'receiptTurnId', queueEntryIds: 'entryIds' },
  deleted: 'deleted',
});

export interface AuditedCall {
  type: EventType;
  host: string;
  /** Absent for a start, and for a project. */
  id: string | undefined;
  method: string;
  params: Members;
  /** For a call whose answer names no turn. */
  turnId?: string;
}

/** Undefined for a call that only reads the transcript. An image by its hash is part of that. */
export function eventTypeOf(
  route: SessionRoute,
  method: string,
  params: Members,
): EventType | undefined {
  if (route.lane === 'files' && params.raw('path')) return 'session.file_read';
  if (changesNothing(route)) return undefined;
  if (method === RESOLVE)
    return params.get('approve') === true ? 'session.approved' : 'session.denied';
  return TYPES.get(method) ?? 'session.changed';
}

/** Neither these calls nor their answers name the turn that they act on. */
export function needsTurnLookup(method: string): boolean {
  return method === RESOLVE || method === 'thread/shutdown';
}

export function endsWork(type: EventType): boolean {
  return ENDS_WORK.has(type);
}

export function mayHaveRun(error: unknown): boolean {
  if (error instanceof NoReply) return error.sent;
  if (!(error instanceof WireError)) return false;
  return error.data?.mutationOutcome === 'unknown' || error.info === 'mutationOutcomeUnknown';
}

/** Postgres refuses some characters, and one such event would hold up all behind it. */
export function textOf(value: unknown, maxChars = MAX_ID_CHARS): string | undefined {
  return typeof value === 'string' && value !== '' ? storable(value.slice(0, maxChars)) : undefined;
}

function isSessionId(value: unknown): value is string {
  return typeof value === 'string' && value.length <= MAX_ID_CHARS && isRefPart(value);
}

function eventOf(call: AuditedCall, outcome: 'applied' | 'unknown'): AuditEvent {
  const { type, host, id, method, params } = call;
  const isStart = type === 'session.started';
  const data = {
    method,
    outcome,
    ref: id && formatRef(host, id),
    turnId: call.turnId ?? textOf(params.get('expectedTurnId')),
    mutationId: textOf(params.get('clientMutationId')),
    escalationId: textOf(params.get('escalationId')),
    harness: isStart ? textOf(params.get('harness')) : undefined,
    cwd: textOf(params.get(isStart ? 'cwd' : 'workingDir'), MAX_PATH_CHARS),
    path: type === 'session.file_read' ? textOf(params.get('path'), MAX_PATH_CHARS) : undefined,
  };
  return { type, host, data };
}

export function unknownEvent(call: AuditedCall): AuditEvent {
  return eventOf(call, 'unknown');
}

/** A call can fail after it has made a session, which its error then names. */
export function createdIdIn(error: unknown): string | undefined {
  const ref = error instanceof WireError ? parseRef(error.data?.createdRef) : undefined;
  return ref?.source === LOCAL_SOURCE && isSessionId(ref.id) ? ref.id : undefined;
}

/** The event of a call that made a session, which its actor then owns. */
export function madeEvent(call: AuditedCall, madeId: string | undefined): AuditEvent {
  const event = eventOf(call, 'applied');
  const ref = madeId && formatRef(call.host, madeId);
  return { ...event, madeId, data: { ...event.data, ref, fromRef: event.data.ref } };
}

/** A hub answers a deletion that it skipped, or had done before, with an empty list. */
function deletionEvents(event: AuditEvent, deleted: Buffer | undefined): AuditEvent[] {
  const listed = small(deleted);
  // A list that is too long to parse here still means that sessions were deleted.
  if (deleted && listed === undefined) return [event];
  if (!Array.isArray(listed) || listed.length === 0) return [];
  if (event.data.ref) return [event];
  const ids = listed.filter(isSessionId).slice(0, MAX_NAMED_DELETIONS);
  return [{ ...event, data: { ...event.data, refs: ids.map((id) => formatRef(event.host, id)) } }];
}

export async function appliedEvents(call: AuditedCall, result: Buffer): Promise<AuditEvent[]> {
  const { type, host } = call;
  const event = eventOf(call, 'applied');
  if (type === 'session.file_read') return [event];
  const found = await inSlices(pick(result, RESULT));
  if (type === 'session.deleted') return deletionEvents(event, found.deleted);

  const turnId = textOf(small(found.turnId)) ?? textOf(small(found.receiptTurnId));
  if (type !== 'session.started' && type !== 'session.forked') {
    const queueEntryId = textOf([small(found.entryIds)].flat()[0]);
    const data = { ...event.data, turnId: turnId ?? event.data.turnId, queueEntryId };
    const isReplay = data.mutationId !== undefined && small(found.disposition) === 'replayed';
    return [{ ...event, data, isReplay }];
  }

  const made = madeEvent(call, [parseRef(small(found.ref))?.id].find(isSessionId));
  if (turnId === undefined) return [made];
  const data = { method: call.method, outcome: 'applied', ref: made.data.ref, turnId };
  return [made, { type: 'session.prompted', host, data }];
}
