import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startServerProcess } from '#embedded/server-process';
import { DIST_DIR } from './workspace.ts';

const DROVER = join(DIST_DIR, 'drover.js');
const LISTENING = /^\{.*"msg":"listening".*\}$/m;
const BOOTSTRAP_TIMEOUT_MS = 2 * 60_000;
/** The database is about to be thrown away, so there is nothing to shut down gracefully for. */
const KILL = { code: '[ -z "$server" ] || kill -s KILL "$server"', args: [] };

export interface Replica {
  name: string;
  url: string;
  pid: number;
  /** Sends SIGKILL and waits for the process to end. */
  kill(this: void): Promise<void>;
}

/** Runs `drover serve` as a process that cannot outlive this one. */
export async function startReplica(
  name: string,
  workspace: string,
  settings: NodeJS.ProcessEnv,
): Promise<Replica> {
  const logFile = join(workspace, `${name}.log`);
  const server = await startServerProcess({
    name: `Replica ${name}`,
    command: [process.execPath, DROVER, 'serve'],
    options: { cwd: workspace, env: { ...settings, DROVER_REPLICA_NAME: name } },
    logFile,
    readyLine: LISTENING,
    stopScript: KILL,
  });
  const [line = ''] = LISTENING.exec(await readFile(logFile, 'utf8')) ?? [];
  const { url, pid } = JSON.parse(line) as { url: string; pid: number };
  return { name, url, pid, kill: () => server.stop() };
}

export async function bootstrapAdmin(settings: NodeJS.ProcessEnv): Promise<string> {
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [DROVER, 'token', 'bootstrap', '--json'],
    { env: settings, timeout: BOOTSTRAP_TIMEOUT_MS },
  );
  return (JSON.parse(stdout) as { token: string }).token;
}
