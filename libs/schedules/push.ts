import { narrowedSelector } from '#access/token-admin';
import { type Actor, canSee } from '#api/actor';
import { hasCode } from '#api/error';
import type { ScheduledPush } from '#api/schedules';
import { pause } from '#async/repeat';
import { isWanted, type CachedHost } from '#connections/host-cache';
import { pushProblem, REVOKED_HERE } from '#credentials/push-outcome';
import type { Attempt } from './attempt.ts';
import type { Outcome } from './records.ts';

const NAMED_FAILURES = 5;
const RECONNECT_LEASES = 3;
const LOOK_MS = 250;

/** After an outage, a firing can start before the watchers have reconnected to their hosts. */
async function awaitReconnects(
  { services, ageMs, signal }: Attempt,
  actor: Actor,
  names: string[] | undefined,
): Promise<void> {
  const { timing, hostCache } = services;
  const isAway = (host: CachedHost): boolean =>
    isWanted(host) &&
    !host.attached &&
    canSee(actor, host.labels) &&
    (names?.includes(host.name) ?? true);
  const deadline = performance.now() + RECONNECT_LEASES * timing.leaseMs - Math.max(0, ageMs);
  await hostCache.refresh();
  while (hostCache.all().some(isAway) && performance.now() < deadline) {
    await pause(LOOK_MS, signal);
    signal.throwIfAborted();
  }
}

/** A push that is resumed goes to every host again, which changes nothing where it had arrived. */
export async function runPush(
  attempt: Attempt,
  { hosts, selector, providers }: ScheduledPush,
): Promise<Outcome> {
  const owner = await attempt.begin();
  const actor = { ...owner, selector: narrowedSelector(owner, selector) };
  await awaitReconnects(attempt, actor, hosts);
  const { sent = false } = attempt.progress;
  await attempt.save({ sent: true });
  const { hosts: reports } = await attempt.services.credentials
    .push(actor, { hosts, providers })
    .catch(async (error: unknown) => {
      if (!hasCode(error, 'store_unavailable')) await attempt.save({ sent });
      throw error;
    });
  if (reports.length === 0)
    return { state: 'failed', errorCode: 'host_not_found', message: 'No attached host matches.' };
  const failures = reports.flatMap(({ host, results }) => {
    const failure = results.find(({ action }) => action === 'failed');
    return failure ? [`${host}: ${failure.reason}`] : [];
  });
  const reached = `Hosts reached: ${reports.length - failures.length} of ${reports.length}.`;
  // Skipping a revoked key is intended, so it is not a failure of the schedule.
  const offered = reports
    .map((report) => ({
      ...report,
      results: report.results.filter(({ reason }) => reason !== REVOKED_HERE),
    }))
    .filter(({ results }) => results.length > 0);
  const problem = offered.length > 0 && pushProblem({ hosts, providers }, offered);
  const problems = problem ? [problem, ...failures] : failures;
  const keptBack = reports.some(({ results }) =>
    results.some(({ reason }) => reason === REVOKED_HERE),
  )
    ? ['Revoked keys were not sent.']
    : [];
  return {
    state: problems.length > 0 ? 'failed' : 'succeeded',
    message: [reached, ...keptBack, ...problems.slice(0, NAMED_FAILURES)].join(' '),
  };
}
