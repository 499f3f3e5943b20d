import { type Static, Type } from 'typebox';
import { CLOSED, patterned, Timestamp } from './common.ts';
import { ROLLOUT_DEFAULTS, ROLLOUT_STATES } from './constants.ts';
import { Selector } from './label-schemas.ts';
import { NextCursor } from './pages.ts';
import { Version } from './releases.ts';

export const MAX_ROLLOUT_HOSTS = 2000;
export const MAX_WAIT_SEC = 7 * 24 * 60 * 60;

function whole(minimum: number, maximum: number, meaning: string, fallback: number) {
  const description = `${meaning}. Default: ${fallback}`;
  return Type.Optional(Type.Integer({ minimum, maximum, description }));
}

/** How a rollout or a rolling restart proceeds. */
export const paceFields = {
  canary: whole(0, MAX_ROLLOUT_HOSTS, 'How many hosts go first', ROLLOUT_DEFAULTS.canary),
  batch: Type.Optional(
    patterned('^([1-9]\\d{0,3}|([1-9]\\d?|100)%)$', 'takes 1 to 9999 hosts, or 1% to 100%', {
      description: 'How many hosts change at once, as "5" or "10%". Default: 25%',
    }),
  ),
  maxFailures: whole(
    0,
    MAX_ROLLOUT_HOSTS,
    'How many hosts may fail, canaries excepted',
    ROLLOUT_DEFAULTS.maxFailures,
  ),
  soakSec: whole(
    0,
    MAX_WAIT_SEC,
    'How long a canary must stay healthy without restarting',
    ROLLOUT_DEFAULTS.soakSec,
  ),
  check: Type.Optional(
    Type.String({
      minLength: 1,
      maxLength: 16_384,
      description: 'A turn that must succeed on each canary. Needs the sessions:write scope.',
    }),
  ),
  checkHarness: Type.Optional(
    Type.String({ minLength: 1, maxLength: 256, description: "Default: the hub's own" }),
  ),
  checkTimeoutSec: whole(1, MAX_WAIT_SEC, "The check's time", ROLLOUT_DEFAULTS.checkTimeoutSec),
  drain: Type.Optional(
    Type.Boolean({ description: 'Cordon each host and wait for its running turns first' }),
  ),
  drainTimeoutSec: whole(
    1,
    MAX_WAIT_SEC,
    'A host that still has running turns after this long fails, untouched',
    ROLLOUT_DEFAULTS.drainTimeoutSec,
  ),
  replace: Type.Optional(
    Type.Boolean({ description: 'Allow another family, or a protocol Drover cannot relay' }),
  ),
};

export const RolloutSpec = Type.Object(
  {
    release: Type.Optional(Version),
    restart: Type.Optional(Type.Boolean({ description: 'Restart the hubs, and install nothing' })),
    selector: Type.Optional(Selector),
    ...paceFields,
  },
  { ...CLOSED, description: 'Takes either release or restart.' },
);
export type RolloutSpec = Static<typeof RolloutSpec>;

export const RolloutPace = Type.Object({
  canary: Type.Integer(),
  batchSize: Type.Integer(),
  maxFailures: Type.Integer(),
  soakSec: Type.Integer(),
  check: Type.Optional(Type.String()),
  checkHarness: Type.Optional(Type.String()),
  checkTimeoutSec: Type.Integer(),
  drain: Type.Boolean(),
  drainTimeoutSec: Type.Integer(),
  replace: Type.Boolean(),
});
export type RolloutPace = Static<typeof RolloutPace>;

const Kind = Type.Enum(['deploy', 'restart', 'rollback']);
export type RolloutKind = Static<typeof Kind>;

const Batch = Type.Optional(
  Type.Integer({ description: '0 for a canary. Absent for a host that is left alone.' }),
);

export const PlannedHost = Type.Object({
  host: Type.String(),
  action: Type.Enum(['change', 'current', 'blocked']),
  batch: Batch,
  platform: Type.Optional(Type.String()),
  from: Type.Optional(Type.String({ description: 'The release or build that it has' })),
  digest: Type.Optional(Type.String({ description: 'Of the file that it is to have' })),
  reason: Type.Optional(Type.String({ description: 'Why it is blocked' })),
  warnings: Type.Array(Type.String()),
});
export type PlannedHost = Static<typeof PlannedHost>;

