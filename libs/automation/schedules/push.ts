import { narrowedSelector } from '#access/token-admin';
import type { ScheduledPush } from '#api/schedules';
import { hasCode } from '#api/error';
import type { Attempt } from './attempt.ts';
import type { Outcome } from './records.ts';

const NAMED_FAILURES = 5;

/** A push that is resumed goes to every host again, which changes nothing where it had arrived. */
export async function runPush(
  attempt: Attempt,
  { hosts, selector, providers }: ScheduledPush,
): Promise<Outcome> {
  const owner = await attempt.begin();
  const actor = { ...owner, selector: narrowedSelector(owner, selector) };
  const { sent = false } = attempt.progress;
  await attempt.save({ sent: true });
  const reports = await attempt.services.credentials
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
  return {
    state: failures.length > 0 ? 'failed' : 'succeeded',
    message: [reached, ...failures.slice(0, NAMED_FAILURES)].join(' '),
  };
}
