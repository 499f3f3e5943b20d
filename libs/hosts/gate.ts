import { sql } from 'kysely';
import { DroverError } from '#api/error';
import { formatOperationId } from '#api/operations';
import type { Db, Tx } from '#store/database';
import { fromNow, NOW } from '#store/values';
import type { Job } from '#work/jobs';
import { Lease, type LeasedTable, Superseded } from '#work/lease';
import { Topic, type JobContext } from './context.ts';

const NEXT_EPOCH = sql<number>`nextval('gate_epochs')`;

type GateKeeper = Pick<JobContext, 'db' | 'wakeups' | 'timing'>;

export interface GateClaim {
  readonly host: string;
  readonly epoch: number;
}

export function busyTransient(host: string, purpose: string): DroverError {
  const message = `${host} is busy (${purpose}).`;
  return new DroverError('host_busy_transient', message, 'Try again in a moment.');
}

export class GateLost extends Superseded {
  constructor(host: string) {
    super(`the gate of ${host} has passed to another worker`);
  }
}

export const GATES: LeasedTable<'gates'> = {
  name: 'gates',
  key: ['host'],
  dueAt: 'expires_at',
  epoch: 'epoch',
  nextEpoch: NEXT_EPOCH,
  lostError: ({ host = '' }) => new GateLost(host),
};

/** A gate whose lease this process keeps renewing. */
export type HeldGate = Lease<'gates'> & GateClaim;

export function heldGate(lease: Lease<'gates'>, host: string): HeldGate {
  return Object.assign(lease, { host });
}

async function busy(db: Db | Tx, host: string): Promise<DroverError> {
  const gate = await db
    .selectFrom('gates')
    .select(['purpose', 'operation_id'])
    .where('host', '=', host)
    .executeTakeFirst();
  if (!gate?.operation_id) return busyTransient(host, gate?.purpose ?? 'another call');
  return new DroverError(
    'host_busy_operation',
    `${host} is busy with operation ${gate.operation_id}.`,
    `Wait for it with \`drover operation show ${gate.operation_id} --follow\`, or cancel it.`,
    { operationId: formatOperationId(gate.operation_id) },
  );
}

/** An unfinished operation keeps its gate even when the lease has lapsed. */
async function tryGate(
  db: Db | Tx,
  host: string,
  purpose: string,
  leaseMs: number,
): Promise<GateClaim | undefined> {
  const taken = { epoch: NEXT_EPOCH, purpose, expires_at: fromNow(leaseMs) };
  return db
    .insertInto('gates')
    .values({ host, ...taken })
    .onConflict((conflict) =>
      conflict
        .column('host')
        .doUpdateSet(taken)
        .where('gates.operation_id', 'is', null)
        .where('gates.expires_at', '<=', NOW),
    )
    .returning(['host', 'epoch'])
    .executeTakeFirst();
}

/** Holds the gate until this transaction ends, or throws that the host is busy. */
export async function takeGateUntilCommit(
  tx: Tx,
  host: string,
  purpose: string,
): Promise<GateClaim> {
  const claim = await tryGate(tx, host, purpose, 0);
  if (!claim) throw await busy(tx, host);
  return claim;
}

/** Locks the gate's row, so the rest of the transaction commits only if the caller still holds the gate. */
export async function confirmGate(tx: Tx, { host, epoch }: GateClaim): Promise<void> {
  const held = await tx
    .selectFrom('gates')
    .select('host')
    .where('host', '=', host)
    .where('epoch', '=', epoch)
    .forUpdate()
    .executeTakeFirst();
  if (!held) throw new GateLost(host);
}

/** The lease lapses at once, so that any worker may start the operation. */
export async function handGateToOperation(tx: Tx, claim: GateClaim, id: number): Promise<void> {
  await confirmGate(tx, claim);
  await tx
    .updateTable('gates')
    .set({ operation_id: id, purpose: 'operation', epoch: NEXT_EPOCH, expires_at: NOW })
    .where('host', '=', claim.host)
    .execute();
}

export async function deleteGate(db: Db | Tx, { host, epoch }: GateClaim): Promise<void> {
  await db.deleteFrom('gates').where('host', '=', host).where('epoch', '=', epoch).execute();
}

/** Runs `work` under the gate, having waited up to `waitMs` for it. */
export async function withGate<Result>(
  context: GateKeeper,
  want: { host: string; purpose: string; waitMs?: number; signal?: AbortSignal },
  work: (gate: HeldGate) => Promise<Result>,
): Promise<Result> {
  const { host, purpose, waitMs = 0, signal } = want;
  const claim = await context.wakeups.until(Topic.gate(host), waitMs, () => {
    signal?.throwIfAborted();
    return tryGate(context.db, host, purpose, context.timing.leaseMs);
  });
  if (!claim) throw await busy(context.db, host);
  const gate = heldGate(new Lease(context, GATES, claim), host);
  try {
    return await work(gate);
  } finally {
    // If Postgres is down, the lease expires by itself. An operation keeps the gate regardless.
    await gate.release().catch(() => {});
    context.wakeups.publish(Topic.gate(host));
  }
}

/** A resumed job waits for its previous worker's lease to expire. Any other job fails at once if the host is busy. */
export function withJobGate<Result>(
  context: GateKeeper,
  { host, resumed, signal }: Job<unknown>,
  purpose: string,
  work: (gate: HeldGate) => Promise<Result>,
): Promise<Result> {
  const waitMs = resumed ? context.timing.leaseMs : 0;
  return withGate(context, { host, purpose, waitMs, signal }, work);
}

export async function pruneGates(db: Db): Promise<void> {
  await db
    .deleteFrom('gates')
    .where('operation_id', 'is', null)
    .where('expires_at', '<', fromNow(-60 * 60_000))
    .execute();
}
