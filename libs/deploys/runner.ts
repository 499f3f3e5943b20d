import { sql } from 'kysely';
import { type Actor, requireScope, SYSTEM } from '#api/actor';
import { DroverError, explain, hasCode, internalError } from '#api/error';
import type { OperationView } from '#api/operations';
import { backoff, pause } from '#async/repeat';
import { recordEvent } from '#events/log';
import { Topic } from '#hosts/context';
import { confirmGate, GATES, type HeldGate, heldGate } from '#hosts/gate';
import { requireHost } from '#hosts/hosts';
import { transact } from '#store/database';
import type { OperationResult } from '#store/schema';
import type { Store } from '#store/store';
import { Superseded } from '#work/lease';
import { defineQueue, type Queue, wasInterrupted } from '#work/queue';
import { failed, isVerdict, type Run } from './attempt.ts';
import type { DeployContext } from './context.ts';
import { HostConnection, withOtherLogin } from './host-connection.ts';
import { cancelled, OperationLog } from './operation-log.ts';
import {
  finishOperation,
  type Operation,
  parseOperationId,
  requireOperation,
  viewOperation,
  withProgress,
} from './records.ts';
import { runSteps } from './steps.ts';

/** How many times an operation may be taken over without making progress. */
const MAX_TAKEOVERS = 4;
/** A host that always answers and always drops the upload must not hold its gate for ever. */
const MAX_OUTAGES = 20;
const MAX_RETRY_MS = 5_000;
/** Refused logins that come quickly get an address banned. */
const REFUSED_RETRY_MS = 150_000;
const OPERATIONS_AT_ONCE = 64;

type Ending = ['complete' | 'failed' | 'interrupted', OperationResult];

/** An operation's lease is its host's gate. It is not a job, since an attach job waits for one. */
export function operationQueue(context: DeployContext): Queue {
  return defineQueue({
    name: 'operations',
    concurrency: OPERATIONS_AT_ONCE,
    table: { ...GATES, key: ['operation_id'], isOpen: sql`operation_id is not null` },
    run: ({ row, lease, signal }) =>
      runOperation(context, row.operation_id!, heldGate(lease, row.host), signal),
  });
}

/** Runs the operation to its end, unless another worker takes it away or this one stops. */
async function runOperation(
  context: DeployContext,
  id: number,
  gate: HeldGate,
  signal: AbortSignal,
): Promise<void> {
  const operation = await recordTakeover(context, id, gate);
  const operationLog = new OperationLog(context, gate, operation);
  try {
    await operationLog.finish(
      ...(await withRetries({ context, operation, gate, operationLog, signal })),
    );
    context.wakeups.publish(Topic.gate(gate.host));
  } catch (error) {
    const cause: unknown = gate.lost.aborted ? gate.lost.reason : error;
    if (cause instanceof Superseded) context.log.warn({ operation: id }, cause.message);
    else if (signal.aborted) await operationLog.handOver();
    else throw error;
  }
}

/** Returns the operation as its last worker left it. */
function recordTakeover(
  { db, replicaName }: DeployContext,
  id: number,
  gate: HeldGate,
): Promise<Operation> {
  return transact(db, async (tx) => {
    await confirmGate(tx, gate);
    const operation = await requireOperation(tx, SYSTEM, id);
    const line = withProgress(`Replica ${replicaName} took the operation.`);
    await tx
      .updateTable('operations')
      .set({ state: 'running', takeovers: operation.takeovers + 1, ...line })
      .where('id', '=', id)
      .execute();
    if (operation.state === 'running') {
      const data = { id, replica: replicaName };
      await recordEvent(tx, SYSTEM, { type: 'operation.resumed', host: gate.host, data });
    }
    return operation;
  });
}

/** Starts a rollback. If the rollback keeps killing workers too, returns the operation's ending. */
async function breakCrashLoop({ operation, operationLog }: Run): Promise<Ending | undefined> {
  const checkpoint = await operationLog.load();
  const failure = new DroverError(
    'worker_crash_loop',
    `${operation.takeovers} workers in a row died or froze in this operation, the last at "${checkpoint?.step ?? 'start'}".`,
    `Look in their logs, and check the host with \`drover host plan ${operation.host}\`.`,
  );
  if (checkpoint?.result) return endingOf(checkpoint.result);
  if (!checkpoint || checkpoint.failure) return endingOf(failed(failure, ''));
  await operationLog.save(
    { ...checkpoint, step: 'rollback', failure: failure.toJSON() },
    failure.message,
  );
  return undefined;
}

function endingOf(result: OperationResult): Ending {
  return [result.ok ? 'complete' : 'failed', result];
}

