import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import { pruneClientSettings } from './client-settings.ts';
import { pruneMarks, pruneViews } from './prune.ts';

export function navigationWork(db: Db, markDays: number): FeatureWork {
  return {
    pruning: [() => pruneMarks(db, markDays), () => pruneViews(db), () => pruneClientSettings(db)],
  };
}
