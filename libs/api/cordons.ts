import { type Static, Type } from 'typebox';
import { CLOSED, Timestamp } from './common.ts';
import { OPERATOR } from './cordon-text.ts';

export const MAX_LISTED_TURNS = 100;

const Reason = Type.Optional(Type.String({ minLength: 1, maxLength: 500 }));

export const Cordon = Type.Object({
  holder: Type.String({ description: '`operator`, or `rollout ID`', examples: [OPERATOR] }),
  actor: Type.String({ description: 'The name of the token that set it' }),
  reason: Reason,
  since: Timestamp,
});
export type Cordon = Static<typeof Cordon>;

export const CordonBody = Type.Object({ reason: Reason }, CLOSED);

export const UncordonBody = Type.Object(
  { force: Type.Optional(Type.Boolean({ description: "Also lifts a rollout's cordon" })) },
  CLOSED,
);

export const DrainBody = Type.Object(
  {
    reason: Reason,
    waitSec: Type.Optional(
      Type.Integer({ minimum: 0, maximum: 300, description: 'How long to wait. Default: 0' }),
    ),
  },
  CLOSED,
);

export const DrainStatus = Type.Object({
  host: Type.String(),
  cordoned: Type.Boolean(),
  state: Type.Enum(['idle', 'busy', 'unknown'], {
    description: 'idle: no turn runs and no session is starting. unknown: its hub did not say.',
  }),
  running: Type.Integer({ description: 'Turns that run, and sessions that are starting' }),
  sessions: Type.Array(Type.String(), {
    description: `The refs of up to ${MAX_LISTED_TURNS} sessions in which a turn runs`,
  }),
  problem: Type.Optional(Type.String({ description: 'Why the state is unknown' })),
});
export type DrainStatus = Static<typeof DrainStatus>;
