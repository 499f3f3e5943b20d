import { type RawBuilder, sql } from 'kysely';
import { hasCode } from '#api/error';
import {
  claim,
  hasKey,
  isDue,
  Lease,
  type LeasedTable,
  type LeaseStore,
  type Row,
  Superseded,
  type Table,
} from './lease.ts';

export interface Signals {
  /** Aborts when the run has ended or lost its row, or a stopping replica will wait no longer. */
  readonly signal: AbortSignal;
  /** Aborts as soon as the replica begins to stop. */
  readonly draining: AbortSignal;
}

export interface Run<Name extends Table> extends Signals {
  /** The row as it was claimed, with the database's time then. */
  readonly row: Row<Name> & { now: Date };
  readonly lease: Lease<Name>;
}

interface QueueOptions<Name extends Table> {
  readonly name: string;
  readonly table: LeasedTable<Name>;
  /** What a due row must also satisfy to be taken. */
  readonly isReady?: RawBuilder<boolean>;
  /** How many rows one replica runs at once. */
  readonly concurrency: number;
  /** When it returns, the row is due again at once, unless it has been finished or put off. */
  run(run: Run<Name>): Promise<void>;
}

export interface Claimed {
  readonly lease: Pick<Lease<Table>, 'lost' | 'release' | 'abandon'>;
  run(signals: Signals): Promise<void>;
}

/** The rows of one table that workers take, each when it is due. */
export interface Queue {
  readonly name: string;
  readonly concurrency: number;
  /** Selects the queue's name, and the id and epoch of each due row, oldest first. */
  due(limit: number): RawBuilder<unknown>;
  claim(store: LeaseStore, id: string, skipLocked: boolean): Promise<Claimed | undefined>;
}

export function defineQueue<Name extends Table>(options: QueueOptions<Name>): Queue {
  const { name, table, concurrency, isReady = sql`true` } = options;
  const key = sql.join(table.key.map((column) => sql.ref(column)));
  const from = sql.table(table.name);
  const mayTake = sql`${isDue(table)} and ${isReady}`;
  return {
    name,
    concurrency,
    due: (limit) => sql`(select ${sql.lit(name)}, concat_ws(' ', ${key}), ${sql.ref(table.epoch)}
      from ${from} where ${mayTake} order by ${sql.ref(table.dueAt)} limit ${limit})`,
    async claim(store, id, skipLocked) {
      const found = sql<boolean>`${hasKey(table.key, id.split(' '))} and ${mayTake}`;
      const unlocked = sql<boolean>`(${key}) =
        (select ${key} from ${from} where ${found} for no key update skip locked)`;
      const row = await claim(store, table, skipLocked ? unlocked : found);
      if (!row) return undefined;
      const lease = new Lease(store, table, row);
      return { lease, run: (signals) => options.run({ ...signals, row, lease }) };
    },
  };
}

/** True if the work was cut short and did not fail, so that another run will take it up. */
export function wasInterrupted(error: unknown, signal: AbortSignal): boolean {
  return signal.aborted || error instanceof Superseded || hasCode(error, 'store_unavailable');
}
