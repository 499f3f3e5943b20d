// A worker's hold on one row. Every write names the epoch, so a worker that was replaced changes nothing.
import { type Kysely, type RawBuilder, type Selectable, sql, type UpdateObject } from 'kysely';
import { repeat } from '#async/repeat';
import type { Db, Tx } from '#store/database';
import type { Database } from '#store/schema';
import { fromNow, NOW } from '#store/values';

/** Another worker has taken over, and this one must stop. */
export class Superseded extends Error {}

export type Table = keyof Database;
export type Row<Name extends Table> = Selectable<Database[Name]>;
type Column<Name extends Table> = keyof Row<Name> & string;
type Values = Record<string, unknown>;

/** Where a table keeps the leases of its rows. */
export interface LeasedTable<Name extends Table> {
  readonly name: Name;
  readonly key: readonly Column<Name>[];
  /** When a worker may next take the row: its time to run, or the end of its lease. */
  readonly dueAt: Column<Name>;
  /** Raised by each claim. Raising it also takes the row away from its worker. */
  readonly epoch: Column<Name>;
  readonly nextEpoch?: RawBuilder<number>;
  /** When `dueAt` was written. This keeps a clock that is set back from prolonging a lease. */
  readonly writtenAt?: Column<Name>;
  /** A row that fails this is not taken, and its worker loses it. */
  readonly isOpen?: RawBuilder<boolean>;
  readonly lostError?: (row: Partial<Row<Name>>) => Superseded;
}

export interface LeaseStore {
  readonly db: Db;
  /** Connections that are kept for renewals. */
  readonly leaseDb?: Db;
  readonly timing: { readonly leaseMs: number };
}

/** Uses the query builder, because keys are not masked in raw SQL. */
function update(db: Db | Tx, table: string, values: Values) {
  return (db as unknown as Kysely<Record<string, Values>>).updateTable(table).set(values);
}

function dueIn<Name extends Table>({ dueAt, writtenAt }: LeasedTable<Name>, ms: number): Values {
  return { [dueAt]: fromNow(ms), ...(writtenAt && { [writtenAt]: NOW }) };
}

function nextEpoch<Name extends Table>(table: LeasedTable<Name>): Values {
  return { [table.epoch]: table.nextEpoch ?? sql`${sql.ref(table.epoch)} + 1` };
}

export function hasKey(columns: readonly string[], values: unknown[]): RawBuilder<boolean> {
  return sql`(${sql.join(columns.map((column) => sql.ref(column)))}) = (${sql.join(values)})`;
}

export function isDue<Name extends Table>(table: LeasedTable<Name>): RawBuilder<boolean> {
  const steppedBack = table.writtenAt ? sql`or ${sql.ref(table.writtenAt)} > ${NOW}` : sql``;
  return sql`(${sql.ref(table.dueAt)} <= ${NOW} ${steppedBack}) and ${table.isOpen ?? sql`true`}`;
}

/** Begins a lease on the row that `which` finds. Returns it with the database's time. */
export async function claim<Name extends Table>(
  { db, timing }: LeaseStore,
  table: LeasedTable<Name>,
  which: RawBuilder<boolean>,
): Promise<(Row<Name> & { now: Date }) | undefined> {
  const row = await update(db, table.name, { ...nextEpoch(table), ...dueIn(table, timing.leaseMs) })
    .where(which)
    .returningAll()
    .returning(NOW.as('now'))
    .executeTakeFirst();
  return row as (Row<Name> & { now: Date }) | undefined;
}

/** Renews a claimed row's lease until it is released, abandoned or lost. */
export class Lease<Name extends Table> {
  readonly #store: LeaseStore;
  readonly #table: LeasedTable<Name>;
  readonly #row: Partial<Row<Name>>;
  readonly #lost = new AbortController();
  readonly #stopRenewing: () => Promise<void>;
  #epoch: number;
  #isRaising = false;
  #isHeld = true;

  constructor(store: LeaseStore, table: LeasedTable<Name>, row: Partial<Row<Name>>) {
    this.#store = store;
    this.#table = table;
    this.#row = row;
    this.#epoch = row[table.epoch] as number;
    // A renewal that fails is tried again. Only finding the row taken ends the lease.
    this.#stopRenewing = repeat(
      store.timing.leaseMs / 4,
      () => this.#renew(),
      () => {},
    );
  }

  get epoch(): number {
    return this.#epoch;
  }

  /** Aborts, with a `Superseded`, when the row is no longer this worker's. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Changes the row, or throws if it is no longer this worker's. */
  async write(change: UpdateObject<Database, Name>, tx?: Tx): Promise<void> {
    if ((await this.#update(change, tx)) === undefined) throw this.#lose();
  }

  /** Continues under a new epoch, so that anything sent under the previous one is refused. */
  async raiseEpoch(): Promise<void> {
    this.#isRaising = true;
    try {
      const epoch = await this.#update({ ...nextEpoch(this.#table), ...this.#renewal() });
      if (epoch === undefined) throw this.#lose();
      this.#epoch = epoch;
    } finally {
      this.#isRaising = false;
    }
  }

  /** Makes the row due again in `afterMs`, unless the lease has ended already. */
  async release(afterMs = 0, change?: UpdateObject<Database, Name>): Promise<void> {
    if (!this.#isHeld) return;
    await this.abandon();
    await this.#update({ ...dueIn(this.#table, afterMs), ...change });
  }

  /** Leaves the lease to run out. */
  abandon(): Promise<void> {
    this.#isHeld = false;
    return this.#stopRenewing();
  }

  #renewal(): Values {
    return dueIn(this.#table, this.#store.timing.leaseMs);
  }

  async #renew(): Promise<void> {
    const epoch = this.#epoch;
    const isRenewed = (await this.#update(this.#renewal(), this.#store.leaseDb)) !== undefined;
    if (!isRenewed && !this.#isRaising && epoch === this.#epoch) this.#lose();
  }

  #lose(): Superseded {
    const { name, lostError } = this.#table;
    const error = lostError?.(this.#row) ?? new Superseded(`a lease in ${name} was lost`);
    this.#lost.abort(error);
    return error;
  }

  /** Returns the row's epoch, if it was still this worker's. */
  async #update(values: Values, db: Db | Tx = this.#store.db): Promise<number | undefined> {
    const { name, key, epoch, isOpen } = this.#table;
    const row = await update(db, name, values)
      .where(hasKey([...key, epoch], [...key.map((column) => this.#row[column]), this.#epoch]))
      .where(isOpen ?? sql<boolean>`true`)
      .returning(sql<number>`${sql.ref(epoch)}`.as('epoch'))
      .executeTakeFirst();
    return row?.epoch;
  }
}
