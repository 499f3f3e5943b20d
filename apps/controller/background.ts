// The features that work in the background. Each says in its own `background.ts` what it does.
import { accessPresence, accessWork } from '#access/background';
import { SYSTEM } from '#api/actor';
import type { DroverError } from '#api/error';
import { connectionPresence, connectionWork } from '#connections/background';
import { credentialWork } from '#credentials/background';
import { deployWork } from '#deploys/background';
import { REVIVE } from '#deploys/start-hub';
import { directoryPresence, directoryWork, followSessions } from '#directory/background';
import { ListingChecker } from '#directory/listing-checker';
import { eventWork } from '#events/background';
import { hostWork } from '#hosts/background';
import { navigationPresence, navigationWork } from '#navigation/background';
import { broadcastHubNews } from '#relay/broadcast';
import { releaseWork } from '#releases/background';
import { removalWork } from '#removal/background';
import { rolloutWork } from '#rollouts/background';
import { scheduleWork } from '#schedules/background';
import { endClearedShares, sessionWork } from '#sessions/background';
import { sshKeyWork } from '#ssh-keys/background';
import { countUsage, usageWork } from '#usage/background';
import { webhookWork } from '#webhooks/background';
import { startFeatures } from '#work/feature';
import { startPresences, type Stop } from '#work/presence';
import type { Services } from './services.ts';

/** What every replica does. */
export function startPresence(
  all: Services,
  onUnfit: (reason: DroverError) => void,
): Promise<Stop> {
  const services = { ...all, db: all.workDb };
  return startPresences(services, [
    connectionPresence(services),
    accessPresence(services, onUnfit),
    directoryPresence(services.notices),
    navigationPresence(services),
  ]);
}

/** What workers do. A feature is listed before any whose pruning depends on its rows being gone. */
export function startWork(all: Services): Stop {
  const services = { ...all, db: all.workDb };
  const { db, settings, dispatch } = services;
  const { retention, indexesMessages } = settings;
  const directory = { ...services, indexesMessages, listings: new ListingChecker(db) };
  return startFeatures(services, services.queues, [
    connectionWork(services, {
      connected: [
        followSessions(directory, [endClearedShares, countUsage(db, retention.usageDays)]),
        broadcastHubNews(services),
      ],
      hubStopped: (host) => services.jobs.run(REVIVE, SYSTEM, host.name, null),
    }),
    hostWork(db, retention),
    removalWork(services),
    sshKeyWork(services),
    credentialWork(services),
    scheduleWork(services),
    rolloutWork(services, settings.driftIntervalSec, retention.rolloutDays),
    deployWork(services, dispatch, retention),
    releaseWork(db, retention.releaseDays),
    directoryWork(directory, retention),
    navigationWork(db, retention.markDays),
    usageWork(services, retention.usageDays),
    webhookWork({ ...services.webhooks, db }),
    eventWork(db, retention.eventDays),
    sessionWork(db, retention.tokenDays),
    accessWork(db, services.idempotency, retention.tokenDays),
  ]);
}
