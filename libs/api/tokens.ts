import { type Static, Type } from 'typebox';
import { SCOPES } from './actor.ts';
import { CLOSED, DAY_SEC, patterned, Timestamp } from './common.ts';
import { LabelSet, Selector, SelectorFilter } from './label-schemas.ts';
import { NextCursor, pageFields } from './pages.ts';
import { SessionOwner } from './sessions.ts';

export const DEFAULT_OVERLAP_SEC = 60 * 60;

const Scopes = Type.Array(Type.Enum(SCOPES), {
  minItems: 1,
  maxItems: 64,
  examples: [['read', 'hosts:operate']],
});
const TokenId = Type.String({ examples: ['6f1c2a7e-3b9d-4c55-8e0a-d41b7c9f2e63'] });

export const CreateTokenBody = Type.Object(
  {
    name: patterned('^[^\\p{C}\\s][^\\p{C}]{0,127}$', 'takes one line of 1 to 128 characters'),
    scopes: Scopes,
    selector: Type.Optional(
      Type.Union([Selector, LabelSet], { description: "Added to the caller's own selector" }),
    ),
    expiresAt: Type.Optional(
      Type.String({ format: 'date-time', description: "Default: the caller's own expiry" }),
    ),
    expiresInSec: Type.Optional(Type.Integer({ minimum: 1, maximum: 36_500 * DAY_SEC })),
  },
  { ...CLOSED, examples: [{ name: 'ci', scopes: ['read', 'hosts:operate'], selector: 'env=dev' }] },
);
export type CreateTokenBody = Static<typeof CreateTokenBody>;

const tokenFields = {
  id: TokenId,
  name: Type.String({ examples: ['ci'] }),
  scopes: Scopes,
  selector: SelectorFilter,
  state: Type.Enum(['active', 'expired', 'revoked', 'suspended'], {
    description: '`suspended`: by a restore, until an admin reinstates it',
  }),
  ownerId: Type.Optional(Type.String({ description: 'The token with which this one ends' })),
  createdAt: Timestamp,
  expiresAt: Type.Optional(Timestamp),
  revokedAt: Type.Optional(Timestamp),
  lastUsedAt: Type.Optional(Timestamp),
  overlapEndsAt: Type.Optional(
    Type.String({ description: 'Until when the secret from before a rotation works' }),
  ),
};

export const TokenView = Type.Object(tokenFields);
export type TokenView = Static<typeof TokenView>;

export const IssuedToken = Type.Object({
  ...tokenFields,
  token: Type.Optional(
    Type.String({ description: 'Shown once: a replay lacks it', examples: ['drv_…'] }),
  ),
});
export type IssuedToken = Static<typeof IssuedToken>;

export const RevokeTokenQuery = Type.Object(
  {
    stopSessions: Type.Optional(
      Type.Boolean({ description: 'Also stop the sessions that the answer names' }),
    ),
  },
  CLOSED,
);

const TokenSession = Type.Object({
  ref: Type.String({ examples: ['alpha:01JD8X'] }),
  status: Type.String({ description: 'Before any stop', examples: ['active'] }),
  owner: SessionOwner,
  stopped: Type.Boolean(),
  error: Type.Optional(Type.String({ description: 'Why it is not known to have stopped' })),
});
export type TokenSession = Static<typeof TokenSession>;

export const RevokedToken = Type.Object({
  ...tokenFields,
  sessions: Type.Array(TokenSession, {
    description: 'The sessions with a process that it or its descendants started, up to 1,000',
  }),
  hasMoreSessions: Type.Optional(Type.Boolean()),
});
export type RevokedToken = Static<typeof RevokedToken>;

export const TokenList = Type.Object({ tokens: Type.Array(TokenView), nextCursor: NextCursor });
export type TokenList = Static<typeof TokenList>;

export const TokenQuery = Type.Object(
  {
    all: Type.Optional(Type.Boolean({ description: 'Include revoked and expired tokens' })),
    ...pageFields,
  },
  CLOSED,
);
export type TokenQuery = Static<typeof TokenQuery>;

export const TokenParams = Type.Object({
  id: Type.String({ description: 'An id, or "self" for the caller', examples: ['self'] }),
});

export const RotateTokenBody = Type.Object(
  {
    overlapSec: Type.Optional(
      Type.Integer({
        minimum: 0,
        maximum: 30 * DAY_SEC,
        description: `How long the old secret keeps working. Default: ${DEFAULT_OVERLAP_SEC}`,
        examples: [600],
      }),
    ),
  },
  CLOSED,
);
