import { Kysely, PostgresDialect, sql, type Transaction } from 'kysely';
import { ConnectionPool, type PoolOptions, ReadOnlyDatabase } from './pool.ts';
import { PoolShare } from './pool-share.ts';
import type { Database } from './schema.ts';
import { END_IF_IDLE } from './session-settings.ts';

export type Db = Kysely<Database>;
export type Tx = Transaction<Database>;

function over(pool: ConnectionPool | PoolShare): Db {
  return new Kysely({ dialect: new PostgresDialect({ pool }) });
}

export function openDatabase(url: string, options: PoolOptions = {}): Db {
  return over(new ConnectionPool(url, options));
}

/** The most connections that a replica uses for each purpose. */
const SHARES = { requests: 8, work: 6, leases: 2 };

export interface ReplicaDatabase extends Record<keyof typeof SHARES, Db> {
  requestPool: PoolShare;
}

/** One pool, in shares: neither callers nor jobs can keep a lease from being renewed. */
export function openReplicaDatabase(url: string): ReplicaDatabase {
  const pool = new ConnectionPool(url, { size: SHARES.requests + SHARES.work + SHARES.leases });
  const requestPool = new PoolShare(pool, SHARES.requests);
  return {
    requestPool,
    requests: over(requestPool),
    work: over(new PoolShare(pool, SHARES.work)),
    leases: over(new PoolShare(pool, SHARES.leases)),
  };
}

export async function databaseHealth(db: Db): Promise<'ok' | 'unreachable' | 'read_only'> {
  try {
    const { rows } = await sql<{ writable: boolean }>`select
      current_setting('transaction_read_only') = 'off' as writable`.execute(db);
    return rows[0]?.writable ? 'ok' : 'read_only';
  } catch (error) {
    return error instanceof ReadOnlyDatabase ? 'read_only' : 'unreachable';
  }
}

/** Postgres ends the transaction if this process freezes in it, so its locks cannot be stranded. */
export function transact<Result>(db: Db, work: (tx: Tx) => Promise<Result>): Promise<Result> {
  return db.transaction().execute(async (tx) => {
    await sql.raw(END_IF_IDLE).execute(tx);
    return work(tx);
  });
}

/** Serialises transactions that name the same key, until this one ends. */
export async function lockUntilCommit(tx: Tx, key: string): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtextextended(${`drover:${key}`}, 0))`.execute(tx);
}

/**
 * Takes a shared lock that keeps `lockUntilCommit` waiting until this transaction ends. False if the key is locked now.
 */
export async function tryShareUntilCommit(tx: Tx, key: string): Promise<boolean> {
  const { rows } = await sql<{ taken: boolean }>`select
    pg_try_advisory_xact_lock_shared(hashtextextended(${`drover:${key}`}, 0)) as taken`.execute(tx);
  return rows[0]?.taken === true;
}
