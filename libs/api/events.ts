import { type Static, Type } from 'typebox';
import { CLOSED, patterned } from './common.ts';
import { NextCursor } from './pages.ts';

export const DEFAULT_EVENT_PAGE = 100;

const EXAMPLE_EVENT = {
  id: '1042-9f2c41d7',
  type: 'operation.finished',
  timestamp: '2026-03-02T09:15:04.211Z',
  host: 'build',
  operationId: '00000000000000000007',
  actor: 'ci',
  tokenId: '6f1c2a7e-3b9d-4c55-8e0a-d41b7c9f2e63',
  requestId: '0b5e7c1e-5f0a-4a57-9a0e-6d2f8f1c3b42',
  data: { state: 'complete', ok: true, message: 'build runs 1.5.0.' },
};

export const EventView = Type.Object(
  {
    id: Type.String({ description: 'Also the cursor for what follows this event' }),
    type: Type.String(),
    timestamp: Type.String({ description: 'RFC 3339, with milliseconds' }),
    host: Type.Optional(Type.String()),
    operationId: Type.Optional(Type.String()),
    actor: Type.String({ description: 'The name of a token, or "drover"' }),
    tokenId: Type.Optional(Type.String({ description: 'Absent when Drover acted by itself' })),
    requestId: Type.String({ description: "The request's X-Request-Id" }),
    data: Type.Record(Type.String(), Type.Unknown()),
  },
  { examples: [EXAMPLE_EVENT] },
);
export type EventView = Static<typeof EventView>;

const line = (description: string) =>
  patterned('^[^\\p{Cc}]{1,1024}$', 'takes one line of 1 to 1024 characters', { description });
const moment = (description: string) => Type.String({ format: 'date-time', description });

const filterFields = {
  type: Type.Optional(line('Types with commas between, such as operation.finished,host.*')),
  host: Type.Optional(line("A host's name")),
  actor: Type.Optional(line("A token's name or id")),
  requestId: Type.Optional(line('An X-Request-Id')),
  operationId: Type.Optional(patterned('^\\d{1,20}$', "must be an operation's number")),
  since: Type.Optional(moment('At or after this time')),
  until: Type.Optional(moment('Before this time')),
};

export const EventQuery = Type.Object(
  {
    ...filterFields,
    cursor: Type.Optional(line("A page's cursor, an event's id, or 0 for the oldest event kept")),
    limit: Type.Optional(
      Type.Integer({ minimum: 1, maximum: 1000, description: `Default: ${DEFAULT_EVENT_PAGE}` }),
    ),
    order: Type.Optional(Type.Enum(['asc', 'desc'], { description: 'Default: asc, oldest first' })),
    follow: Type.Optional(
      Type.Boolean({ description: 'Stream, as "Accept: text/event-stream" also asks' }),
    ),
  },
  CLOSED,
);
export type EventQuery = Static<typeof EventQuery>;
export type EventFilter = Pick<EventQuery, keyof typeof filterFields>;

export const EventList = Type.Object({
  events: Type.Array(EventView),
  nextCursor: NextCursor,
  resumeCursor: Type.String({
    description: 'The cursor from which to poll or stream for newer events',
    examples: [EXAMPLE_EVENT.id],
  }),
});
export type EventList = Static<typeof EventList>;

export const TraceParams = Type.Object({
  id: Type.String({ description: "A request's id or an operation's number", examples: ['7'] }),
});

export const TraceEntry = Type.Object({
  timestamp: Type.String({ examples: [EXAMPLE_EVENT.timestamp] }),
  event: Type.Optional(EventView),
  progress: Type.Optional(
    Type.Object({ host: Type.String(), operationId: Type.String(), message: Type.String() }),
  ),
});
export type TraceEntry = Static<typeof TraceEntry>;

export const Trace = Type.Object({
  timeline: Type.Array(TraceEntry, { description: 'Each has an event or a line of progress' }),
  truncated: Type.Boolean({ description: 'GET /v1/events has the events that are left out' }),
});
export type Trace = Static<typeof Trace>;
