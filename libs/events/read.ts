import { type RawBuilder, type Selectable, type SelectQueryBuilder, sql } from 'kysely';
import { type Actor, isWholeFleet, requireScope } from '#api/actor';
import { fieldError } from '#api/field-errors';
import { typesMatching } from '#api/event-types';
import {
  DEFAULT_EVENT_PAGE,
  type EventFilter,
  type EventList,
  type EventQuery,
  type EventView,
} from '#api/events';
import { formatOperationId } from '#api/operations';
import type { Db } from '#store/database';
import type { Database } from '#store/schema';
import { isUuid, json } from '#store/values';
import { checkCursor, formatCursor, newestCursor, parseCursor, START } from './cursor.ts';

export type EventRow = Selectable<Database['events']>;
export type EventSelection = SelectQueryBuilder<Database, 'events', EventRow>;

/**
 * For a query that has `events`: the labels that its host has now, or had when it was removed. A
 * later host of the same name is another host. Null for an event without one.
 */
export const HOST_LABELS = sql`coalesce(
  (select labels from hosts
    where hosts.name = events.host and hosts.incarnation_id = events.incarnation_id),
  (select last_labels from events removal
    where removal.incarnation_id = events.incarnation_id and removal.last_labels is not null limit 1))`;

function isVisibleTo(actor: Actor): RawBuilder<boolean> {
  if (isWholeFleet(actor)) return sql`true`;
  return sql`(${HOST_LABELS} @> ${json(actor.selector)}::jsonb
    or (events.host is null and events.token_id = ${actor.token?.id ?? null}))`;
}

export function isOfOperations(ids: readonly string[]): RawBuilder<boolean> {
  const numbers = ids.map((id) => id.replace(/^0+/, ''));
  return sql`(events.type like 'operation.%' and events.data ->> 'id' = any(${numbers}))`;
}

function momentOf(name: string, text: string): Date {
  const date = new Date(text);
  if (date.getUTCFullYear() >= 1) return date;
  throw fieldError(name, `${name} is not a time.`, 'Write it like 2026-03-02T09:00:00Z.');
}

/** The events that the actor may see and the filter lets through, in no order. */
export function selectEvents(db: Db, actor: Actor, filter: EventFilter = {}): EventSelection {
  requireScope(actor, 'read');
  const { type, host, actor: by, requestId, operationId, since, until } = filter;
  let query = db.selectFrom('events').selectAll().where(isVisibleTo(actor));
  if (type) {
    const types = type.split(',').flatMap((pattern) => typesMatching(pattern.trim()));
    query = query.where('type', 'in', [...new Set(types)]);
  }
  if (host) query = query.where('host', '=', host);
  if (by) query = query.where(isUuid(by) ? 'token_id' : 'actor', '=', by);
  if (requestId) query = query.where('request_id', '=', requestId.toLowerCase());
  if (operationId) query = query.where(isOfOperations([operationId]));
  if (since) query = query.where('at', '>=', momentOf('since', since));
  if (until) query = query.where('at', '<', momentOf('until', until));
  return query;
}

export function viewEvent(row: EventRow): EventView {
  const { id, ...rest } = row.data;
  const isOfOperation = row.type.startsWith('operation.');
  return {
    id: formatCursor(row),
    type: row.type,
    timestamp: row.at.toISOString(),
    host: row.host ?? undefined,
    operationId: isOfOperation ? formatOperationId(Number(id)) : undefined,
    actor: row.actor,
    tokenId: row.token_id ?? undefined,
    requestId: row.request_id,
    data: isOfOperation ? rest : row.data,
  };
}

export async function listEvents(db: Db, actor: Actor, query: EventQuery): Promise<EventList> {
  const { limit = DEFAULT_EVENT_PAGE, order = 'asc' } = query;
  const from = query.cursor === undefined ? START : parseCursor(query.cursor);
  const matching = selectEvents(db, actor, query);
  const head = await newestCursor(db);
  const rows = await matching
    .where('position', '<=', head.position)
    .$if(from !== START, (all) => all.where('position', order === 'asc' ? '>' : '<', from.position))
    .orderBy('position', order)
    .limit(limit + 1)
    .execute();
  await checkCursor(db, from);

  const events = rows.slice(0, limit).map(viewEvent);
  const nextCursor = rows.length > limit ? events.at(-1)?.id : undefined;
  const resumeCursor = (order === 'asc' && nextCursor) || formatCursor(head);
  return { events, nextCursor, resumeCursor };
}
