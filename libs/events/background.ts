import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import { pruneEvents } from './log.ts';

export function eventWork(db: Db, eventDays: number): FeatureWork {
  return { pruning: [() => pruneEvents(db, eventDays)] };
}
