// Creates a host's operation, in one transaction with the row that says so.
import type { Actor } from '#api/actor';
import { type ErrorCode, explain, isAboutHost, isRetryable } from '#api/error';
import type { PlanOptions } from '#api/operations';
import { acceptDeploy, acceptRestart, type Alongside } from '#deploys/accept';
import { planDeploy } from '#deploys/plan';
import { findHost, type Host } from '#hosts/hosts';
import { versionOfDigest } from '#releases/releases';
import { writeOutcome } from './save.ts';
import { retryLater, type Outcome, type Step } from './step.ts';

/** Longer than the hour that another operation's upload may take. */
const BUSY_LIMIT_MS = 2 * 60 * 60_000;
const BUSY_POLL_MS = 500;
const BUSY: ErrorCode[] = ['host_busy_operation', 'host_busy_transient'];
/** The host changed after the plan, or could not be inspected. A new plan may succeed. */
const PLAN_AGAIN: ErrorCode[] = [
  'stale_entry',
  'token_missing',
  'token_superseded',
  'token_expired',
  'host_not_found',
  'probe_failed',
  'remnant_open',
];

export interface Sending {
  actor: Actor;
  host: Host;
  /** Absent for a restart. */
  file?: { version: string | null; digest: string };
  /** For a rollback: the file that it is expected to replace. */
  replaces?: string;
  /** Saved with the operation. */
  sent: Outcome;
  fail: (message: string) => Outcome;
  /** The outcome for a host that has been given some other file meanwhile. */
  leave: (message: string) => Outcome;
}

function waitForBusy({ ageMs }: Step, { fail }: Sending, message: string): Outcome {
  if (ageMs > BUSY_LIMIT_MS) return fail(`It stayed busy for 2 hours. ${message}`);
  return { message, waitMs: BUSY_POLL_MS };
}

async function deploy(
  step: Step,
  { actor, host, replaces, fail, leave }: Sending,
  file: NonNullable<Sending['file']>,
  request: { name: string; operationId: string; alongside: Alongside },
): Promise<Outcome | undefined> {
  const { db, dispatch } = step.services;
  const version = replaces
    ? await versionOfDigest(db, file.digest, file.version)
    : (file.version ?? undefined);
  // A file that is not a stored release may still be on the host, kept from before the last deploy.
  const source: PlanOptions = version === undefined ? { rollback: true } : { version };
  const { replace } = step.rollout.pace;
  const planned = await planDeploy(step.services, actor, host.name, { ...source, replace });
  if (planned.outcome !== 'planned') {
    const { message } = planned.staleFacts;
    return planned.terminal || host.blocked ? fail(message) : retryLater(step, message, fail);
  }
  if (planned.plan.generation !== host.generation) return {};
  const installed = (await findHost(db, host.name))?.facts.digest;
  if (replaces && installed !== replaces && installed !== file.digest)
    return leave('It has been given another file since, which it keeps.');
  if (planned.digest !== file.digest) {
    return fail(
      version === undefined
        ? `${file.version} is not a release in Drover, and the host no longer keeps it.`
        : `The file of ${version} for this host is not the one that was confirmed.`,
    );
  }
  await acceptDeploy(step.services, dispatch, actor, { ...request, token: planned.token });
  return undefined;
}

/** Undefined once the operation exists. */
export async function sendOperation(step: Step, sending: Sending): Promise<Outcome | undefined> {
  const { services, rollout, row } = step;
  const { db, dispatch } = services;
  const { actor, host, file, sent, fail } = sending;
  const gate = await db
    .selectFrom('gates')
    .select('operation_id')
    .where('host', '=', host.name)
    .executeTakeFirst();
  if (gate?.operation_id)
    return waitForBusy(step, sending, `It is busy with operation ${gate.operation_id}.`);

  const alongside: Alongside = (tx, { id }) =>
    writeOutcome(tx, step, { ...sent, columns: { operation_id: id } });
  const operationId = `rollout-${rollout.key}-${row.position}-${row.attempt}-${row.state}`;
  const request = { name: host.name, operationId, alongside };
  try {
    if (file) return await deploy(step, sending, file, request);
    const pair = { generation: host.generation, incarnationId: host.incarnation_id };
    await acceptRestart(db, dispatch, actor, { ...request, ...pair });
    return undefined;
  } catch (error) {
    if (!isAboutHost(error)) throw error;
    if (BUSY.includes(error.code)) return waitForBusy(step, sending, error.message);
    const mayRetry = isRetryable(error) || PLAN_AGAIN.includes(error.code);
    return mayRetry ? retryLater(step, error, fail) : fail(explain(error));
  }
}
