import { revokeClearedShares } from '#access/cleared-shares';
import { SYSTEM } from '#api/actor';
import type { AppWireClient } from '#appwire/client';
import { Harvester } from '#directory/harvester';
import type { SessionHost } from '#directory/session-table';
import { watchSessions } from '#directory/session-watch';
import { countTurns } from '#usage/counting';
import { SpendMeter } from '#usage/meter';
import { countOpenTurn } from '#usage/open-turns';
import type { Services } from './services.ts';

/** Follows a host's sessions, and feeds their turns to search and usage. */
export function watchAndHarvest(
  services: Services,
  host: SessionHost,
  client: AppWireClient,
): void {
  const { db, settings } = services;
  const meter = new SpendMeter(db, host, client);
  const harvester = new Harvester(services, host, client, {
    keepsText: settings.indexesMessages,
    async onHarvest(tx, id, harvest) {
      await countTurns(tx, host, harvest, settings.retention.usageDays);
      const { instanceId: threadId, askedAt, continues } = harvest;
      const seen = { host: host.name, sessionId: id, threadId, askedAt };
      if (!continues) await revokeClearedShares(tx, SYSTEM, seen);
      meter.follow(id, await countOpenTurn(tx, host, id, harvest));
    },
    resubscribe: (id) => reread(id),
  });
  const reread = watchSessions(services, host, client, harvester);
}
