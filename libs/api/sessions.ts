import { type Static, Type } from 'typebox';
import { ClientId, CLOSED, Timestamp } from './common.ts';
import { Selector } from './label-schemas.ts';
import { NextCursor, pageFields } from './pages.ts';

const MAX_WAIT_SEC = 300;

const Name = Type.String({ minLength: 1, maxLength: 256 });
const Ref = Type.String({ maxLength: 1024, description: 'HOST:ID', examples: ['alpha:01JD8X'] });
const TurnId = Type.String({ minLength: 1, maxLength: 256, examples: ['turn_m1'] });
const Text = Type.String({ minLength: 1, description: 'A prompt, or a command for a shell' });
const Cursor = Type.Optional(
  Type.String({ maxLength: 16_384, description: "The previous page's nextCursor" }),
);

const GivenRef = Type.String({
  ...Ref,
  description: "HOST:ID, or a session's name or the start of its id, with or without HOST:",
});

export const SessionParams = Type.Object({ ref: GivenRef });
export const TurnParams = Type.Object({ ref: GivenRef, turnId: TurnId });

export const SessionOwner = Type.Object(
  { name: Type.String({ examples: ['ci'] }), tokenId: Type.Optional(Type.String()) },
  { description: 'Who started it. A session that was not started through Drover has none.' },
);
export type SessionOwner = Static<typeof SessionOwner>;

const WaitingFor = Type.Enum(['approval', 'question'], {
  description: 'Present while it waits for a person',
});
export type WaitingFor = Static<typeof WaitingFor>;

const ExitCode = Type.Integer({ description: 'Of the command that it ended with' });
const TURN_OUTCOMES = ['running', 'completed', 'failed', 'interrupted', 'lost'] as const;
const LOST = "`lost`: the session's process ended during it, as when its host went down.";

const LastTurnView = Type.Object({
  id: Type.Optional(TurnId),
  outcome: Type.Enum([...TURN_OUTCOMES, 'unknown'], {
    description: `${LOST} \`unknown\`: it was running when its host was last heard.`,
    examples: ['completed'],
  }),
  exitCode: Type.Optional(ExitCode),
});

export const SessionView = Type.Object({
  ref: Ref,
  host: Type.String({ examples: ['alpha'] }),
  status: Type.String({
    description: "The host's word for it, or `unknown` if that was `active` and the host is away",
    examples: ['idle'],
  }),
  title: Type.String({ description: 'Its name, or else how it began', examples: ['make test'] }),
  cwd: Type.String({ examples: ['/srv/app'] }),
  createdAt: Type.Optional(Timestamp),
  updatedAt: Type.Optional(Timestamp),
  activeTurnId: Type.Optional(TurnId),
  lastTurn: Type.Optional(LastTurnView),
  waitingFor: Type.Optional(WaitingFor),
  owner: Type.Optional(SessionOwner),
  lastSeenAt: Type.Optional(
    Type.String({ description: 'Present while its host is away: when this was last known' }),
  ),
});
export type SessionView = Static<typeof SessionView>;
export type SessionState = Pick<SessionView, 'status' | 'lastTurn' | 'waitingFor'>;

export const TurnView = Type.Object({
  id: TurnId,
  status: Type.Enum(['inProgress', 'completed', 'failed', 'interrupted']),
  outcome: Type.Enum(TURN_OUTCOMES, { description: LOST, examples: ['completed'] }),
  waitingFor: Type.Optional(WaitingFor),
  input: Type.String({ examples: ['make test'] }),
  output: Type.String({ description: 'Of its commands', examples: ['12 passed\n'] }),
  outputOmittedBytes: Type.Optional(
    Type.Integer({ description: 'Left out of `output`, past 8 MiB. The stream has every byte.' }),
  ),
  message: Type.String({ description: "The agent's replies", examples: [''] }),
  exitCode: Type.Optional(ExitCode),
  error: Type.Optional(Type.String()),
  deniedRequests: Type.Optional(
    Type.Integer({ description: 'Requests for approval that were denied as nobody was there' }),
  ),
  warnings: Type.Optional(
    Type.Array(Type.String(), { description: 'From the hub, once the turn has ended. Up to 16.' }),
  ),
});
export type TurnView = Static<typeof TurnView>;

