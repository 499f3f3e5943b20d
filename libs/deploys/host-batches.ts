// Calls for many hosts at once. One host's failure is that host's result.
import { type Actor, requireScope } from '#api/actor';
import type { DrainStatus } from '#api/cordons';
import { DroverError, invalidRequest } from '#api/error';
import {
  type CordonHostsBody,
  type DrainHostsBody,
  type HostChoice,
  type HostOutcome,
  type PlanHostsBody,
  type UncordonHostsBody,
} from '#api/host-batches';
import type { AttachResult, HostView } from '#api/hosts';
import type { PlanResult } from '#api/operations';
import { mapConcurrently } from '#async/map-concurrently';
import { awaitDrained, type DrainServices } from '#connections/drain';
import { detachHost } from '#hosts/attachment';
import type { JobContext } from '#hosts/context';
import { cordonHost, uncordonHost } from '#hosts/cordon';
import { chooseHosts } from '#hosts/host-choice';
import { viewHost } from '#hosts/hosts';
import type { Db } from '#store/database';
import type { Store } from '#store/store';
import { attachHost } from './attach.ts';
import { adoptHost } from './fencing.ts';
import { planDeploy } from './plan.ts';

const HOSTS_AT_ONCE = 16;
const START_WITHIN_MINUTES = 10;

function onEach<Result>(
  hosts: string[],
  work: (host: string) => Promise<Result>,
): Promise<HostOutcome<Result>[]> {
  const lastStart = performance.now() + START_WITHIN_MINUTES * 60_000;
  return mapConcurrently(hosts, HOSTS_AT_ONCE, async (host) => {
    if (performance.now() > lastStart) {
      const message = `${host} was not tried: the hosts before it took ${START_WITHIN_MINUTES} minutes.`;
      return { host, error: { code: 'timed_out', message, next: 'Run it again for the rest.' } };
    }
    try {
      return { host, result: await work(host) };
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      return { host, error: error.toJSON() };
    }
  });
}

async function onEachHost<Result>(
  db: Db,
  actor: Actor,
  choice: HostChoice,
  work: (host: string) => Promise<Result>,
): Promise<HostOutcome<Result>[]> {
  requireScope(actor, 'hosts:operate');
  return onEach(await chooseHosts(db, actor, choice), work);
}

export function attachHosts(
  context: JobContext,
  actor: Actor,
  choice: HostChoice,
): Promise<HostOutcome<AttachResult>[]> {
  return onEachHost(context.db, actor, choice, (host) => attachHost(context, actor, host));
}

export function detachHosts(
  store: Store,
  actor: Actor,
  choice: HostChoice,
): Promise<HostOutcome<HostView>[]> {
  return onEachHost(store.db, actor, choice, (host) => detachHost(store, actor, host));
}

export function planDeploys(
  context: JobContext,
  actor: Actor,
  { hosts, selector, ...options }: PlanHostsBody,
): Promise<HostOutcome<PlanResult>[]> {
  if (options.rollback && options.version) throw invalidRequest('A rollback takes no version.');
  return onEachHost(context.db, actor, { hosts, selector }, (host) =>
    planDeploy(context, actor, host, options),
  );
}

/** A host that refused a login has stopped being tried, so it is also attached again. */
export function adoptHosts(
  context: JobContext,
  actor: Actor,
  choice: HostChoice,
): Promise<HostOutcome<HostView>[]> {
  return onEachHost(context.db, actor, choice, async (host) => {
    const adopted = await adoptHost(context, actor, host);
    if (adopted.state !== 'blocked') return adopted;
    await attachHost(context, actor, host);
    return (await viewHost(context.db, actor, host)) ?? adopted;
  });
}

export function cordonHosts(
  store: Store,
  actor: Actor,
  { reason, ...choice }: CordonHostsBody,
): Promise<HostOutcome<HostView>[]> {
  return onEachHost(store.db, actor, choice, (host) => cordonHost(store, actor, host, { reason }));
}

export function uncordonHosts(
  store: Store,
  actor: Actor,
  { force, ...choice }: UncordonHostsBody,
): Promise<HostOutcome<HostView>[]> {
  return onEachHost(store.db, actor, choice, (host) => uncordonHost(store, actor, host, { force }));
}

/** Cordons every host before it waits for any, so that sessions do not move among them. */
export async function drainHosts(
  services: DrainServices,
  actor: Actor,
  { reason, waitSec = 0, cordonedBefore, ...choice }: DrainHostsBody,
  signal: AbortSignal,
): Promise<HostOutcome<DrainStatus>[]> {
  const { db } = services;
  const deadline = performance.now() + waitSec * 1000;
  const done = new Set(cordonedBefore);
  const cordoned = await onEachHost(db, actor, choice, async (host) => {
    if (!done.has(host)) await cordonHost(services, actor, host, { reason });
  });
  const errors = new Map(cordoned.map(({ host, error }) => [host, error]));
  return onEach([...errors.keys()], async (host) => {
    const error = errors.get(host);
    if (error) throw DroverError.from(error);
    return awaitDrained(services, actor, host, deadline, signal);
  });
}
