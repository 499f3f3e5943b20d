import { type Actor, requireScope, SYSTEM } from '#api/actor';
import { DroverError, explain, hasCode, invalidRequest } from '#api/error';
import type { OperationView } from '#api/operations';
import { isClientId } from '#hosts/entry';
import {
  busyTransient,
  type GateClaim,
  GateLost,
  takeGateUntilCommit,
  withGate,
} from '#hosts/gate';
import { type Host, isSamePair, requireHost, staleEntry, staleGeneration } from '#hosts/hosts';
import { refuseIfRemnant } from '#hosts/remnants';
import { lockReleases, targetVersion } from '#releases/releases';
import { type Db, transact, type Tx } from '#store/database';
import type { Pair } from '#store/schema';
import type { DeployContext } from './context.ts';
import { HostConnection, type Look } from './host-connection.ts';
import { checkBindings, consumePlan, findPlan, requirePlan } from './plan-token.ts';
import {
  createOperation,
  lastFinishedOperation,
  lockOperations,
  type Operation,
  selectOperations,
  viewOperation,
} from './records.ts';

/** Tells the workers about a new operation. If that fails, the reconciler does. */
export type Dispatch = (operation: Operation) => void;

/** Runs in the transaction that creates the operation. If it throws, there is none. */
export type Alongside = (tx: Tx, operation: Operation) => Promise<void>;

interface Request {
  kind: Operation['kind'];
  operationId: string;
  host: Host;
  /** The host's incarnation and generation that the caller expects, from the request or its plan. */
  intended: Pair | undefined;
}

/** The operation that an earlier try of this request created, if any. */
async function findReplay(db: Db | Tx, request: Request): Promise<Operation | undefined> {
  const { kind, host, intended } = request;
  const used = await selectOperations(db, SYSTEM)
    .select((row) => row('operations.generation', '=', row.ref('hosts.generation')).as('current'))
    .where('client_operation_id', '=', request.operationId)
    .orderBy('operations.id', 'desc')
    .execute();
  // A host that was removed and added again starts with a clean slate.
  const records = used.filter((record) => !record.host_removed);
  const own = records.filter((record) => record.host === host.name && record.kind === kind);
  const replay = own.find((record) => isSamePair(record, host));
  if (replay) return replay;
  if (records.some((record) => record.current)) {
    throw new DroverError(
      'conflicting_operation_id',
      'This operationId was already used for another host or kind of operation.',
      'Give each operation an id of its own.',
    );
  }
  if (!intended) return own[0];
  const pinned = own.find((record) => isSamePair(record, intended));
  if (pinned || isSamePair(intended, host)) return pinned;
  throw staleEntry('pruned-generation', `${host.name} has been edited since.`, 'Read it again.');
}

async function acceptOnce(
  db: Db,
  dispatch: Dispatch,
  request: Request,
  create: () => Promise<Operation>,
): Promise<OperationView> {
  const replay = await findReplay(db, request);
  if (replay) return viewOperation(replay);
  try {
    const operation = await create();
    dispatch(operation);
    return viewOperation(operation);
  } catch (error) {
    // A concurrent retry of this call may have come first, and used up the token or taken the gate.
    const twin = hasCode(error, 'store_unavailable') ? undefined : await findReplay(db, request);
    if (twin) return viewOperation(twin);
    throw error instanceof GateLost ? busyTransient(request.host.name, 'another call') : error;
  }
}

function checkOperationId(operationId: string): void {
  if (!isClientId(operationId)) throw invalidRequest('operationId takes 1 to 128 bytes.');
}

async function requireUnchanged(
  db: Db | Tx,
  actor: Actor,
  name: string,
  pair: Pair,
): Promise<void> {
  if (!isSamePair(pair, await requireHost(db, actor, name))) throw staleGeneration(name);
}

