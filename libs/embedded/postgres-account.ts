import { open, stat } from 'node:fs/promises';
import { SetupError } from './errors.ts';
import { isRoot } from './ownership.ts';
import { run, type RunOptions } from './run.ts';
import { toolEnv } from './search-path.ts';

/** How Postgres's programs are spawned so that they can work in one directory. */
export interface PostgresAccount {
  spawnOptions: Pick<RunOptions, 'uid' | 'gid' | 'inheritFd'>;
  /** The directory as those programs must name it, if not by its own path. */
  dirAlias?: string;
  /** Call once they have started. */
  release(): Promise<void>;
}

/**
 * Postgres refuses to run as root, so root gives `dir` to an unprivileged account. That account
 * reaches it through an inherited descriptor, which lets every parent (such as /root) stay closed.
 */
export async function postgresAccount(dir: string): Promise<PostgresAccount> {
  if (!isRoot()) return { spawnOptions: {}, release: async () => {} };
  if (process.platform !== 'linux') {
    throw new SetupError('Postgres does not run as root here. Run Drover as an ordinary user.');
  }
  const { uid, gid } = await unprivilegedIds();
  if ((await stat(dir)).uid !== uid)
    await run(['chown', '-hR', `${uid}:${gid}`, dir], { env: toolEnv() });
  const handle = await open(dir);
  return {
    spawnOptions: { uid, gid, inheritFd: handle.fd },
    dirAlias: '/proc/self/fd/3',
    release: () => handle.close(),
  };
}

async function unprivilegedIds(): Promise<{ uid: number; gid: number }> {
  for (const account of ['postgres', 'nobody']) {
    const description = await run(['id', account], { env: toolEnv() }).catch(() => '');
    const ids = /^uid=(\d+).*? gid=(\d+)/.exec(description);
    if (ids) return { uid: Number(ids[1]), gid: Number(ids[2]) };
  }
  throw new SetupError(
    'Postgres does not run as root, and there is no "postgres" or "nobody" account. ' +
      'Run: useradd --system postgres',
  );
}
