import { type Static, Type } from 'typebox';
import { CLOSED, patterned, Timestamp } from './common.ts';
import { NextCursor } from './pages.ts';

export const MAX_RELEASE_BYTES = 1024 * 1024 * 1024;

const Platform = patterned(
  '^(any|(linux|darwin)/[a-z0-9_]{1,32})$',
  'must be "any", or linux or darwin with an architecture, as in linux/arm64',
  { description: 'Default: linux/amd64' },
);

export const Version = patterned(
  '^[A-Za-z0-9][A-Za-z0-9._+~-]{0,127}$',
  'takes up to 128 letters, digits and ._+~- , starting with a letter or digit',
);

export const ReleaseView = Type.Object({
  version: Type.String(),
  platform: Type.String(),
  family: Type.String(),
  digest: Type.String({ description: 'SHA-256, in hex' }),
  size: Type.Integer(),
  isTarget: Type.Boolean(),
  createdAt: Timestamp,
});
export type ReleaseView = Static<typeof ReleaseView>;

export const ReleaseList = Type.Object({
  releases: Type.Array(ReleaseView),
  nextCursor: NextCursor,
});
export type ReleaseList = Static<typeof ReleaseList>;

export const UploadReleaseQuery = Type.Object(
  {
    version: Version,
    platform: Type.Optional(Platform),
    family: Type.Optional(
      patterned('^[a-z][a-z0-9-]{0,63}$', 'must be a short lower-case word', {
        description: 'Default: evener',
      }),
    ),
  },
  CLOSED,
);
export type UploadReleaseQuery = Static<typeof UploadReleaseQuery>;

export const BundledReleaseBody = Type.Object({ version: Type.Optional(Version) }, CLOSED);

export const ReleaseVersion = Type.Object({ version: Version }, CLOSED);