/** Retries, on a new connection and under a new epoch, until the operation succeeds or fails for good. */
async function withRetries(run: Run): Promise<Ending> {
  const { context, operation, gate, operationLog, signal } = run;
  const surrender = operation.takeovers >= MAX_TAKEOVERS ? await breakCrashLoop(run) : undefined;
  if (surrender) return surrender;
  for (let failures = 0; ; failures++) {
    let waitMs = backoff(failures, MAX_RETRY_MS);
    try {
      if (failures > 0) await gate.raiseEpoch();
      const ending = await attempt(run).catch((error: unknown) => {
        if (hasCode(error, 'host_auth_failed', 'host_key_changed')) waitMs = REFUSED_RETRY_MS;
        return judge(run, error);
      });
      if (ending) return ending;
    } catch (error) {
      if (!hasCode(error, 'store_unavailable')) throw error;
      context.log.warn({ operation: operation.id }, error.message);
    }
    await operationLog.untilCancelled((cancelling) =>
      pause(waitMs, AbortSignal.any([signal, cancelling])),
    );
    signal.throwIfAborted();
  }
}

async function attempt(run: Run): Promise<Ending> {
  const { context, operation, signal } = run;
  const host = await requireHost(context.db, SYSTEM, operation.host);
  // A restart gives the hub what a login has now, so it takes no kept one.
  const wanted = { signals: [signal], reuse: operation.deployment !== null };
  const result = await HostConnection.use(context, host, wanted, (connection) =>
    withOtherLogin(context, host, signal, (otherLogin) =>
      runSteps({ ...run, host, connection, otherLogin }),
    ),
  );
  return endingOf(result);
}

/** Decides what an attempt's error means. Undefined means: try again. */
async function judge(
  { context, operation, operationLog, signal }: Run,
  error: unknown,
): Promise<Ending | undefined> {
  if (wasInterrupted(error, signal)) throw error;
  const checkpoint = await operationLog.load();
  if (checkpoint?.result) {
    await operationLog.note(`Warning: the host was not tidied. ${explain(error)}`);
    return endingOf(checkpoint.result);
  }
  const changed = checkpoint?.expected !== undefined;
  const unknown = `The outcome is unknown; \`drover host plan ${operation.host}\` shows what it runs.`;
  const aftermath = changed ? unknown : 'Nothing was changed.';

  if (!(error instanceof DroverError)) {
    context.log.error({ err: error, operation: operation.id }, 'an operation failed');
    return [changed ? 'interrupted' : 'failed', failed(internalError(), aftermath)];
  }

  if (!hasCode(error, 'host_unreachable') && (isVerdict(error) || !changed)) {
    return [changed ? 'interrupted' : 'failed', failed(error, aftermath)];
  }
  const { forMs, outages, cancelRequested } = await operationLog.noteUnreachable(
    `${error.message} Retrying.`,
  );
  const patient = forMs < context.timing.unreachableMs && outages < MAX_OUTAGES;
  if (patient && !cancelRequested) return undefined;
  const waited =
    outages < MAX_OUTAGES ? `${Math.round(forMs / 1000)} s` : `${outages} lost connections`;
  const why = cancelRequested ? 'It was cancelled meanwhile.' : `Drover gave up after ${waited}.`;
  return ['interrupted', failed(error, `${why} ${aftermath}`)];
}

/** Asks the worker to stop at its next safe point. One that no worker has started ends at once. */
export async function cancelOperation(
  store: Store,
  actor: Actor,
  given: string,
): Promise<OperationView> {
  requireScope(actor, 'hosts:operate');
  const { db, wakeups } = store;
  const { id, host } = await requireOperation(db, actor, parseOperationId(given));
  await transact(db, async (tx) => {
    // The gate's row first, in the order that a worker locks them.
    const gate = await tx
      .selectFrom('gates')
      .select(['host', 'epoch'])
      .where('operation_id', '=', id)
      .forUpdate()
      .executeTakeFirst();
    const operation = await requireOperation(tx, actor, id);
    if (!gate || operation.cancel_requested) return;
    await tx
      .updateTable('operations')
      .set({ cancel_requested: true, ...withProgress(`${actor.name} asked to cancel.`) })
      .where('id', '=', id)
      .execute();
    await recordEvent(tx, actor, { type: 'operation.cancel_requested', host, data: { id } });
    if (operation.state !== 'pending') return;
    await finishOperation(
      tx,
      operation,
      gate,
      'failed',
      failed(cancelled(), 'Nothing was changed.'),
    );
  });
  wakeups.publish(Topic.operation(id));
  return viewOperation(await requireOperation(db, actor, id));
}
