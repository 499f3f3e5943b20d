import { sql } from 'kysely';
import { DroverError } from '#api/error';
import { formatOperationId } from '#api/operations';
import type { Db, Tx } from '#store/database';
import { fromNow, NOW } from '#store/values';
import type { Job } from '#work/jobs';
import { Superseded } from '#work/lease';
import { type Fleet, Topic } from './context.ts';
import { repeat } from './repeat.ts';

const NEXT_EPOCH = sql<number>`nextval('gate_epochs')`;

type GateKeeper = Pick<Fleet, 'db' | 'wakeups' | 'timing'>;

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

/** Locks the gate's row, so the rest of the transaction is the holder's doing or nobody's. */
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

/** Undefined if the operation has ended, or its worker is still renewing. */
export function retakeOperationGate(
  tx: Tx,
  id: number,
  leaseMs: number,
): Promise<GateClaim | undefined> {
  return tx
    .updateTable('gates')
    .set({ epoch: NEXT_EPOCH, expires_at: fromNow(leaseMs) })
    .where('operation_id', '=', id)
    .where('expires_at', '<=', NOW)
    .returning(['host', 'epoch'])
    .executeTakeFirst();
}

export async function deleteGate(db: Db | Tx, { host, epoch }: GateClaim): Promise<void> {
  await db.deleteFrom('gates').where('host', '=', host).where('epoch', '=', epoch).execute();
}

/** A gate whose lease this process keeps renewing. */
export class HeldGate implements GateClaim {
  readonly host: string;
  readonly #fleet: GateKeeper;
  readonly #lost = new AbortController();
  readonly #stopRenewing: () => Promise<void>;
  #epoch: number;
  #redrawing = false;

  constructor(fleet: GateKeeper, { host, epoch }: GateClaim) {
    this.host = host;
    this.#fleet = fleet;
    this.#epoch = epoch;
    // A renewal that fails is tried again; only a lost epoch ends the hold.
    this.#stopRenewing = repeat(
      fleet.timing.leaseMs / 4,
      () => this.#renew(),
      () => {},
    );
  }

  get epoch(): number {
    return this.#epoch;
  }

  /** Aborts when another worker has taken the gate. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Draws a new epoch, so that this holder's own earlier scripts are fenced like a stranger's. */
  async redraw(): Promise<void> {
    this.#redrawing = true;
    try {
      const redrawn = await this.#update(this.#fleet.timing.leaseMs)
        .set('epoch', NEXT_EPOCH)
        .executeTakeFirst();
      if (!redrawn) throw new GateLost(this.host);
      this.#epoch = redrawn.epoch;
    } finally {
      this.#redrawing = false;
    }
  }

  /** Ends the lease now. An operation keeps the gate, for its next worker. */
  async release(): Promise<void> {
    await this.#stopRenewing();
    // If Postgres is away, the lease runs out by itself.
    await this.#update(0)
      .execute()
      .catch(() => {});
    this.#fleet.wakeups.publish(Topic.gate(this.host));
  }

  #update(leaseMs: number) {
    return this.#fleet.db
      .updateTable('gates')
      .set('expires_at', fromNow(leaseMs))
      .where('host', '=', this.host)
      .where('epoch', '=', this.#epoch)
      .returning('epoch');
  }

  async #renew(): Promise<void> {
    const epoch = this.#epoch;
    const renewed = await this.#update(this.#fleet.timing.leaseMs).executeTakeFirst();
    if (renewed || this.#redrawing || epoch !== this.#epoch) return;
    this.#lost.abort(new GateLost(this.host));
  }
}

/** Runs `work` under the gate, having waited up to `waitMs` for it. */
export async function withGate<Result>(
  fleet: GateKeeper,
  want: { host: string; purpose: string; waitMs?: number; signal?: AbortSignal },
  work: (gate: HeldGate) => Promise<Result>,
): Promise<Result> {
  const { host, purpose, waitMs = 0, signal } = want;
  const claim = await fleet.wakeups.until(Topic.gate(host), waitMs, () => {
    signal?.throwIfAborted();
    return tryGate(fleet.db, host, purpose, fleet.timing.leaseMs);
  });
  if (!claim) throw await busy(fleet.db, host);
  const gate = new HeldGate(fleet, claim);
  try {
    return await work(gate);
  } finally {
    await gate.release();
  }
}

/** A resumed job waits for the lease of its last worker to lapse. Any other finds the host busy. */
export function withJobGate<Result>(
  fleet: GateKeeper,
  { host, resumed, signal }: Job<unknown>,
  purpose: string,
  work: (gate: HeldGate) => Promise<Result>,
): Promise<Result> {
  const waitMs = resumed ? fleet.timing.leaseMs : 0;
  return withGate(fleet, { host, purpose, waitMs, signal }, work);
}

export async function pruneGates(db: Db): Promise<void> {
  await db
    .deleteFrom('gates')
    .where('operation_id', 'is', null)
    .where('expires_at', '<', fromNow(-60 * 60_000))
    .execute();
}
