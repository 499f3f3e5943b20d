// The files of a Postgres cluster: creating them, and deciding which Postgres can open them.
import { existsSync } from 'node:fs';
import { chown, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ignoreMissing, SetupError } from './errors.ts';
import { findProgram, type Program, requireProgram } from './locate.ts';
import type { PostgresAccount } from './postgres-account.ts';
import { run } from './run.ts';

export const ROLE = 'drover';
export const DATA = 'data';

/** A Postgres of the major version that made the cluster in `serverDir`, or any for a new one. */
export async function programForCluster(serverDir: string): Promise<Program> {
  const dataDir = join(serverDir, DATA);
  const recorded = await readFile(join(dataDir, 'PG_VERSION'), 'utf8').catch(ignoreMissing);
  if (recorded === undefined) return requireProgram('postgres');
  const major = Number.parseInt(recorded, 10);
  const matching = await findProgram('postgres', ({ version }) => version[0] === major);
  if (matching) return matching;
  const { version } = await requireProgram('postgres');
  throw new SetupError(
    `${dataDir} was made by Postgres ${major}, but the one installed is ${version[0]}. ` +
      `Install Postgres ${major} beside it, or convert the directory with pg_upgrade.`,
  );
}

export interface ClusterSpec {
  serverDir: string;
  program: Program;
  account: PostgresAccount;
  password: string;
  durable: boolean;
}

/** Built under another name and renamed, so that an interrupted first start leaves no cluster. */
export async function createClusterIfNew(spec: ClusterSpec): Promise<void> {
  const { serverDir, program, account } = spec;
  if (existsSync(join(serverDir, DATA))) return;
  const staging = `${DATA}.${process.pid}`;
  const passwordFile = `password.${process.pid}`;
  const removeLeftovers = async (): Promise<void> => {
    for (const name of [staging, passwordFile]) {
      await rm(join(serverDir, name), { recursive: true, force: true });
    }
  };
  const seenByPostgres = account.dirAlias ?? serverDir;
  const { uid = -1, gid = -1 } = account.spawnOptions;

  await removeLeftovers();
  try {
    await writeFile(join(serverDir, passwordFile), spec.password, { mode: 0o600, flag: 'wx' });
    await chown(join(serverDir, passwordFile), uid, gid);
    await run(
      [
        join(dirname(program.path), 'initdb'),
        `--pgdata=${join(seenByPostgres, staging)}`,
        `--pwfile=${join(seenByPostgres, passwordFile)}`,
        `--username=${ROLE}`,
        // The socket is guarded by its directory.
        '--auth-local=trust',
        '--auth-host=scram-sha-256',
        // Byte order survives a libc upgrade; the character type folds case beyond ASCII.
        '--encoding=UTF8',
        '--locale=C',
        `--lc-ctype=${process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8'}`,
        ...(spec.durable ? [] : ['--no-sync']),
      ],
      { cwd: '/', env: program.env, ...account.spawnOptions },
    );
    await rename(join(serverDir, staging), join(serverDir, DATA));
  } finally {
    await removeLeftovers();
  }
}

/**
 * After a crash, the pid in a lock file may be a zombie or, in a restarted container, some other
 * process. Postgres would take either for a running server and never start again.
 */
export async function removeStaleLock(lockFile: string): Promise<void> {
  if (process.platform !== 'linux') return;
  const lock = await readFile(lockFile, 'utf8').catch(ignoreMissing);
  if (!lock) return;
  const pid = Math.abs(Number.parseInt(lock, 10));
  const commandLine = await readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => undefined);
  if (commandLine === undefined) return;
  const [executable = ''] = commandLine.split('\0');
  if (!executable.includes('postgres')) await rm(lockFile, { force: true });
}
