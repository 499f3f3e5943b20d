import { type Static, Type } from 'typebox';
import { CLOSED, DAY_SEC, patterned, Timestamp } from './common.ts';
import { EXPORT_FORMATS } from './constants.ts';
import { NextCursor, pageFields } from './pages.ts';
import { SessionView } from './sessions.ts';

export const DEFAULT_SHARE_SEC = 7 * DAY_SEC;

/** A browser cannot set a WebSocket's headers, so it offers this protocol, and then the secret. */
export const SHARE_PROTOCOL = 'drover-share';

const Ref = SessionView.properties.ref;

export const CreateShareBody = Type.Object(
  {
    name: Type.Optional(
      patterned('^[^\\p{C}\\s][^\\p{C}]{0,127}$', 'takes one line of 1 to 128 characters', {
        description: 'Whom or what it is for. Its readers do not see this.',
      }),
    ),
    expiresInSec: Type.Optional(
      Type.Integer({
        minimum: 1,
        maximum: 365 * DAY_SEC,
        description: `Default: ${DEFAULT_SHARE_SEC}. Cut to the caller's own expiry.`,
      }),
    ),
  },
  CLOSED,
);
export type CreateShareBody = Static<typeof CreateShareBody>;

const shareFields = {
  id: Type.String(),
  ref: Ref,
  name: Type.Optional(Type.String()),
  state: Type.Enum(['active', 'expired', 'revoked', 'lapsed', 'suspended'], {
    description: '`lapsed`: its creator may no longer read the session. `suspended`: by a restore',
  }),
  ownerId: Type.Optional(Type.String({ description: 'The token that created it' })),
  createdAt: Timestamp,
  expiresAt: Timestamp,
  revokedAt: Type.Optional(Timestamp),
  lastUsedAt: Type.Optional(Timestamp),
};

export const ShareView = Type.Object(shareFields);
export type ShareView = Static<typeof ShareView>;

export const IssuedShare = Type.Object({
  ...shareFields,
  url: Type.Optional(Type.String({ description: 'The link. Shown once: a replay lacks it' })),
  secret: Type.Optional(Type.String({ description: "What follows the link's #" })),
});
export type IssuedShare = Static<typeof IssuedShare>;

export const ShareList = Type.Object({ shares: Type.Array(ShareView), nextCursor: NextCursor });
export type ShareList = Static<typeof ShareList>;

export const ShareQuery = Type.Object(
  {
    ref: Type.Optional(Ref),
    all: Type.Optional(Type.Boolean({ description: 'Include revoked and expired links' })),
    ...pageFields,
  },
  CLOSED,
);
export type ShareQuery = Static<typeof ShareQuery>;

export const ShareParams = Type.Object({
  id: Type.String({ description: 'An id, or "self" for the link whose secret is the bearer' }),
});

export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export const ExportQuery = Type.Object(
  { format: Type.Optional(Type.Enum(EXPORT_FORMATS, { description: 'Default: json' })) },
  CLOSED,
);

export const SessionExport = Type.Object({
  session: SessionView,
  exportedAt: Timestamp,
  turns: Type.Array(Type.Record(Type.String(), Type.Unknown()), {
    description: "AppWire's turns, oldest first, each with all of its items",
  }),
});
