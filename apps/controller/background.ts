import { accessWork } from '#access/background';
import { SYSTEM } from '#api/actor';
import type { DroverError } from '#api/error';
import { automationWork } from '#automation/background';
import { directoryWork } from '#directory/background';
import { pruneEvents } from '#events/log';
import { fleetWork } from '#fleet/background';
import { Topic } from '#fleet/context';
import type { WatchListener } from '#fleet/watcher';
import { Watchers } from '#fleet/watchers';
import { navigationWork } from '#navigation/background';
import { operationWork } from '#operations/background';
import { REVIVE } from '#operations/start-hub';
import { hubWide } from '#relay/audiences';
import { pruneShares } from '#sessions/shares';
import { usageWork } from '#usage/background';
import { webhookWork } from '#webhooks/background';
import { startFeatures } from '#work/feature';
import { coalesce } from '#work/repeat';
import { type Timer, Worker } from '#work/worker';
import { followInstallation } from './fitness.ts';
import { keepNavigating } from './navigating.ts';
import { watchAndHarvest } from './harvest.ts';
import { type Broadcast, BROADCAST_TOPIC, type Services } from './services.ts';

const RENEW_VIEWS_MS = 30_000;

export type Stop = () => Promise<unknown>;

/** What every replica does: keep its lease, and follow changes to the hosts. */
export async function startPresence(
  services: Services,
  onUnfit: (reason: DroverError) => void,
): Promise<Stop> {
  const { fleet, lease, roster, links, standing } = services;
  const { announcer } = services.navigation;
  await lease.renew();
  await roster.refresh();
  await fleet.masker.refresh();
  const checkTokens = coalesce(() => standing.check());
  const navigating = keepNavigating(services);
  const listeners = [
    () => navigating.stopListening(),
    fleet.wakeups.on(Topic.hosts, () => roster.invalidate()),
    fleet.wakeups.on(Topic.vault, () => void fleet.masker.refresh().catch(() => {})),
    fleet.wakeups.on(Topic.tokens, () => void checkTokens().catch(() => {})),
  ];
  const timers: Timer[] = [
    { name: 'lease', run: () => lease.renew() },
    { name: 'tokens', run: checkTokens },
    { name: 'masked keys', run: () => fleet.masker.refresh() },
    { name: 'client settings', run: services.clientSettings.refresh },
    { name: 'installation', run: () => followInstallation(fleet, onUnfit) },
    { name: 'roster', run: () => roster.refresh().then(links.confirmClosed) },
    { name: 'navigation', run: () => navigating.tick() },
    { name: 'announcements', run: announcer.poll },
    { name: 'views', everyMs: RENEW_VIEWS_MS, run: () => announcer.renew() },
  ];
  const worker = new Worker(fleet, { timers });
  return async () => {
    for (const stopListening of listeners) stopListening();
    links.closeAll('this replica is stopping');
    await worker.stop();
    await lease.resign().catch(() => {});
  };
}

function watchListener({ fleet, roster, settings }: Services): WatchListener {
  return {
    connected(host, { client }) {
      watchAndHarvest({ fleet, settings }, host, client);
      client.onNotification((method, params, text) => {
        const isDefault = roster.defaultName === host.name;
        for (const notification of hubWide(host.name, isDefault, { method, params, text })) {
          const broadcast: Broadcast = { host: host.name, ...notification };
          fleet.wakeups.publish(BROADCAST_TOPIC, broadcast);
        }
      });
    },
    hubStopped: (host) => fleet.jobs.run(REVIVE, SYSTEM, host.name, null),
  };
}

/** What workers do. A feature comes before those whose rows it keeps from being pruned. */
export function startWork(services: Services): Stop {
  const { fleet, roster, links, queues, settings, dispatch, webhooks } = services;
  const { db } = fleet;
  const { retention } = settings;
  const watchers = new Watchers(fleet, roster, links, watchListener(services));
  const worker = startFeatures(fleet, queues, [
    { timers: [{ name: 'watchers', run: () => watchers.balance() }] },
    fleetWork(services, retention),
    automationWork(services, settings.driftIntervalSec, retention.rolloutDays),
    operationWork(fleet, dispatch, retention),
    directoryWork(fleet, settings.indexesMessages, retention),
    navigationWork(db, retention.markDays),
    usageWork(fleet, retention.usageDays),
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
