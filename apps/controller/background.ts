import { setMaxListeners } from 'node:events';
import { SYSTEM } from '#api/actor';
import { type DroverError, hasCode } from '#api/error';
import { Scheduler } from '#automation/schedules/scheduler';
import { watchDrift } from '#automation/drift';
import { RolloutWorker } from '#automation/rollouts/worker';
import { scrubCopiedText } from '#directory/scrub';
import { purgeMessages } from '#directory/search-index';
import { Topic } from '#fleet/context';
import { advanceRotation, MOVE_KEY } from '#fleet/key-rotation';
import { SYNC_KEYS, syncKeys } from '#fleet/key-worker';
import { coalesce, pause, repeat } from '#fleet/repeat';
import { CLEAN_UP, retryDueRemnants } from '#fleet/teardown';
import type { WatchListener } from '#fleet/watcher';
import { Watchers } from '#fleet/watchers';
import { ATTACH, runAttach } from '#operations/attach';
import { runCleanUp } from '#operations/clean-up';
import { ADOPT, runAdopt } from '#operations/fencing';
import { runKeyMove } from '#operations/key-move';
import { PLAN, runPlan } from '#operations/plan';
import { processOperation, reconcileOperations } from '#operations/runner';
import { INSTALL_SERVICE, runInstallService } from '#operations/service';
import { REVIVE, runRevive } from '#operations/start-hub';
import type { Log } from '#queue/redis';
import { hubWide } from '#relay/audiences';
import { checkBudgets } from '#usage/budgets';
import { MAX_WEBHOOKS } from '#webhooks/context';
import { dispatchWebhooks } from '#webhooks/dispatcher';
import { sendDue } from '#webhooks/sender';
import { followInstallation } from './fitness.ts';
import { keepNavigating } from './navigating.ts';
import { watchAndHarvest } from './harvest.ts';
import { type Broadcast, BROADCAST_TOPIC, type Services } from './services.ts';
import { sweep } from './sweep.ts';

/** Most of a job's time is spent waiting for a host. */
const CONCURRENCY = 64;
const MAX_TICK_MS = 1_000;
const SWEEP_EVERY_LEASES = 6;
const RENEW_VIEWS_MS = 30_000;
const FINISH_GRACE_MS = 5_000;

export type Stop = () => Promise<unknown>;

/** Repeats a task. An outage is logged when it begins and when it ends, not at every tick. */
function every(log: Log, intervalMs: number, task: string, run: () => Promise<unknown>): Stop {
  let failing = false;
  const attempt = async (): Promise<void> => {
    await run();
    if (failing) log.info({ task }, 'a background task works again');
    failing = false;
  };
  return repeat(intervalMs, attempt, (err) => {
    if (!hasCode(err, 'store_unavailable')) log.error({ err, task }, 'a background task failed');
    else if (!failing) log.warn({ task }, err.message);
    failing = true;
  });
}

function tickOf({ fleet }: Services): number {
  return Math.min(MAX_TICK_MS, fleet.timing.leaseMs / 4);
}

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
  const stops = [
    every(fleet.log, tickOf(services), 'lease', () => lease.renew()),
    every(fleet.log, tickOf(services), 'tokens', checkTokens),
    every(fleet.log, tickOf(services), 'masked keys', () => fleet.masker.refresh()),
    every(fleet.log, tickOf(services), 'client settings', services.clientSettings.refresh),
    every(fleet.log, tickOf(services), 'installation', () => followInstallation(fleet, onUnfit)),
    every(fleet.log, tickOf(services), 'roster', () => roster.refresh().then(links.confirmClosed)),
    every(fleet.log, tickOf(services), 'navigation', () => navigating.tick()),
    every(fleet.log, tickOf(services), 'announcements', announcer.poll),
    every(fleet.log, RENEW_VIEWS_MS, 'views', () => announcer.renew()),
  ];
  return async () => {
    for (const stopListening of listeners) stopListening();
    links.closeAll('this replica is stopping');
    await Promise.all(stops.map((stop) => stop()));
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

/** What workers do: run jobs and operations, watch hosts, and pick up whatever was dropped. */
export function startWork(services: Services): Stop {
  const { fleet, roster, links, queues, credentials, dispatch, webhooks } = services;
  const { jobs, log, timing } = fleet;
  jobs.handle(ATTACH, (job) => runAttach(fleet, dispatch, job));
  jobs.handle(PLAN, (job) => runPlan(fleet, job));
  jobs.handle(ADOPT, (job) => runAdopt(fleet, job));
  jobs.handle(INSTALL_SERVICE, (job) => runInstallService(fleet, job));
  jobs.handle(REVIVE, (job) => runRevive(fleet, job));
  jobs.handle(CLEAN_UP, (job) => runCleanUp(fleet, job));
  jobs.handle(MOVE_KEY, (job) => runKeyMove(fleet, job));
  jobs.handle(SYNC_KEYS, (job) => syncKeys(fleet, services, job));

  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  queues.jobs.work(CONCURRENCY, (id) => jobs.process(id, stopping.signal));
  queues.operations.work(CONCURRENCY, (id) => processOperation(fleet, Number(id), stopping.signal));
  const endings = { draining: services.draining.signal, stopping: stopping.signal };
  queues.webhooks.work(MAX_WEBHOOKS, (id) => sendDue(webhooks, id, endings));
  const watchers = new Watchers(fleet, roster, links, watchListener(services));
  const scheduler = new Scheduler(services);
  const rollouts = new RolloutWorker(services);

  const tickMs = tickOf(services);
  const stops = [
    every(log, tickMs, 'watchers', () => watchers.balance()),
    every(log, tickMs, 'jobs', () => jobs.reconcile()),
    every(log, tickMs, 'operations', () => reconcileOperations(fleet, queues.operations)),
    every(log, tickMs, 'rollouts', rollouts.takeDue),
    () => rollouts.stop(),
    every(log, timing.leaseMs, 'drift', () =>
      watchDrift(services, services.settings.driftIntervalSec, endings.draining),
    ),
    every(log, tickMs, 'webhooks', () => dispatchWebhooks(webhooks)),
    every(log, tickMs, 'schedules', () => scheduler.tick()),
    () => scheduler.stop(),
    every(log, tickMs, 'budgets', () => checkBudgets(fleet.db, timing.leaseMs / 2)),
    every(log, tickMs, 'copied keys', () => scrubCopiedText(fleet, endings.draining)),
    every(log, tickMs, 'remnants', () => retryDueRemnants(fleet)),
    every(log, tickMs, 'key rotation', () => advanceRotation(fleet)),
    every(log, tickMs, 'revokes', () => credentials.resumeRevokes()),
    every(log, timing.leaseMs * SWEEP_EVERY_LEASES, 'sweep', () => sweep(services)),
  ];
  if (!services.settings.indexesMessages)
    stops.push(every(log, tickMs, 'copied messages', () => purgeMessages(fleet.db)));
  return async () => {
    const all = Object.values(queues);
    const drained = (): Promise<unknown> => Promise.all(all.map((queue) => queue.drained()));
    await Promise.all([...stops.map((stop) => stop()), ...all.map((queue) => queue.stopWorking())]);
    // What does not finish in time is handed to another replica, or to this one's next start.
    await Promise.race([drained(), pause(FINISH_GRACE_MS, stopping.signal)]);
    stopping.abort();
    await drained();
    watchers.stop();
  };
}