export const SessionListQuery = Type.Object(
  {
    host: Type.Optional(Name),
    status: Type.Optional(Type.String({ maxLength: 256, description: 'Separated by commas' })),
    search: Type.Optional(Type.String({ maxLength: 1024 })),
    limit: pageFields.limit,
    cursor: Cursor,
  },
  CLOSED,
);
export type SessionListQuery = Static<typeof SessionListQuery>;

export const SessionList = Type.Object({
  sessions: Type.Array(SessionView),
  nextCursor: NextCursor,
});
export type SessionList = Static<typeof SessionList>;

export const StartSessionBody = Type.Object(
  {
    host: Type.Optional(Type.String({ ...Name, description: 'Default: the default host' })),
    selector: Type.Optional(
      Type.String({
        ...Selector,
        description: 'In place of host: the least busy open host with these labels that takes it',
      }),
    ),
    cwd: Type.Optional(
      Type.String({
        minLength: 1,
        maxLength: 4096,
        description:
          "Absolute, from `~`, or from the default: the host's first root, or else its user's home",
      }),
    ),
    harness: Type.Optional(Name),
    model: Type.Optional(Name),
    nonInteractive: Type.Optional(
      Type.Boolean({ description: "Denies an agent's requests for approval, rather than wait" }),
    ),
    name: Type.Optional(Type.String({ ...Name, pattern: '\\S' })),
    text: Type.Optional(Text),
  },
  { ...CLOSED, examples: [{ host: 'alpha', cwd: '/srv/app', text: 'make test' }] },
);
export type StartSessionBody = Static<typeof StartSessionBody>;

export const StartedSession = Type.Object({
  ...SessionView.properties,
  turnId: Type.Optional(TurnId),
  warning: Type.Optional(
    Type.String({ description: "Why it did not get its name, or a mistake in its hub's settings" }),
  ),
});
export type StartedSession = Static<typeof StartedSession>;

export const HistoryQuery = Type.Object({ cursor: Cursor }, CLOSED);

export const SessionHistory = Type.Object({
  ...SessionView.properties,
  turns: Type.Array(TurnView, { description: 'Oldest first. A long turn spans pages.' }),
  nextCursor: NextCursor,
});
export type SessionHistory = Static<typeof SessionHistory>;

export const SendBody = Type.Object(
  { text: Text, mutationId: Type.Optional(ClientId) },
  { ...CLOSED, examples: [{ text: 'make test' }] },
);

export const InterruptBody = Type.Object(
  {
    turnId: Type.Optional(
      Type.String({ ...TurnId, description: 'The turn to end. Default: the one that runs now' }),
    ),
    mutationId: Type.Optional(ClientId),
  },
  { ...CLOSED, examples: [{}] },
);

export const TurnReceipt = Type.Object({ ref: Ref, turnId: Type.Optional(TurnId) });
export type TurnReceipt = Static<typeof TurnReceipt>;

export const TurnQuery = Type.Object(
  {
    waitSec: Type.Optional(
      Type.Integer({
        minimum: 0,
        maximum: MAX_WAIT_SEC,
        description: 'How long to wait for it to end. Default: 0',
      }),
    ),
  },
  CLOSED,
);

export const ResolvedSession = Type.Object({ ref: Ref });

export const SessionWait = Type.Object({
  ref: Ref,
  isIdle: Type.Boolean({ description: 'False if the time ran out first' }),
  turn: Type.Optional(
    Type.Object(TurnView.properties, {
      description: 'The newest, with only the end of long output',
    }),
  ),
});
export type SessionWait = Static<typeof SessionWait>;

export const DeleteSessionQuery = Type.Object(
  {
    force: Type.Optional(Type.Boolean({ description: 'Ends a running turn, rather than refuse' })),
  },
  CLOSED,
);

export const DeletedSession = Type.Object({ ref: Ref, deleted: Type.Literal(true) });
