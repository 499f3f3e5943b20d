import type { ReleaseView } from '#api/releases';
import { type Read, useApiList } from '#console/api/index.ts';

export interface Version extends Pick<
  ReleaseView,
  'version' | 'family' | 'isTarget' | 'createdAt'
> {
  files: ReleaseView[];
}

function byVersion(files: readonly ReleaseView[]): Version[] {
  const versions = new Map<string, Version>();
  for (const file of files) {
    const known = versions.get(file.version) ?? { ...file, files: [] };
    known.files.push(file);
    versions.set(file.version, known);
  }
  return [...versions.values()].reverse();
}

/** Each release with its files, newest first. */
export function useVersions(): Read<Version[]> {
  const { data, error, refetch } = useApiList(
    'GET /v1/releases',
    'releases',
    {},
    { on: ['release'] },
  );
  return { data: data && byVersion(data), error, refetch };
}
