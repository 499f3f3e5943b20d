import { basename } from 'node:path';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import { readSummary } from '#hub/history/session-files';
import { errorCode } from '#hub/host/files';
import { actionUnavailable, conflict } from '#hub/refusals';
import type { SessionLink } from './link.ts';

const EXIT_WAIT_MS = 10_000;
/** The first build of this hub did not record its sessions' processes. */
const UNKNOWN_PID = 0;

/** AppWire's name for one process of one session. */
export interface DaemonIdentity {
  ref: string;
  pid: number;
  startedAt: string;
  generation: string;
}

/** Valid only while the hub is connected to the session, because a process writes this before it listens. */
export function identityIn(directory: string): DaemonIdentity {
  const { boots, process: recorded } = readSummary(directory);
  const current = recorded?.boot === boots ? recorded : undefined;
  return {
    ref: formatRef(LOCAL_SOURCE, basename(directory)),
    pid: current?.pid ?? UNKNOWN_PID,
    startedAt: current?.startedAt ?? '',
    generation: String(boots),
  };
}

export function checkIdentity(expected: DaemonIdentity, actual: DaemonIdentity | undefined): void {
  const fields = ['ref', 'pid', 'startedAt', 'generation'] as const;
  if (fields.every((field) => expected[field] === actual?.[field])) return;
  throw conflict('that process no longer runs this session; call evener/daemon/list again');
}

/** Returns once the process has exited. If its pid is unknown, it can only be asked to shut down. */
export async function killProcess(link: SessionLink, { pid }: DaemonIdentity): Promise<void> {
  try {
    if (pid > UNKNOWN_PID) process.kill(pid, 'SIGKILL');
    // The answer to a shutdown is the link closing.
    else link.call('shutdown', {}).catch(() => {});
  } catch (error) {
    if (errorCode(error) !== 'ESRCH') throw error;
  }
  if (await link.endsWithin(EXIT_WAIT_MS)) return;
  throw actionUnavailable(
    `the session's process is still there after ${EXIT_WAIT_MS / 1000} s; end it on the host`,
  );
}
