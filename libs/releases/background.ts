import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import { pruneFiles } from './release-files.ts';
import { pruneReleases } from './releases.ts';

export function releaseWork(db: Db, releaseDays: number): FeatureWork {
  return { pruning: [() => pruneReleases(db, releaseDays), () => pruneFiles(db)] };
}
