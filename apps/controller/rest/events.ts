import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { invalidRequest } from '#api/error';
import { EventList, EventQuery, Trace, TraceParams } from '#api/events';
import type { Services } from '#controller/services';
import { checkCursor, formatCursor, newestCursor, parseCursor, START } from '#events/cursor';
import { listEvents, selectEvents } from '#events/read';
import { EventTail, type Stretch } from '#events/tail';
import { trace } from '#operations/trace';
import { type Api, described } from './api.ts';
import { sendEvents, type ServerEvent, whileAllowed } from './streams.ts';

const PAGE_OR_STREAM = {
  description: 'A page, or server-sent events whose data is one event each',
  content: {
    'application/json': { schema: EventList },
    'text/event-stream': {
      schema: Type.String({ examples: ['id: 1042-9f2c41d7\nevent: host.online\ndata: {…}\n\n'] }),
    },
  },
};

function wantsStream({ headers }: FastifyRequest, { follow }: EventQuery): boolean {
  if (follow !== undefined) return follow;
  const accept = headers.accept ?? '*/*';
  return accept.includes('text/event-stream') || (accept === '*/*' && 'last-event-id' in headers);
}

/** The bare ids let a reader that has seen no event for long still resume where it stands. */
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

export function eventRoutes(api: Api, services: Services): void {
  const { db } = services.fleet;
  const tail = new EventTail(db);

  api.get(
    '/events',
    {
      schema: {
        ...described('listEvents', 'Page through the event log, or stream it', 'read'),
        querystring: EventQuery,
        response: { 200: PAGE_OR_STREAM },
      },
    },
    async (request, reply) => {
      const { actor, query, headers, method } = request;
      // A browser that reconnects repeats its first URL, so the header outranks the query.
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
      const stretches = tail.follow(matching, from, signal);
      await sendEvents(reply, signal, frames(formatCursor(from), stretches));
      return reply;
    },
  );

  api.get(
    '/traces/:id',
    {
      schema: {
        ...described('getTrace', 'Show the timeline of a request or an operation', 'read'),
        params: TraceParams,
        response: { 200: Trace },
      },
    },
    ({ actor, params }) => trace(db, actor, params.id),
  );
}
