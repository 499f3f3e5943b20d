import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import { pruneStarts } from './admission.ts';
import { pruneReplicas } from './replica.ts';
import { Watchers } from './watchers.ts';

export function connectionWork(db: Db, watchers: Watchers): FeatureWork {
  return {
    timers: [{ name: 'watchers', run: () => watchers.balance() }],
    pruning: [() => pruneStarts(db), () => pruneReplicas(db)],
  };
}
