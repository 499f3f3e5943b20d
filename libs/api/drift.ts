import { type Static, Type } from 'typebox';
import { CLOSED, Timestamp } from './common.ts';
import { SelectorFilter } from './label-schemas.ts';

export const DriftQuery = Type.Object(
  {
    selector: Type.Optional(SelectorFilter),
    refresh: Type.Optional(
      Type.Boolean({ description: 'Look at each host now. Default: use the last look.' }),
    ),
  },
  CLOSED,
);
export type DriftQuery = Static<typeof DriftQuery>;

export const Difference = Type.Object({
  kind: Type.Enum(['binary', 'running', 'credential']),
  provider: Type.Optional(Type.String({ description: 'Of a credential' })),
  expected: Type.String(),
  actual: Type.String(),
});
export type Difference = Static<typeof Difference>;

export const HostDrift = Type.Object({
  host: Type.String(),
  target: Type.Optional(Type.String({ description: 'The release that it should run' })),
  differences: Type.Array(Difference, { description: 'Empty if none is known' }),
  checkedAt: Type.Optional(Timestamp),
  problem: Type.Optional(
    Type.String({ description: 'Why the last look failed. The differences are then older.' }),
  ),
});
export type HostDrift = Static<typeof HostDrift>;

export const DriftReport = Type.Object({
  hosts: Type.Array(HostDrift, { description: 'Those that differ, or could not be looked at' }),
  compared: Type.Integer({ description: 'How many hosts were held against their target' }),
  changing: Type.Array(Type.String(), {
    description: 'Hosts that are left out, because a rollout or an operation has them',
  }),
});
export type DriftReport = Static<typeof DriftReport>;
