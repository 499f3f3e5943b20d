import { sql } from 'kysely';
import type { FeatureWork } from '#work/feature';
import type { DirectoryContext } from './context.ts';
import { scrubCopiedText } from './scrub.ts';
import { purgeMessages } from './search-index.ts';
import { pruneOwners } from './session-owners.ts';
import { pruneSessions } from './session-table.ts';

export function directoryWork(
  context: DirectoryContext,
  indexesMessages: boolean,
  retention: Record<'sessionsPerHost' | 'eventDays', number>,
): FeatureWork {
  const { db } = context;
  const when = sql<boolean>`exists (select from search_messages)`;
  return {
    timers: [
      { name: 'copied keys', run: (draining) => scrubCopiedText(context, draining) },
      ...(indexesMessages ? [] : [{ name: 'copied messages', when, run: () => purgeMessages(db) }]),
    ],
    pruning: [
      () => pruneSessions(db, retention.sessionsPerHost),
      () => pruneOwners(db, retention.eventDays),
    ],
  };
}
