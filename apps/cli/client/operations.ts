import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { DroverError } from '#api/error';
import type { OperationView, Planned, PlanOptions, PlanResult } from '#api/operations';
import { HOST_WORK } from '#client/client';
import type { Input } from '#client/routes';
import type { Rest } from './rest.ts';

const QUICKEST_POLL_MS = 100;
const SLOWEST_POLL_MS = 1000;
/** Longer than the hour that an upload may take. */
const STALL_MINUTES = 75;

export function isFinished({ state }: OperationView): boolean {
  return state !== 'pending' && state !== 'running';
}

export function requestPlan(rest: Rest, host: string, body: PlanOptions): Promise<PlanResult> {
  return rest.request('POST /v1/hosts/{name}/plan', {
    params: { name: host },
    ...HOST_WORK,
    body,
    isHarmless: true,
  });
}

export function requirePlan(result: PlanResult): Planned {
  if (result.outcome === 'planned') return result;
  // The message ends with its own next step.
  const { reason, message } = result.staleFacts;
  throw new DroverError('conflict', `There is no plan (${reason}): ${message}`, '');
}

/** Every repeat carries the same operationId, so a lost answer cannot start a second operation. */
export function startOperation<Kind extends OperationView['kind']>(
  rest: Rest,
  name: string,
  kind: Kind,
  fields: Input<`POST /v1/hosts/{name}/${Kind}`>['body'],
): Promise<OperationView> {
  const route: `POST /v1/hosts/{name}/${OperationView['kind']}` = `POST /v1/hosts/{name}/${kind}`;
  const body = { ...fields, operationId: randomUUID() };
  return rest.request(route, { ...HOST_WORK, params: { name }, body });
}

export function readOperation(rest: Rest, id: string, keepTrying = false): Promise<OperationView> {
  return rest.request('GET /v1/operations/{id}', { params: { id }, keepTrying });
}

/** Reports each line of progress after the first `reported`, and returns the finished operation. */
export async function followOperation(
  rest: Rest,
  first: OperationView,
  report: (line: string) => void,
  reported: number = 0,
): Promise<OperationView> {
  let lastNews = performance.now();
  for (let operation = first; ; operation = await readOperation(rest, first.id, true)) {
    const { progress, progressTotal } = operation;
    const fresh = progressTotal - reported;
    if (fresh > 0) {
      if (fresh > progress.length) report(`(${fresh - progress.length} lines are no longer kept)`);
      for (const { message } of progress.slice(-fresh)) report(message);
      reported = progressTotal;
      lastNews = performance.now();
    }
    if (isFinished(operation)) return operation;

    const quietMs = performance.now() - lastNews;
    if (quietMs > STALL_MINUTES * 60_000) {
      throw new DroverError(
        'timed_out',
        `Operation ${first.id} has made no progress in ${STALL_MINUTES} minutes.`,
        `Check that a worker is running, or run \`drover operation cancel ${first.id}\`.`,
      );
    }
    await sleep(Math.min(QUICKEST_POLL_MS + quietMs / 10, SLOWEST_POLL_MS));
  }
}
