// Every label's values are fixed here or in the routing table. None comes from a user or a host.
import { setTimeout as delay } from 'node:timers/promises';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import { hasCode } from '#api/error';
import { HOST_STATES } from '#api/hosts';
import { coalesce } from '#async/repeat';
import type { Role } from '#controller/role';
import type { Services } from '#controller/services';
import { countHosts } from '#hosts/hosts';
import manifest from '#package' with { type: 'json' };
import { ROUTES } from '#relay/routes';
import type { Db } from '#store/database';
import {
  measureQueues,
  newestPosition,
  operationsFinishedAfter,
  OUTCOMES,
  takeCensus,
} from './census.ts';

/** Well within Prometheus's default of 10 s, so that a silent store shows as that. */
const STORE_WAIT_MS = 4_000;

function gauge(registry: Registry, name: string, help: string, ...labelNames: string[]): Gauge {
  return new Gauge({ name, help, labelNames, registers: [registry] });
}

function counter(registry: Registry, name: string, help: string, label: string): Counter {
  return new Counter({ name, help, labelNames: [label], registers: [registry] });
}

function unlessSilent<Result>(answer: Promise<Result>): Promise<Result | undefined> {
  return Promise.race([answer, delay(STORE_WAIT_MS, undefined, { ref: false })]);
}

async function fleetMetrics(db: Db): Promise<Registry> {
  const [registry, byState] = [new Registry(), await countHosts(db)];
  const hosts = gauge(registry, 'drover_hosts', 'Hosts by state', 'state');
  for (const state of HOST_STATES) hosts.set({ state }, byState.get(state) ?? 0);

  const { replicas, workers, remnants, unfinished } = await takeCensus(db);
  gauge(registry, 'drover_replicas', 'Replicas with a lease').set(replicas);
  gauge(registry, 'drover_workers', 'Replicas that run jobs and watchers').set(workers);
  gauge(registry, 'drover_open_remnants', 'Teardowns that are not confirmed').set(remnants);
  gauge(registry, 'drover_unfinished_operations', 'Operations pending or running').set(unfinished);

  const depths = gauge(registry, 'drover_queue_depth', 'Entries that wait for a worker', 'queue');
  const ages = gauge(registry, 'drover_queue_age_seconds', 'The longest such wait', 'queue');
  for (const { queue, depth, ageSec } of await measureQueues(db)) {
    depths.set({ queue }, depth);
    ages.set({ queue }, ageSec);
  }
  return registry;
}

function replicaMetrics({ traffic, links }: Services, role: Role): Registry {
  const registry = new Registry();
  gauge(registry, 'drover_build_info', 'Always 1', 'version', 'role').set(
    { version: manifest.version, role },
    1,
  );
  gauge(registry, 'drover_links', 'Links to hosts').set(links.size);
  gauge(registry, 'drover_clients', 'WebSockets on /rpc').set(traffic.clients);
  const frames = counter(registry, 'drover_frames_total', "Clients' AppWire frames", 'direction');
  frames.inc({ direction: 'received' }, traffic.framesReceived);
  frames.inc({ direction: 'sent' }, traffic.framesSent);
  return registry;
}

/** Starts measuring. The returned function gives Prometheus's text format. */
export async function startMetrics(services: Services, role: Role): Promise<() => Promise<string>> {
  const { db, queues, traffic } = services;
  const lasting = new Registry();
  collectDefaultMetrics({ register: lasting });
  // Gauges with a counter's name, which `promtool check metrics` refuses.
  for (const kind of ['handles', 'requests', 'resources']) {
    lasting.removeSingleMetric(`nodejs_active_${kind}_total`);
  }
  lasting.registerMetric(traffic.relaySeconds);
  for (const { lane } of ROUTES.values()) if (lane) traffic.relaySeconds.zero({ lane });
  const up = gauge(lasting, 'drover_store_up', 'Whether this replica reaches it', 'store');

  const help = 'Operations that any replica has finished since this one started';
  const operations = counter(lasting, 'drover_operations_total', help, 'outcome');
  for (const outcome of OUTCOMES) operations.inc({ outcome }, 0);
  let position = await newestPosition(db);
  const countOperations = coalesce(async () => {
    for (const { outcome, count, last } of await operationsFinishedAfter(db, position)) {
      operations.inc({ outcome }, count);
      position = Math.max(position, last);
    }
  });

  const readPostgres = async (): Promise<Registry | undefined> => {
    try {
      await countOperations();
      return await fleetMetrics(db);
    } catch (error) {
      if (hasCode(error, 'store_unavailable')) return undefined;
      throw error;
    }
  };
  return async () => {
    const [ofFleet, redis] = await Promise.all([
      unlessSilent(readPostgres()),
      unlessSilent(queues.jobs.health()),
    ]);
    up.set({ store: 'postgres' }, ofFleet ? 1 : 0);
    up.set({ store: 'redis' }, redis && redis !== 'unreachable' ? 1 : 0);
    // Without Postgres the fleet's figures are left out, because they are not known.
    const parts = [ofFleet ?? new Registry(), replicaMetrics(services, role), lasting];
    return Registry.merge(parts).metrics();
  };
}
