import { type Static, Type } from 'typebox';
import { CLOSED, Timestamp } from './common.ts';
import { NextCursor, pageFields } from './pages.ts';

const NEED_KINDS = ['approval', 'question', 'error'] as const;

const needFields = {
  kind: Type.Enum(NEED_KINDS),
  text: Type.String({ description: 'What is to be approved, the question, or the error' }),
  escalationId: Type.Optional(
    Type.String({ description: 'For `evener/sandbox/escalation/resolve`' }),
  ),
  outcome: Type.Optional(
    Type.Enum(['failed', 'lost'], {
      description:
        "Of an error's turn. `lost`: its process ended during it, as when its host went down.",
    }),
  ),
  turnId: Type.Optional(Type.String({ description: 'Of an error' })),
  tool: Type.Optional(Type.String()),
  denyOnlyReason: Type.Optional(Type.String({ description: 'Why it cannot be approved' })),
  options: Type.Optional(Type.Array(Type.String(), { description: "A question's first answers" })),
};

/** Something that a session needs from a person. */
export const Need = Type.Object(needFields);
export type Need = Static<typeof Need>;

export const InboxItem = Type.Object({
  ...needFields,
  ref: Type.String(),
  host: Type.String(),
  title: Type.String(),
  project: Type.String(),
  since: Timestamp,
  reachable: Type.Boolean({ description: 'False if this is only what the host last said' }),
});
export type InboxItem = Static<typeof InboxItem>;

export const InboxQuery = Type.Object(
  {
    kind: Type.Optional(Type.Enum(NEED_KINDS)),
    host: Type.Optional(Type.String({ maxLength: 256 })),
    ...pageFields,
  },
  CLOSED,
);
export type InboxQuery = Static<typeof InboxQuery>;

export const InboxPage = Type.Object({ items: Type.Array(InboxItem), nextCursor: NextCursor });
export type InboxPage = Static<typeof InboxPage>;

export const SessionCounts = Type.Object({
  hosts: Type.Array(
    Type.Object({
      host: Type.String(),
      live: Type.Integer({
        description: 'Running and not archived. Zero while a host is offline.',
      }),
      working: Type.Integer(),
      needsYou: Type.Integer({ description: 'Waiting for a person, errors included' }),
    }),
  ),
});
export type SessionCounts = Static<typeof SessionCounts>;
