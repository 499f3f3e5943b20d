import type { ReactNode } from 'react';
import type { Version } from './versions.ts';

export function VersionOptions({ versions }: { versions: readonly Version[] }): ReactNode {
  return versions.map(({ version, isTarget }) => (
    <option key={version} value={version}>
      {isTarget ? `${version} (target)` : version}
    </option>
  ));
}
