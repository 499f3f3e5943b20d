import { sql } from 'kysely';
import type { OnConnected } from '#connections/watcher';
import type { FeatureWork } from '#work/feature';
import type { Presence } from '#work/presence';
import type { DirectoryContext } from './context.ts';
import { Harvester, type HarvestReader } from './harvester.ts';
import type { NoticeBoard } from './notices.ts';
import { scrubTimer } from './scrub.ts';
import { purgeMessages } from './search-index.ts';
import { pruneOwners } from './session-owners.ts';
import { pruneSessions } from './session-table.ts';
import { LIST_INTERVAL_MS, watchSessions } from './session-watch.ts';

export function directoryPresence(notices: NoticeBoard): Presence {
  return { timers: [{ name: 'notices', when: notices.isStale, run: notices.refresh }] };
}

/** Keeps a watched host's sessions in the table, and gives their turns to search and to `readers`. */
export function followSessions(context: DirectoryContext, readers: HarvestReader[]): OnConnected {
  return (host, client) => {
    const reads = readers.map((reader) => reader(host, client));
    const harvester = new Harvester(context, host, client, {
      keepsText: context.indexesMessages,
      async onHarvest(tx, id, harvest) {
        for (const read of reads) await read(tx, id, harvest);
      },
      resubscribe: (id) => reread(id),
    });
    const reread = watchSessions(context, host, client, harvester);
  };
}

export function directoryWork(
  context: DirectoryContext,
  retention: Record<'sessionsPerHost' | 'eventDays', number>,
): FeatureWork {
  const { db, listings, indexesMessages } = context;
  const when = sql<boolean>`exists (select from search_messages)`;
  return {
    timers: [
      { name: 'listings', everyMs: LIST_INTERVAL_MS, run: () => listings.check() },
      scrubTimer(context),
      ...(indexesMessages ? [] : [{ name: 'copied messages', when, run: () => purgeMessages(db) }]),
    ],
    pruning: [
      () => pruneSessions(db, retention.sessionsPerHost),
      () => pruneOwners(db, retention.eventDays),
    ],
  };
}
