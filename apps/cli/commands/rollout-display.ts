import { setTimeout as sleep } from 'node:timers/promises';
import { DroverError } from '#api/error';
import type {
  RolloutHostView,
  RolloutPace,
  RolloutPlan,
  RolloutSummary,
  RolloutView,
} from '#api/rollouts';
import type { Rest } from '#cli/client/rest';
import { whileWatching } from '#cli/terminal/exit';
import { type Columns, Output, table } from '#cli/terminal/output';
import { count, safeCell } from '#cli/terminal/text';
import type { JsonOption } from './options.ts';

const POLL_MS = 500;

function batchName(batch: number | undefined): string | number | undefined {
  return batch === 0 ? 'canary' : batch;
}

export const HOST_COLUMNS: Columns<RolloutHostView> = {
  HOST: (host) => host.host,
  BATCH: (host) => batchName(host.batch),
  STATE: (host) => host.state,
  FROM: (host) => host.from,
  TO: (host) => host.to,
  NOTE: (host) => host.message,
};

export function describeWork({ kind, release, rollbackOf }: RolloutSummary): string {
  if (kind === 'deploy') return `deploy ${release}`;
  return kind === 'restart' ? 'restart' : `roll back ${rollbackOf}`;
}

export function describeCounts({ counts }: RolloutSummary): string {
  return Object.entries(counts)
    .map(([state, amount]) => `${amount} ${state}`)
    .join(', ');
}

export function describePace(pace: RolloutPace): string {
  const { canary, batchSize, maxFailures, soakSec, check, drain } = pace;
  return [
    `Canaries: ${canary}.`,
    check !== undefined && `Check: ${JSON.stringify(check)}.`,
    soakSec > 0 && `Soak: ${soakSec} s.`,
    `Batch: ${batchSize}.`,
    `Failures allowed: ${maxFailures}.`,
    drain && `Drain: up to ${pace.drainTimeoutSec} s.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export function describePlan({ kind, release, hosts, pace, warnings }: RolloutPlan): string {
  const total = (action: string): number => hosts.filter((host) => host.action === action).length;
  const files = new Set(hosts.flatMap((host) => (host.action !== 'blocked' && host.digest) || []));
  const verb = kind === 'restart' ? 'restart' : 'change';
  return [
    table(hosts, {
      HOST: (host) => host.host,
      ACTION: (host) => (host.action === 'change' ? verb : host.action),
      BATCH: (host) => batchName(host.batch),
      HAS: (host) => host.from,
      PLATFORM: (host) => host.platform,
      NOTE: (host) => host.reason ?? host.warnings.join(' '),
    }),
    '',
    ...[...files].map((digest) => `Release ${release}, SHA-256 ${digest}`),
    `${total('change')} to ${verb}, ${total('current')} current, ${total('blocked')} blocked.`,
    describePace(pace),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

export function readRollout(rest: Rest, id: string, keepTrying = false): Promise<RolloutView> {
  return rest.request('GET /v1/rollouts/{id}', { params: { id }, keepTrying });
}

/** Prints each host's progress until the rollout ends or is paused. */
export function watchRollout(rest: Rest, first: RolloutView, output: Output): Promise<RolloutView> {
  const { id } = first;
  const shown = new Map<string, string>();
  const leavingMessage = `The rollout carries on. \`drover rollout status ${id} --follow\` returns to it.`;
  return whileWatching(leavingMessage, async () => {
    for (let rollout = first; ; rollout = await readRollout(rest, id, true)) {
      for (const { host, state, message, batch } of rollout.hosts) {
        const line = safeCell(`  ${host}: ${state}${message ? `. ${message}` : ''}`);
        const isAtWork = batch !== undefined && state !== 'pending' && state !== 'cancelled';
        if (isAtWork && shown.get(host) !== line) output.say(line);
        shown.set(host, line);
      }
      if ((rollout.finishedAt && !rollout.rollbackPending) || rollout.state === 'paused')
        return rollout;
      await sleep(POLL_MS);
    }
  });
}

/** Throws unless the rollout completes with no host blocked. */
export async function followRollout(
  rest: Rest,
  first: RolloutView,
  options: JsonOption,
): Promise<void> {
  const output = new Output(options);
  const { id } = first;
  output.say(`Rollout ${id}: ${describeWork(first)}, ${count(first.hosts.length, 'host')}.`);
  const ended = await watchRollout(rest, first, output);
  const counts = describeCounts(ended);
  if (ended.state === 'complete') {
    output.result(ended, `Rollout ${id} is complete: ${counts}.`);
    if (ended.ok !== false) return;
    throw new DroverError(
      'host_command_failed',
      `${count(ended.counts.blocked ?? 0, 'blocked host')} did not change.`,
      `\`drover rollout status ${id}\` says why.`,
    );
  }
  output.result(ended);
  const ending = { paused: 'is paused', cancelled: 'was cancelled' }[ended.state as string];
  const canGoBack =
    ended.kind === 'deploy' && !ended.rollbackId && ended.hosts.some(({ changed }) => changed);
  const next =
    ended.state === 'paused'
      ? `\`drover rollout resume ${id}\` goes on.`
      : `\`drover rollout retry ${id}\` tries again${canGoBack ? `, and \`drover rollout rollback ${id}\` undoes it` : ''}.`;
  const message = `Rollout ${id} ${ending ?? 'failed'}: ${counts}. ${ended.reason ?? ''}`;
  throw new DroverError('host_command_failed', message, next);
}
