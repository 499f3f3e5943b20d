import { Kysely, PostgresDialect, sql, type Transaction } from 'kysely';
import pg from 'pg';
import { DroverError } from '#api/error';
import type { Database } from './schema.ts';

export type Db = Kysely<Database>;
export type Tx = Transaction<Database>;

const CONNECT_TIMEOUT_MS = 5_000;
const QUERY_TIMEOUT_MS = 15_000;
const IDLE_TRANSACTION_TIMEOUT_MS = 3_000;

/** Connection trouble, shutdown, exhausted resources, and an idle transaction that was ended. */
const UNAVAILABLE_SQLSTATE = /^(08|53|57P|25P03)/;

function storeUnavailable(cause: Error): DroverError {
  return new DroverError(
    'store_unavailable',
    `Postgres is not answering (${cause.message || 'no connection'}).`,
    'Check the database, then try again.',
  );
}

/** A pool client whose transport failures become `store_unavailable`. */
function guarded(client: pg.PoolClient): pg.PoolClient {
  let broken = false;
  const query = async (text: string, values: unknown[]): Promise<pg.QueryResult> => {
    try {
      if (broken) throw new Error('the connection was lost');
      return await client.query(text, values);
    } catch (error) {
      if (error instanceof pg.DatabaseError && !UNAVAILABLE_SQLSTATE.test(error.code ?? '')) {
        throw error;
      }
      // A query that timed out may still be running, so its connection must not be reused.
      broken = true;
      throw storeUnavailable(error as Error);
    }
  };
  return { query, release: () => client.release(broken) } as pg.PoolClient;
}

/** pg verifies in these modes too, but warns that its next version will not. */
function alwaysVerifying(url: string): string {
  return url.replace(/(?<=[?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/, 'verify-full');
}

/**
 * Drover's queries are small. For one that was overestimated, compiling takes half a second, and
 * starting parallel workers longer than the query.
 */
function planForSmallQueries(client: pg.ClientBase): unknown {
  // The pool waits for this, although its types do not say so.
  return client.query('set jit = off; set max_parallel_workers_per_gather = 0');
}

export function openDatabase(url: string, options: { queryTimeoutMs?: number } = {}): Db {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: alwaysVerifying(url),
    application_name: 'drover',
    max: 10,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: options.queryTimeoutMs ?? QUERY_TIMEOUT_MS,
    keepAlive: true,
    onConnect: planForSmallQueries,
    types,
  });
  // The pool reports errors of idle clients only, and an unheard one ends the process. Either
  // way the next query fails and says why.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));

  const connect = async (): Promise<pg.PoolClient> => {
    try {
      return guarded(await pool.connect());
    } catch (error) {
      throw storeUnavailable(error as Error);
    }
  };
  return new Kysely({ dialect: new PostgresDialect({ pool: { connect, end: () => pool.end() } }) });
}

/** Postgres ends the transaction if this process freezes in it, so its locks cannot be stranded. */
export function transact<Result>(db: Db, work: (tx: Tx) => Promise<Result>): Promise<Result> {
  return db.transaction().execute(async (tx) => {
    await sql`set local idle_in_transaction_session_timeout = ${sql.lit(IDLE_TRANSACTION_TIMEOUT_MS)}`.execute(
      tx,
    );
    return work(tx);
  });
}

/** Serialises transactions that name the same key, until this one ends. */
export async function lockUntilCommit(tx: Tx, key: string): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtextextended(${`drover:${key}`}, 0))`.execute(tx);
}

/** Keeps `lockUntilCommit` waiting until this transaction ends. False if one has the key now. */
export async function tryShareUntilCommit(tx: Tx, key: string): Promise<boolean> {
  const { rows } = await sql<{ taken: boolean }>`select
    pg_try_advisory_xact_lock_shared(hashtextextended(${`drover:${key}`}, 0)) as taken`.execute(tx);
  return rows[0]?.taken === true;
}
