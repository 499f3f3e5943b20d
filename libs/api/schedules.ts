import { type Static, Type } from 'typebox';
import { CLOSED, patterned, Timestamp } from './common.ts';
import { PushBody } from './credentials.ts';
import { Selector } from './label-schemas.ts';
import { NextCursor } from './pages.ts';
import { Version } from './releases.ts';
import { paceFields } from './rollouts.ts';
import { StartSessionBody } from './sessions.ts';

const WEEK_SEC = 7 * 24 * 60 * 60;
export const DEFAULT_GRACE_SEC = 60 * 60;
export const DEFAULT_PROMPT_TIMEOUT_SEC = 24 * 60 * 60;

export const ScheduledPrompt = Type.Object(
  {
    ...StartSessionBody.properties,
    text: Type.String({
      minLength: 1,
      maxLength: 65_536,
      description: 'A prompt, or a command for a shell',
    }),
    keep: Type.Optional(Type.Boolean({ description: "Leaves the session's process running" })),
    timeoutSec: Type.Optional(
      Type.Integer({
        minimum: 1,
        maximum: WEEK_SEC,
        description: `The turn is interrupted after this long. Default: ${DEFAULT_PROMPT_TIMEOUT_SEC}`,
      }),
    ),
  },
  CLOSED,
);
export type ScheduledPrompt = Static<typeof ScheduledPrompt>;

export const ScheduledPush = Type.Object(
  {
    hosts: PushBody.properties.hosts,
    selector: Type.Optional(Selector),
    providers: PushBody.properties.providers,
  },
  CLOSED,
);
export type ScheduledPush = Static<typeof ScheduledPush>;

const ScheduledRollout = Type.Object(
  { release: Version, selector: Type.Optional(Selector), ...paceFields },
  CLOSED,
);

const { replace: _replace, ...restartFields } = paceFields;
const ScheduledRestart = Type.Object(
  { selector: Type.Optional(Selector), ...restartFields },
  CLOSED,
);

export const ScheduleAction = Type.Object(
  {
    prompt: Type.Optional(ScheduledPrompt),
    push: Type.Optional(ScheduledPush),
    rollout: Type.Optional(ScheduledRollout),
    restart: Type.Optional(ScheduledRestart),
  },
  { ...CLOSED, description: 'Takes exactly one of its fields.' },
);
export type ScheduleAction = Static<typeof ScheduleAction>;

export const SCHEDULE_KINDS = ['prompt', 'push', 'rollout', 'restart'] as const;
export type ScheduleKind = (typeof SCHEDULE_KINDS)[number];

export const CreateScheduleBody = Type.Object(
  {
    name: Type.Optional(
      patterned('^[A-Za-z0-9][\\w.-]{0,62}$', 'takes up to 63 letters, digits and ._-', {
        description: 'Stands for its id in paths',
      }),
    ),
    cron: Type.Optional(Type.String({ maxLength: 256, examples: ['30 3 * * mon-fri'] })),
    at: Type.Optional(
      Type.String({
        maxLength: 64,
        description: 'In place of cron: once, in timeZone unless it has an offset',
        examples: ['2027-03-02 09:00'],
      }),
    ),
    inSec: Type.Optional(
      Type.Integer({
        minimum: 1,
        maximum: 520 * WEEK_SEC,
        description: 'In place of cron: once, this long from now',
      }),
    ),
    timeZone: Type.Optional(Type.String({ maxLength: 64, description: 'IANA. Default: UTC' })),
    graceSec: Type.Optional(
      Type.Integer({
        minimum: 10,
        maximum: WEEK_SEC,
        description: `How late a firing may still begin. Default: ${DEFAULT_GRACE_SEC}`,
      }),
    ),
    action: ScheduleAction,
  },
  CLOSED,
);
export type CreateScheduleBody = Static<typeof CreateScheduleBody>;

const FIRING_STATES = ['running', 'succeeded', 'failed', 'unknown', 'missed', 'skipped'] as const;
export type FiringState = (typeof FIRING_STATES)[number];

export const FiringView = Type.Object({
  id: Type.String(),
  scheduleId: Type.String(),
  state: Type.Enum(FIRING_STATES, {
    description: 'missed: it was too late to begin. skipped: the one before was still running.',
  }),
  dueAt: Timestamp,
  manual: Type.Boolean({ description: 'Someone asked for it, outside the schedule' }),
  startedAt: Timestamp,
  finishedAt: Type.Optional(Timestamp),
  message: Type.Optional(Type.String()),
  errorCode: Type.Optional(Type.String()),
  session: Type.Optional(Type.String({ description: "The ref of a prompt's session" })),
  turnId: Type.Optional(Type.String()),
  rolloutId: Type.Optional(Type.String()),
});
export type FiringView = Static<typeof FiringView>;

export const FiringList = Type.Object({
  firings: Type.Array(FiringView, { description: 'Newest first' }),
  nextCursor: NextCursor,
});
export type FiringList = Static<typeof FiringList>;

export const ScheduleView = Type.Object({
  id: Type.String(),
  name: Type.Optional(Type.String()),
  kind: Type.Enum(SCHEDULE_KINDS),
  action: ScheduleAction,
  cron: Type.Optional(Type.String()),
  at: Type.Optional(Timestamp),
  timeZone: Type.String(),
  graceSec: Type.Integer(),
  state: Type.Enum(['active', 'paused', 'done'], { description: 'done: its one time has passed' }),
  pausedBecause: Type.Optional(Type.String()),
  nextAt: Type.Optional(Timestamp),
  ownerId: Type.Optional(Type.String({ description: 'The token whose rights it runs with' })),
  owner: Type.Optional(Type.String({ description: "That token's name" })),
  createdAt: Timestamp,
  lastFiring: Type.Optional(FiringView),
});
export type ScheduleView = Static<typeof ScheduleView>;

export const ScheduleList = Type.Object({
  schedules: Type.Array(ScheduleView, { description: 'Oldest first' }),
  nextCursor: NextCursor,
});
export type ScheduleList = Static<typeof ScheduleList>;

export const ScheduleParams = Type.Object({
  id: Type.String({ maxLength: 64, description: 'Its id or its name' }),
});
