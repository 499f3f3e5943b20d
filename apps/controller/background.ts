import { accessWork } from '#access/background';
import { SYSTEM } from '#api/actor';
import type { DroverError } from '#api/error';
import { coalesce } from '#async/repeat';
import { connectionWork } from '#connections/background';
import type { WatchListener } from '#connections/watcher';
import { Watchers } from '#connections/watchers';
import { credentialWork } from '#credentials/background';
import { deployWork } from '#deploys/background';
import { REVIVE } from '#deploys/start-hub';
import { directoryWork } from '#directory/background';
import { pruneEvents } from '#events/log';
import { hostWork } from '#hosts/background';
import { Topic } from '#hosts/context';
import { navigationWork } from '#navigation/background';
import { hubWide } from '#relay/audiences';
import { releaseWork } from '#releases/background';
import { removalWork } from '#removal/background';
import { rolloutWork } from '#rollouts/background';
import { scheduleWork } from '#schedules/background';
import { pruneShares } from '#sessions/shares';
import { sshKeyWork } from '#ssh-keys/background';
import { usageWork } from '#usage/background';
import { webhookWork } from '#webhooks/background';
import { startFeatures } from '#work/feature';
import { type Timer, Worker } from '#work/worker';
import { followInstallation } from './fitness.ts';
import { watchAndHarvest } from './harvest.ts';
import { startNavigationUpdates } from './navigation-updates.ts';
import { type Broadcast, BROADCAST_TOPIC, type Services } from './services.ts';

const RENEW_VIEWS_MS = 30_000;

export type Stop = () => Promise<unknown>;

/** What every replica does: keep its lease, and follow changes to the hosts. */
export async function startPresence(
  services: Services,
  onUnfit: (reason: DroverError) => void,
): Promise<Stop> {
  const { masker, wakeups, lease, hostCache, links, tokenRechecker } = services;
  const { announcer } = services.navigation;
  await lease.renew();
  await hostCache.refresh();
  await masker.refresh();
  const checkTokens = coalesce(() => tokenRechecker.check());
  const navigationUpdates = startNavigationUpdates(services);
  const listeners = [
    () => navigationUpdates.stopListening(),
    wakeups.on(Topic.hosts, () => hostCache.invalidate()),
    wakeups.on(Topic.vault, () => void masker.refresh().catch(() => {})),
    wakeups.on(Topic.tokens, () => void checkTokens().catch(() => {})),
  ];
  const timers: Timer[] = [
    { name: 'lease', run: () => lease.renew() },
    { name: 'tokens', run: checkTokens },
    { name: 'masked keys', run: () => masker.refresh() },
    { name: 'client settings', run: services.clientSettings.refresh },
    { name: 'installation', run: () => followInstallation(services, onUnfit) },
    { name: 'hosts', run: () => hostCache.refresh().then(links.confirmClosed) },
    { name: 'navigation', run: () => navigationUpdates.tick() },
    { name: 'announcements', run: announcer.poll },
    { name: 'views', everyMs: RENEW_VIEWS_MS, run: () => announcer.renew() },
  ];
  const worker = new Worker(services, { timers });
  return async () => {
    for (const stopListening of listeners) stopListening();
    links.closeAll('this replica is stopping');
    await worker.stop();
    await lease.resign().catch(() => {});
  };
}

function watchListener(services: Services): WatchListener {
  const { log, wakeups, jobs, hostCache } = services;
  return {
    connected(host, { client }) {
      watchAndHarvest(services, host, client);
      client.onNotification((method, params, text) => {
        const isDefault = hostCache.defaultName === host.name;
        const warn = (): void =>
          log.warn(
            { host: host.name, method: method.slice(0, 200), bytes: text?.length },
            "a hub's notification is too large to pass on",
          );
        for (const notification of hubWide(host.name, isDefault, { method, params, text }, warn)) {
          const broadcast: Broadcast = { host: host.name, ...notification };
          wakeups.publish(BROADCAST_TOPIC, broadcast);
        }
      });
    },
    hubStopped: (host) => jobs.run(REVIVE, SYSTEM, host.name, null),
  };
}

/** What workers do. A feature is listed before any whose pruning depends on its rows being gone. */
export function startWork(services: Services): Stop {
  const { db, hostCache, links, queues, settings, dispatch, webhooks } = services;
  const { retention } = settings;
  const watchers = new Watchers(services, hostCache, links, watchListener(services));
  const worker = startFeatures(services, queues, [
    connectionWork(db, watchers),
    hostWork(db, retention),
    removalWork(services),
    sshKeyWork(services),
    credentialWork(services),
    scheduleWork(services),
    rolloutWork(services, settings.driftIntervalSec, retention.rolloutDays),
    deployWork(services, dispatch, retention),
    releaseWork(db, retention.releaseDays),
    directoryWork(services, settings.indexesMessages, retention),
    navigationWork(db, retention.markDays),
    usageWork(services, retention.usageDays),
    webhookWork(webhooks),
    { pruning: [() => pruneEvents(db, retention.eventDays)] },
    { pruning: [() => pruneShares(db, retention.tokenDays)] },
    accessWork(db, services.idempotency, retention.tokenDays),
  ]);
  return async () => {
    await worker.stop();
    watchers.stop();
  };
}