/** Reads the host as the plan did. It changes nothing, so it needs no job. */
async function lookAgain(
  context: DeployContext,
  host: Host,
  gate: GateClaim & { lost: AbortSignal },
): Promise<Look> {
  try {
    return await HostConnection.use(
      context,
      host,
      { signals: [gate.lost], reuse: true },
      (connection) => {
        connection.keep();
        return connection.look(gate);
      },
    );
  } catch (error) {
    if (hasCode(error, 'store_unavailable')) throw error;
    const refused = hasCode(error, 'host_auth_failed', 'host_key_changed');
    const timedOut =
      error instanceof DroverError && (error.timedOut || error.data?.failure === 'timed-out');
    throw new DroverError('probe_failed', explain(error), 'The plan is still good.', {
      host: host.name,
      failure: refused ? 'unauthenticated' : timedOut ? 'timed-out' : 'read-failed',
    });
  }
}

/** A refusal uses up no token and leaves no record. */
export async function acceptDeploy(
  context: DeployContext,
  dispatch: Dispatch,
  actor: Actor,
  {
    name: given,
    token,
    operationId,
    alongside,
  }: { name: string; token: string; operationId: string; alongside?: Alongside },
): Promise<OperationView> {
  requireScope(actor, 'hosts:operate');
  if (token === '') throw invalidRequest('token is required.', 'Plan first.');
  checkOperationId(operationId);
  const { db } = context;
  const host = await requireHost(db, actor, given);
  const { name } = host;
  const request = {
    kind: 'deploy',
    operationId,
    host,
    intended: await findPlan(db, name),
  } as const;

  return acceptOnce(context.db, dispatch, request, async () => {
    const planned = await requirePlan(db, name, token);
    await refuseIfRemnant(db, name);
    return withGate(context, { host: name, purpose: 'deploy' }, async (gate) => {
      await requireUnchanged(db, actor, name, planned);
      const now = await lookAgain(context, host, gate);
      const plan = await requirePlan(db, name, token);
      checkBindings(plan, {
        ...now,
        lastOperation: await lastFinishedOperation(db, name),
        followedTarget: plan.bindings.followedTarget && (await targetVersion(db, name)),
      });
      return transact(db, async (tx) => {
        await lockReleases(tx);
        await lockOperations(tx);
        await findReplay(tx, request);
        if (!(await consumePlan(tx, plan))) {
          throw new DroverError(
            'token_expired',
            `The plan for ${name} has expired.`,
            'Plan again.',
          );
        }
        const { deployment } = plan;
        const operation = await createOperation(tx, actor, host, gate, {
          clientOperationId: operationId,
          deployment,
        });
        await alongside?.(tx, operation);
        return operation;
      });
    });
  });
}

export async function acceptRestart(
  db: Db,
  dispatch: Dispatch,
  actor: Actor,
  given: {
    name: string;
    operationId: string;
    generation?: number;
    incarnationId?: string;
    alongside?: Alongside;
  },
): Promise<OperationView> {
  requireScope(actor, 'hosts:operate');
  const { operationId, generation, incarnationId } = given;
  checkOperationId(operationId);
  const host = await requireHost(db, actor, given.name);
  const pair = {
    generation: generation ?? host.generation,
    incarnation_id: incarnationId ?? host.incarnation_id,
  };
  const intended = generation === undefined ? undefined : pair;
  const request = { kind: 'restart', operationId, host, intended } as const;

  return acceptOnce(db, dispatch, request, () =>
    transact(db, async (tx) => {
      await refuseIfRemnant(tx, host.name);
      const gate = await takeGateUntilCommit(tx, host.name, 'restart');
      await requireUnchanged(tx, actor, host.name, pair);
      await lockOperations(tx);
      const twin = await findReplay(tx, request);
      if (twin) return twin;
      const operation = await createOperation(tx, actor, host, gate, {
        clientOperationId: operationId,
      });
      await given.alongside?.(tx, operation);
      return operation;
    }),
  );
}
