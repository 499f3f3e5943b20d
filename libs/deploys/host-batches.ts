// Attach, detach and plan for many hosts at once. One host's failure is that host's result.
import { type Actor, requireScope } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import type { HostChoice, HostOutcome, PlanHostsBody } from '#api/host-batches';
import type { AttachResult, HostView } from '#api/hosts';
import type { PlanResult } from '#api/operations';
import { mapConcurrently } from '#async/map-concurrently';
import { detachHost } from '#hosts/attachment';
import type { Fleet } from '#hosts/context';
import { chooseHosts } from '#hosts/host-choice';
import { attachHost } from './attach.ts';
import { planDeploy } from './plan.ts';

const HOSTS_AT_ONCE = 16;
const START_WITHIN_MINUTES = 10;

async function onEachHost<Result>(
  { db }: Fleet,
  actor: Actor,
  choice: HostChoice,
  work: (host: string) => Promise<Result>,
): Promise<HostOutcome<Result>[]> {
  requireScope(actor, 'hosts:operate');
  const lastStart = performance.now() + START_WITHIN_MINUTES * 60_000;
  return mapConcurrently(await chooseHosts(db, actor, choice), HOSTS_AT_ONCE, async (host) => {
    if (performance.now() > lastStart) {
      const message = `${host} was not tried: the hosts before it took ${START_WITHIN_MINUTES} minutes.`;
      return { host, error: { code: 'timed_out', message, next: 'Run it again for the rest.' } };
    }
    try {
      return { host, result: await work(host) };
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      return { host, error: { code: error.code, message: error.message, next: error.next } };
    }
  });
}

export function attachHosts(
  fleet: Fleet,
  actor: Actor,
  choice: HostChoice,
): Promise<HostOutcome<AttachResult>[]> {
  return onEachHost(fleet, actor, choice, (host) => attachHost(fleet, actor, host));
}

export function detachHosts(
  fleet: Fleet,
  actor: Actor,
  choice: HostChoice,
): Promise<HostOutcome<HostView>[]> {
  return onEachHost(fleet, actor, choice, (host) => detachHost(fleet, actor, host));
}

export function planDeploys(
  fleet: Fleet,
  actor: Actor,
  { hosts, selector, ...options }: PlanHostsBody,
): Promise<HostOutcome<PlanResult>[]> {
  if (options.rollback && options.version) throw invalidRequest('A rollback takes no version.');
  return onEachHost(fleet, actor, { hosts, selector }, (host) =>
    planDeploy(fleet, actor, host, options),
  );
}
