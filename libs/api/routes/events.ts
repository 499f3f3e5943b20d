import { EventList, EventQuery, Trace, TraceParams } from '#api/events';
import type { RouteTable } from './route.ts';
import { EVENT, OPERATION_ID } from './samples.ts';

export const EVENT_ROUTES = {
  'GET /v1/events': {
    id: 'listEvents',
    summary: 'Page through the event log, or stream it',
    scope: 'read',
    query: EventQuery,
    reply: EventList,
    textReplies: {
      'text/event-stream': `id: ${EVENT.id}\nevent: ${EVENT.type}\ndata: ${JSON.stringify(EVENT)}\n\n`,
    },
    replyDescription: 'A page, or server-sent events whose data is one event each',
    example: { reply: { events: [EVENT], resumeCursor: EVENT.id } },
  },
  'GET /v1/traces/{id}': {
    id: 'getTrace',
    summary: 'Show the timeline of a request or an operation',
    scope: 'read',
    params: TraceParams,
    reply: Trace,
    example: {
      params: { id: '7' },
      reply: {
        timeline: [
          {
            timestamp: '2026-03-02T09:15:02.870Z',
            progress: { host: 'build', operationId: OPERATION_ID, message: 'Restarting the hub.' },
          },
          { timestamp: EVENT.timestamp, event: EVENT },
        ],
        truncated: false,
      },
    },
  },
} satisfies RouteTable;
