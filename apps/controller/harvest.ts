import type { AppWireClient } from '#appwire/client';
import { Harvester } from '#directory/harvester';
import type { SessionHost } from '#directory/session-table';
import { watchSessions } from '#directory/session-watch';
import { countTurns } from '#usage/ledger';
import type { Services } from './services.ts';

/** Follows a host's sessions, and feeds their finished turns to search and usage. */
export function watchAndHarvest(
  { fleet, settings }: Pick<Services, 'fleet' | 'settings'>,
  host: SessionHost,
  client: AppWireClient,
): void {
  const harvester = new Harvester(fleet, host, client, {
    keepsText: settings.indexesMessages,
    onHarvest: (tx, harvest) => countTurns(tx, host, harvest, settings.retention.usageDays),
    resubscribe: (id) => reread(id),
  });
  const reread = watchSessions(fleet, host, client, harvester);
}