export const RolloutPlan = Type.Object({
  planId: Type.String({ description: 'Starts one rollout, for this token, within 15 minutes' }),
  kind: Kind,
  release: Type.Optional(Type.String()),
  selector: Type.String(),
  pace: RolloutPace,
  hosts: Type.Array(PlannedHost, { description: 'In the order of their batches' }),
  warnings: Type.Array(Type.String()),
});
export type RolloutPlan = Static<typeof RolloutPlan>;

export const StartRolloutBody = Type.Object(
  { planId: Type.String({ minLength: 1, maxLength: 64 }) },
  CLOSED,
);

export type RolloutState = (typeof ROLLOUT_STATES)[number];

/** A host in one of these is being worked on. */
export const ACTIVE_HOST_STATES = [
  'draining',
  'waiting',
  'updating',
  'checking',
  'soaking',
  'reverting',
] as const;
export type ActiveHostState = (typeof ACTIVE_HOST_STATES)[number];

const ROLLOUT_HOST_STATES = [
  'pending',
  ...ACTIVE_HOST_STATES,
  'done',
  'current',
  'blocked',
  'skipped',
  'failed',
  'reverted',
  'cancelled',
] as const;
export type RolloutHostState = (typeof ROLLOUT_HOST_STATES)[number];

export const RolloutHostView = Type.Object({
  host: Type.String(),
  batch: Batch,
  state: Type.Enum(ROLLOUT_HOST_STATES),
  message: Type.Optional(Type.String()),
  from: Type.Optional(Type.String({ description: 'The release or build that it had' })),
  to: Type.Optional(Type.String()),
  digest: Type.Optional(Type.String()),
  changed: Type.Boolean({ description: 'Whether a rollback has a file to put back here' }),
  operationId: Type.Optional(Type.String({ description: 'The latest' })),
  checkRef: Type.Optional(Type.String({ description: "The check's session" })),
  since: Timestamp,
});
export type RolloutHostView = Static<typeof RolloutHostView>;

export const RolloutSummary = Type.Object({
  id: Type.String(),
  kind: Kind,
  state: Type.Enum(ROLLOUT_STATES, {
    description: 'stopping: it will end failed or cancelled, once its active hosts have finished',
  }),
  ok: Type.Optional(
    Type.Boolean({ description: 'Once it has ended: whether it is complete with no host blocked' }),
  ),
  reason: Type.Optional(Type.String({ description: 'Why it is paused, or did not complete' })),
  release: Type.Optional(Type.String()),
  rollbackOf: Type.Optional(Type.String()),
  rollbackPending: Type.Optional(
    Type.Boolean({
      description: 'A rollback starts once it has ended. If that is refused, `reason` says why.',
    }),
  ),
  selector: Type.String(),
  pace: RolloutPace,
  counts: Type.Record(Type.String(), Type.Integer(), { description: 'Hosts, by state' }),
  actor: Type.String(),
  createdAt: Timestamp,
  finishedAt: Type.Optional(Timestamp),
});
export type RolloutSummary = Static<typeof RolloutSummary>;

export const RolloutView = Type.Object({
  ...RolloutSummary.properties,
  rollbackId: Type.Optional(
    Type.String({ description: 'The latest rollout that undoes this one' }),
  ),
  hosts: Type.Array(RolloutHostView, { description: 'In the order of the plan' }),
});
export type RolloutView = Static<typeof RolloutView>;

export const RollbackBody = Type.Object(
  {
    cancel: Type.Optional(
      Type.Boolean({
        description:
          'If it has not ended, cancel it and roll it back once it has. The reply is then this rollout, with `rollbackPending`.',
      }),
    ),
  },
  CLOSED,
);
export type RollbackBody = Static<typeof RollbackBody>;

export const RolloutParams = Type.Object({
  id: patterned('^\\d{1,15}$', "must be a rollout's number"),
});

export const RolloutQuery = Type.Object(
  {
    state: Type.Optional(Type.Enum(ROLLOUT_STATES)),
    limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 200, description: 'Default: 50' })),
    cursor: Type.Optional(RolloutParams.properties.id),
  },
  CLOSED,
);
export type RolloutQuery = Static<typeof RolloutQuery>;

export const RolloutList = Type.Object({
  rollouts: Type.Array(RolloutSummary, { description: 'Newest first' }),
  nextCursor: NextCursor,
});
export type RolloutList = Static<typeof RolloutList>;

export function isActive(state: RolloutHostState): state is ActiveHostState {
  return (ACTIVE_HOST_STATES as readonly string[]).includes(state);
}
