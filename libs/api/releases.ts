import { type Static, Type } from 'typebox';
import { CLOSED, patterned, Timestamp } from './common.ts';

export const MAX_RELEASE_BYTES = 1024 * 1024 * 1024;

export const PLATFORMS = [
  'any',
  'linux/amd64',
  'linux/arm64',
  'darwin/amd64',
  'darwin/arm64',
] as const;
export type Platform = (typeof PLATFORMS)[number];

export const Version = patterned(
  '^[A-Za-z0-9][A-Za-z0-9._+~-]{0,127}$',
  'takes up to 128 letters, digits and ._+~- , starting with a letter or digit',
);

export const ReleaseView = Type.Object({
  version: Type.String(),
  platform: Type.Enum(PLATFORMS),
  family: Type.String(),
  digest: Type.String({ description: 'SHA-256, in hex' }),
  size: Type.Integer(),
  isTarget: Type.Boolean(),
  createdAt: Timestamp,
});
export type ReleaseView = Static<typeof ReleaseView>;

export const ReleaseList = Type.Object({ releases: Type.Array(ReleaseView) });
export type ReleaseList = Static<typeof ReleaseList>;

export const UploadReleaseQuery = Type.Object(
  {
    version: Version,
    platform: Type.Optional(Type.Enum(PLATFORMS, { description: 'Default: linux/amd64' })),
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
