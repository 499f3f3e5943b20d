import type { FastifyRequest } from 'fastify';
import { invalidRequest } from '#api/error';
import type { EventQuery } from '#api/events';
import type { EVENT_ROUTES } from '#api/routes/events';
import type { Handlers } from '#controller/rest/serve';
import { sendEvents, type ServerEvent, whileAllowed } from '#controller/rest/streams';
import type { Services } from '#controller/services';
import { trace } from '#deploys/trace';
import { checkCursor, formatCursor, newestCursor, parseCursor, START } from '#events/cursor';
import { listEvents, selectEvents } from '#events/read';
import { EventTail, type Stretch } from '#events/tail';

function wantsStream({ headers }: FastifyRequest, { follow }: EventQuery): boolean {
  if (follow !== undefined) return follow;
  const accept = headers.accept ?? '*/*';
  return accept.includes('text/event-stream') || (accept === '*/*' && 'last-event-id' in headers);
}

/** Frames with only an id keep a reader's position current while its filter matches nothing. */
async function* frames(
  from: string,
  stretches: AsyncIterable<Stretch>,
): AsyncIterable<ServerEvent> {
  yield { id: from };
  for await (const { events, cursor } of stretches) {
    for (const event of events)
      yield { id: event.id, event: event.type, data: JSON.stringify(event) };
    if (events.at(-1)?.id !== cursor) yield { id: cursor };
  }
}

export function eventHandlers(services: Services): Handlers<typeof EVENT_ROUTES> {
  const { db } = services;
  const tail = new EventTail(db);
  return {
    'GET /v1/events': async (request, reply) => {
      const { actor, query, headers, method } = request;
      // A browser that reconnects repeats its first URL, so the header overrides the query.
      const cursor = headers['last-event-id']?.toString() || query.cursor;
      if (method === 'HEAD' || !wantsStream(request, query)) {
        return listEvents(db, actor, { ...query, cursor });
      }
      if (query.order === 'desc')
        throw invalidRequest('A stream runs oldest first.', 'Drop order.');
      const matching = selectEvents(db, actor, query);
      const from = cursor ? parseCursor(cursor) : query.since ? START : await newestCursor(db);
      await checkCursor(db, from);
      const signal = whileAllowed(services, reply);
      const stretches = tail.follow(actor, matching, from, signal);
      await sendEvents(reply, signal, frames(formatCursor(from), stretches));
      return reply;
    },
    'GET /v1/traces/{id}': ({ actor, params }) => trace(db, actor, params.id),
  };
}
