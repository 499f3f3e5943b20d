import { type Static, Type } from 'typebox';
import { CLOSED, ClientId, patterned, Timestamp } from './common.ts';
import { Version } from './releases.ts';

export const PlanOptions = Type.Object(
  {
    version: Type.Optional(Version),
    rollback: Type.Optional(
      Type.Boolean({ description: 'Return to the release that the last deploy replaced' }),
    ),
    replace: Type.Optional(
      Type.Boolean({ description: 'Allow another family, or a protocol Drover cannot relay' }),
    ),
  },
  { ...CLOSED, description: 'Without version or rollback, plans the target release.' },
);
export type PlanOptions = Static<typeof PlanOptions>;

export const Plan = Type.Object({
  host: Type.String(),
  generation: Type.Integer(),
  targetPath: Type.String(),
  controllerRevision: Type.String({ description: 'The release that would be deployed' }),
  restartFollows: Type.Boolean(),
  factsRevision: Type.String(),
  hubTomlFingerprint: Type.String(),
  factsCapturedAt: Timestamp,
  factsAgeSec: Type.Integer(),
  runningVersion: Type.String({ description: 'Empty when no hub answers' }),
  runningHealthy: Type.Boolean(),
  runningProcessStartTime: Type.Optional(Type.String()),
});
export type Plan = Static<typeof Plan>;

export const Planned = Type.Object({
  outcome: Type.Literal('planned'),
  plan: Plan,
  token: Type.String({ description: 'Single-use; good for 5 minutes on any replica' }),
  digest: Type.String(),
  warnings: Type.Array(Type.String()),
});
export type Planned = Static<typeof Planned>;

export const NoPlan = Type.Object({
  outcome: Type.Literal('no-token'),
  staleFacts: Type.Object({
    message: Type.String(),
    attached: Type.Boolean(),
    reason: Type.Enum([
      'refresh-failed',
      'probe-failed',
      'remnant-open',
      'controller-dirty',
      'target-unwritable',
      'target-missing-prereq',
      'target-unit-findings',
    ]),
  }),
  terminal: Type.Boolean({ description: 'True when planning again will not help by itself' }),
  remnantId: Type.Optional(Type.String()),
});
export type NoPlan = Static<typeof NoPlan>;

export const PlanResult = Type.Union([Planned, NoPlan]);
export type PlanResult = Static<typeof PlanResult>;

export const DeployBody = Type.Object(
  { token: Type.String({ minLength: 1 }), operationId: Type.Optional(ClientId) },
  CLOSED,
);

export const RestartBody = Type.Object(
  {
    operationId: Type.Optional(ClientId),
    generation: Type.Optional(Type.Integer({ minimum: 1 })),
    incarnationId: Type.Optional(Type.String({ minLength: 1 })),
  },
  CLOSED,
);

export const OPERATION_STATES = [
  'pending',
  'running',
  'complete',
  'failed',
  'interrupted',
] as const;
export type OperationState = (typeof OPERATION_STATES)[number];

export const OperationView = Type.Object({
  id: Type.String(),
  clientOperationId: Type.String(),
  host: Type.String(),
  generation: Type.Integer(),
  incarnationId: Type.String(),
  kind: Type.Enum(['deploy', 'restart']),
  state: Type.Enum(OPERATION_STATES),
  progress: Type.Array(Type.Object({ ts: Timestamp, message: Type.String() }), {
    description: 'The newest 50 lines',
  }),
  result: Type.Optional(Type.Object({ ok: Type.Boolean(), message: Type.String() })),
  createdAt: Timestamp,
  updatedAt: Timestamp,
  hostRemoved: Type.Boolean(),
  compacted: Type.Optional(Type.Boolean()),
  progressTotal: Type.Integer({ description: 'How many lines there have been' }),
  step: Type.Optional(Type.String({ description: 'The last checkpoint' })),
  version: Type.Optional(Type.String({ description: 'The release being deployed' })),
  actor: Type.String(),
  errorCode: Type.Optional(Type.String()),
  rolledBack: Type.Boolean(),
  cancelRequested: Type.Boolean(),
});
export type OperationView = Static<typeof OperationView>;

export const OperationParams = Type.Object({
  id: patterned('^\\d{1,20}$', "must be an operation's number"),
});

export const OperationWait = Type.Object(
  {
    waitSec: Type.Optional(
      Type.Integer({
        minimum: 0,
        maximum: 300,
        description: 'How long to wait for it to end. Default: 0',
      }),
    ),
  },
  CLOSED,
);

export const OperationQuery = Type.Object(
  {
    host: Type.Optional(Type.String()),
    state: Type.Optional(Type.Enum(OPERATION_STATES)),
    limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 200, description: 'Default: 50' })),
    cursor: Type.Optional(OperationParams.properties.id),
  },
  CLOSED,
);
export type OperationQuery = Static<typeof OperationQuery>;

export const OperationList = Type.Object({
  operations: Type.Array(OperationView, { description: 'Newest first' }),
  nextCursor: Type.Optional(Type.String()),
});
export type OperationList = Static<typeof OperationList>;

/** AppWire's form of an operation's id. */
export function formatOperationId(id: number): string {
  return String(id).padStart(20, '0');
}
