import type { Db } from './database.ts';
import type { Wakeups } from './wakeups.ts';

/** What it takes to commit a change and tell the other replicas of it. */
export interface Store {
  readonly db: Db;
  readonly wakeups: Wakeups;
}
