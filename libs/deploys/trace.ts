import type { Actor } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import type { EventView, Trace, TraceEntry } from '#api/events';
import type { OperationView } from '#api/operations';
import { type EventSelection, isOfOperations, selectEvents, viewEvent } from '#events/read';
import type { Db } from '#store/database';
import { isUuid } from '#store/values';
import { parseOperationId, selectOperations, viewOperation } from './records.ts';

const MAX_EVENTS = 1000;

async function read(query: EventSelection): Promise<EventView[]> {
  const ordered = query.orderBy('position').limit(MAX_EVENTS + 1);
  return (await ordered.execute()).map(viewEvent);
}

/**
 * Progress lines have whole seconds on a replica's clock, so they are ordered by time only between the events that
 * begin and end their operation.
 */
function interleave(events: EventView[], operations: OperationView[]): TraceEntry[] {
  const linesOf = ({ id: operationId, host, progress }: OperationView): TraceEntry[] =>
    progress.map(({ ts, message }) => ({
      timestamp: ts,
      progress: { host, operationId, message },
    }));
  const timeline: TraceEntry[] = [];
  const unbegun = new Map(operations.map((operation) => [operation.id, linesOf(operation)]));
  let waiting: TraceEntry[] = [];
  for (const event of events) {
    const { type, timestamp, operationId = '' } = event;
    const earlier = waiting;
    const begun = unbegun.get(operationId) ?? [];
    unbegun.delete(operationId);
    const isDue = ({ timestamp: at, progress }: TraceEntry): boolean =>
      Date.parse(at) + 1000 <= Date.parse(timestamp) ||
      (type === 'operation.finished' && progress?.operationId === operationId);
    const due = (type === 'operation.created' ? earlier : [...earlier, ...begun]).filter(isDue);
    waiting = [...earlier, ...begun].filter((line) => !due.includes(line));
    timeline.push(...due, { timestamp, event });
  }
  return [...timeline, ...waiting, ...[...unbegun.values()].flat()];
}

/** A request with the operations that it touched, or an operation with the request that began it. */
export async function trace(db: Db, actor: Actor, id: string): Promise<Trace> {
  const visible = selectEvents(db, actor);
  const isRequest = isUuid(id);
  if (!isRequest && parseOperationId(id) === undefined) {
    throw invalidRequest(
      'That is neither the id of a request nor the number of an operation.',
      'An answer has its id in X-Request-Id, and `drover events` shows both.',
    );
  }
  const own = await read(
    selectEvents(db, actor, { [isRequest ? 'requestId' : 'operationId']: id }),
  );
  const requestId = (isRequest ? own[0] : own.find(({ type }) => type === 'operation.created'))
    ?.requestId;
  const operationIds = isRequest ? own.flatMap((event) => event.operationId ?? []) : [id];

  const events = await read(
    visible.where((where) =>
      where.or([isOfOperations(operationIds), where('request_id', '=', requestId ?? '')]),
    ),
  );
  const operations = await selectOperations(db, actor)
    .where('operations.id', 'in', [0, ...operationIds.map(Number)])
    .execute();
  const timeline = interleave(events.slice(0, MAX_EVENTS), operations.map(viewOperation));
  if (timeline.length > 0) return { timeline, truncated: events.length > MAX_EVENTS };
  throw new DroverError(
    'not_found',
    `The log has nothing for that ${isRequest ? 'request' : 'operation'}.`,
    "Reads, refused requests and session traffic leave no event; the replica's log may have it.",
  );
}
