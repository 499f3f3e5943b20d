import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { rememberedPassword, rememberedPort, shortSocketDir, waitUntilVacant } from './endpoint.ts';
import { makePrivateDir } from './ownership.ts';
import { LOOPBACK } from './ports.ts';
import { postgresAccount } from './postgres-account.ts';
import {
  createClusterIfNew,
  DATA,
  programForCluster,
  removeStaleLock,
  ROLE,
} from './postgres-cluster.ts';
import { type ServerProcess, type ServerSpec, startServerProcess } from './server-process.ts';
import { stopBySignal } from './watchdog.ts';

const DATABASE = 'drover';
/** Without TCP, the port only names the socket. */
const SOCKET_PORT = 5432;
const SOCKET_NAME = `.s.PGSQL.${SOCKET_PORT}`;
const QUERY_TIMEOUT_MS = 30_000;
const START_ATTEMPTS = 20;
const START_RETRY_MS = 250;

export interface PostgresOptions {
  /** False turns fsync off, for data that need not survive a power cut. */
  durable?: boolean;
  /** Listen on a loopback port, with a password, instead of a unix socket. */
  tcp?: boolean;
}

export interface PrivatePostgres {
  url: string;
  stop(this: void): Promise<void>;
}

/** Starts Postgres in `dir`, creating the cluster if need be. The same `dir` gives the same URL. */
export async function startPostgres(
  dir: string,
  { durable = true, tcp = false }: PostgresOptions = {},
): Promise<PrivatePostgres> {
  const home = await makePrivateDir(dir);
  // Belongs to the account that Postgres runs under, while `home` stays the caller's.
  const serverDir = await makePrivateDir(join(home, 'server'));
  const program = await programForCluster(serverDir);
  const password = await rememberedPassword(home);
  const port = tcp ? await rememberedPort(home) : SOCKET_PORT;
  const socketDir = await shortSocketDir(serverDir, SOCKET_NAME);
  const urlOf = (database: string): string =>
    tcp
      ? `postgresql://${ROLE}:${password}@${LOOPBACK}:${port}/${database}`
      : `postgresql://${ROLE}@localhost:${port}/${database}?host=${encodeURIComponent(socketDir.path)}`;

  await waitUntilVacant(home, tcp ? { port } : { path: join(socketDir.path, SOCKET_NAME) });
  await removeStaleLock(join(serverDir, DATA, 'postmaster.pid'));
  await removeStaleLock(join(serverDir, `${SOCKET_NAME}.lock`));

  const account = await postgresAccount(serverDir);
  const settings = {
    port,
    listen_addresses: tcp ? LOOPBACK : '',
    unix_socket_directories: tcp ? '' : quoteListItem(account.dirAlias ?? socketDir.path),
    unix_socket_permissions: '0700',
    max_connections: 300,
    log_checkpoints: 'off',
    ...(!durable && { fsync: 'off', full_page_writes: 'off' }),
  };
  let server: ServerProcess;
  try {
    await createClusterIfNew({ serverDir, program, account, password, durable });
    server = await startOncePredecessorIsGone({
      name: 'Postgres',
      command: [
        program.path,
        '-D',
        join(account.dirAlias ?? serverDir, DATA),
        ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`),
      ],
      options: { cwd: '/', env: program.env, ...account.spawnOptions },
      logFile: join(home, 'postgres.log'),
      readyLine: /database system is ready to accept (read.only )?connections/,
      // A fast shutdown: TERM would wait for clients to leave.
      stopScript: stopBySignal('INT'),
    });
  } finally {
    await account.release();
  }

  async function stop(): Promise<void> {
    await server.stop();
    await socketDir.release();
  }
  try {
    await createDatabaseIfNew(urlOf('postgres'));
  } catch (error) {
    await stop();
    throw error;
  }
  return { url: urlOf(DATABASE), stop };
}

/** The backends of a Postgres that was killed hold its shared memory until they notice. */
async function startOncePredecessorIsGone(spec: ServerSpec): Promise<ServerProcess> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await startServerProcess(spec);
    } catch (error) {
      const blocked = /pre-existing shared memory|lock file .* already exists/.test(String(error));
      if (!blocked || attempt === START_ATTEMPTS) throw error;
      await sleep(START_RETRY_MS);
    }
  }
}

async function createDatabaseIfNew(adminUrl: string): Promise<void> {
  const client = new pg.Client({
    connectionString: adminUrl,
    ssl: false,
    connectionTimeoutMillis: QUERY_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
  });
  // A lost connection also fails the pending query. Without a listener, it would crash the process.
  client.on('error', () => {});
  try {
    await client.connect();
    const found = await client.query('SELECT 1 FROM pg_database WHERE datname = $1', [DATABASE]);
    if (found.rowCount === 0) await client.query(`CREATE DATABASE ${DATABASE}`);
  } finally {
    await client.end();
  }
}

function quoteListItem(path: string): string {
  return `"${path.replaceAll('"', '""')}"`;
}
