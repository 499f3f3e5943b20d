import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { networkInterfaces } from 'node:os';
import { currentUid, isRoot } from '#embedded/ownership';
import { programsDir } from '#embedded/prefixes';
import { makeScratchDir } from '#embedded/scratch';

const DEADLINE_MS = 10 * 60_000;
/** The shell stays as process 1, to reap orphans. All that is left ends with it. */
const ENTER = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@"; exit $?';

/** Runs a command with loopback for a network, a throwaway home, and none of the caller's keys. */
export async function runIsolated(command: string[]): Promise<boolean> {
  const home = await makeScratchDir('drover-agent');
  // An ordinary user has to be root in the namespace to bring up loopback.
  const [becomeRoot, becomeUser] = isRoot()
    ? [[], []]
    : [
        ['--map-root-user'],
        ['unshare', `--map-user=${currentUid()}`, `--map-group=${process.getgid?.()}`],
      ];
  const namespaces = [...becomeRoot, '--net', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const env = { PATH: process.env.PATH, HOME: home, DROVER_PROGRAMS_DIR: programsDir() };
  try {
    const child = spawn(
      'unshare',
      [...namespaces, 'sh', '-c', ENTER, 'sh', ...becomeUser, ...command],
      { cwd: home, env, stdio: ['ignore', 1, 2], timeout: DEADLINE_MS, killSignal: 'SIGKILL' },
    );
    return (await once(child, 'exit'))[0] === 0;
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

export function assertIsolated(): void {
  const interfaces = Object.keys(networkInterfaces()).join();
  const routes = readFileSync('/proc/net/route', 'utf8').trim().split('\n').slice(1);
  if (interfaces === 'lo' && routes.length === 0) return;
  throw new Error('There is a network besides loopback here, so no agent was started.');
}
