import pg from 'pg';
import { DroverError } from '#api/error';
import { type Query, SET_FOR_SESSION, withLocalSettings } from './session-settings.ts';
import { readTls, type Tls } from './tls.ts';

const DEFAULT_SIZE = 10;
export const CONNECT_TIMEOUT_MS = 5_000;
const QUERY_TIMEOUT_MS = 15_000;

/** Connection trouble, shutdown, exhausted resources, and an idle transaction that was ended. */
const UNAVAILABLE_SQLSTATE = /^(08|53|57P|25P03)/;
const READ_ONLY_SQLSTATE = '25006';
const DEADLOCK_SQLSTATE = '40P01';
const NO_TLS = 'The server does not support SSL connections';

export interface PoolOptions {
  queryTimeoutMs?: number;
  size?: number;
  /** Accepts a standby. */
  onlyReads?: boolean;
}

export class ReadOnlyDatabase extends DroverError {
  constructor() {
    super(
      'store_unavailable',
      'Postgres is read-only: it is a standby, or default_transaction_read_only is on.',
      'Wait for the failover to end, or point DATABASE_URL at the primary.',
    );
  }
}

/** A migration that locks several tables can cause one. The transaction changed nothing. */
export class Deadlock extends DroverError {
  constructor() {
    super('store_unavailable', 'Postgres ended a transaction to break a deadlock.', 'Try again.');
  }
}

export function storeUnavailable(...causes: Error[]): DroverError {
  const reasons = new Set(causes.map(({ message }) => message || 'no connection'));
  if (reasons.size > 1) reasons.delete(NO_TLS);
  return new DroverError(
    'store_unavailable',
    `Postgres is not answering (${[...reasons].join('; ')}).`,
    'Check the database, then try again.',
  );
}

/** The handshake failed, or the server takes this client only with TLS or only without. */
function concernsTls(error: Error): boolean {
  const { code } = error as { code?: string };
  return code === '28000' || /SSL|TLS|certificate/.test(error.message);
}

/** Gives Kysely connections that can write, have Drover's settings, and fail as `store_unavailable`. */
export class ConnectionPool {
  readonly #tls: Tls;
  readonly #onlyReads: boolean;
  /** One for each way to connect that `sslmode` allows, with TLS or without. */
  readonly #pools: pg.Pool[];
  readonly #behindPooler = new WeakSet<pg.ClientBase>();
  /** The connections opened since a write was last refused. The others may still lead to a demoted primary. */
  #current = new WeakSet<pg.ClientBase>();

  constructor(url: string, options: PoolOptions) {
    const { queryTimeoutMs = QUERY_TIMEOUT_MS, size = DEFAULT_SIZE, onlyReads = false } = options;
    this.#tls = readTls(url);
    this.#onlyReads = onlyReads;
    const types = new pg.TypeOverrides();
    types.setTypeParser(pg.types.builtins.INT8, Number);
    this.#pools = this.#tls.attempts.map((ssl) => {
      const pool = new pg.Pool({
        connectionString: this.#tls.url,
        ssl,
        sslnegotiation: ssl ? this.#tls.negotiation : 'postgres',
        application_name: 'drover',
        max: size,
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        query_timeout: queryTimeoutMs,
        keepAlive: true,
        // The pool waits for this, although its types do not say so.
        onConnect: (client): unknown => this.#prepare(client),
        types,
      });
      // The pool reports errors of idle clients only, and an error without a listener ends the process. The next query
      // fails and says why.
      return pool.on('error', () => {});
    });
  }

  async connect(): Promise<pg.PoolClient> {
    const failures: Error[] = [];
    // The pool with open connections is known to work, so it goes first.
    for (const pool of this.#pools.toSorted((a, b) => b.totalCount - a.totalCount)) {
      try {
        return this.#guarded(await this.#take(pool));
      } catch (error) {
        if (error instanceof ReadOnlyDatabase) throw error;
        failures.push(error as Error);
        if (!concernsTls(error as Error)) break;
      }
    }
    throw storeUnavailable(...failures);
  }

  async end(): Promise<void> {
    await Promise.all(this.#pools.map((pool) => pool.end()));
  }

  async #take(pool: pg.Pool): Promise<pg.PoolClient> {
    for (;;) {
      const mayDial = pool.idleCount === 0 && pool.totalCount < pool.options.max;
      if (mayDial && pool.options.ssl) pool.options.ssl = this.#tls.options();
      const client = await pool.connect();
      if (this.#current.has(client)) return client;
      client.release(true);
    }
  }

  async #prepare(client: pg.ClientBase): Promise<void> {
    client.on('error', () => {});
    const { rows } = await client.query<{ pid: number; writable: boolean }>(
      `select pg_backend_pid() as pid, current_setting('transaction_read_only') = 'off' as writable`,
    );
    if (!rows[0]?.writable && !this.#onlyReads) throw new ReadOnlyDatabase();
    // A pooler invents the process id that it reports, since a client has no server process of its own.
    const { processID } = client as pg.ClientBase & { processID: number };
    if (rows[0]?.pid === processID) await client.query(SET_FOR_SESSION);
    else this.#behindPooler.add(client);
    this.#current.add(client);
  }

  #guarded(client: pg.PoolClient): pg.PoolClient {
    let failure: DroverError | undefined;
    const query: Query = async (text, values) => {
      if (failure) throw failure;
      try {
        return await client.query(text, values);
      } catch (error) {
        const code = error instanceof pg.DatabaseError ? (error.code ?? '') : undefined;
        if (code === READ_ONLY_SQLSTATE) {
          this.#current = new WeakSet();
          throw (failure = new ReadOnlyDatabase());
        }
        if (code === DEADLOCK_SQLSTATE) throw new Deadlock();
        if (code !== undefined && !UNAVAILABLE_SQLSTATE.test(code)) throw error;
        // A query that timed out may still be running, so its connection must not be reused.
        throw (failure = storeUnavailable(error as Error));
      }
    };
    return {
      query: this.#behindPooler.has(client) ? withLocalSettings(query) : query,
      release: () => client.release(failure !== undefined),
    } as pg.PoolClient;
  }
}
