import { type Static, Type } from 'typebox';
import { CLOSED, Timestamp } from './common.ts';
import { Selector } from './label-schemas.ts';
import { NextCursor } from './pages.ts';

export const CredentialParams = Type.Object({ provider: Type.String() });

const flag = (description: string) => Type.Optional(Type.Boolean({ description }));

export const SetCredentialBody = Type.Object(
  { value: Type.String(), force: flag('Take a name that looks like a misspelling') },
  CLOSED,
);

export const ClearCredentialQuery = Type.Object(
  { report: flag('Answer 200 with what each host did, in place of 204') },
  CLOSED,
);

export const CredentialView = Type.Object({
  provider: Type.String(),
  revision: Type.String({ description: 'Changes with the key and says nothing about it' }),
  updatedAt: Timestamp,
  suspended: flag('A restore has suspended it, so it is not pushed'),
  warning: Type.Optional(Type.String({ description: 'On storing a key that hosts may not take' })),
});
export type CredentialView = Static<typeof CredentialView>;

export const CredentialList = Type.Object({
  credentials: Type.Array(CredentialView),
  nextCursor: NextCursor,
});
export type CredentialList = Static<typeof CredentialList>;

const hostNames = (description: string) =>
  Type.Optional(Type.Array(Type.String(), { minItems: 1, maxItems: 10_000, description }));

export const PushBody = Type.Object(
  {
    hosts: hostNames('Default: every host that has been attached and not detached'),
    selector: Type.Optional(Selector),
    providers: Type.Optional(
      Type.Array(Type.String(), { minItems: 1, maxItems: 256, description: 'Default: every key' }),
    ),
    force: flag('Also send keys that were revoked on these hosts. Needs `hosts`.'),
  },
  CLOSED,
);
export type PushBody = Static<typeof PushBody>;

export const RevokeBody = Type.Object(
  { hosts: hostNames('Default: every host that Drover may have given this key') },
  CLOSED,
);
export type RevokeBody = Static<typeof RevokeBody>;

export const HostKeyReport = Type.Object({
  host: Type.String(),
  results: Type.Array(
    Type.Object({
      instance: Type.String(),
      action: Type.Enum(['added', 'updated', 'skipped', 'failed', 'cleared', 'pending']),
      reason: Type.Optional(Type.String()),
    }),
  ),
  liveSessions: Type.Array(Type.String(), {
    description: 'Refs of sessions that may still hold the old key',
  }),
});
export type HostKeyReport = Static<typeof HostKeyReport>;

export const KeyReport = Type.Object({
  hosts: Type.Array(HostKeyReport),
  problem: Type.Optional(
    Type.String({ description: 'Says so if skips kept a push from doing what was asked' }),
  ),
});
export type KeyReport = Static<typeof KeyReport>;

export const CredentialStatus = Type.Object({
  statuses: Type.Array(
    Type.Object({
      provider: Type.String(),
      host: Type.String(),
      state: Type.Enum([
        'current',
        'outdated',
        'missing',
        'skipped',
        'failed',
        'revoking',
        'revoked',
      ]),
      drift: Type.Boolean({ description: 'True when a push or a revoke is still needed' }),
      reason: Type.Optional(Type.String()),
      at: Type.Optional(Timestamp),
    }),
  ),
  nextCursor: NextCursor,
});
export type CredentialStatus = Static<typeof CredentialStatus>;
