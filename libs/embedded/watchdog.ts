import { spawn } from 'node:child_process';
import { toolEnv } from './search-path.ts';
import { waitUntil } from './wait.ts';

const STOP_TIMEOUT_MS = 60_000;

// Standard input ends when the owner calls `fire` or dies, so both are handled alike. A line on it means that the
// server has exited, after which its pid may belong to another process.
const PRELUDE = `
server=$1; shift
while read -r _; do server=; done
running() { kill -0 "$1" && ! grep -qs '^State:.Z' "/proc/$1/status"; }
await_exit() {
  polls=0
  while running "$1"; do
    [ $((polls += 1)) -le 1000 ] || return 1
    sleep 0.02
  done
}
`;

/** Shell code that ends `$server`, which is empty if it has exited. `args` become `$1` onwards. */
export interface StopScript {
  code: string;
  args: readonly string[];
}

/** Sends `signal`, and kills the server's process group if that has not ended it in 20 s. */
export function stopBySignal(signal: 'INT' | 'TERM'): StopScript {
  return {
    code: `[ -z "$server" ] || { kill -s "$1" "$server"; await_exit "$server" || kill -s KILL -- "-$server"; }`,
    args: [signal],
  };
}

export interface Watchdog {
  serverExited(): void;
  /** Runs the stop script now. False means it did not finish in time. */
  fire(): Promise<boolean>;
}

/** Starts a small process that stops the server once this process is gone, however it went. */
export function startWatchdog(serverPid: number, script: StopScript): Watchdog {
  const shell = spawn(
    '/bin/sh',
    ['-c', PRELUDE + script.code, 'drover-watchdog', String(serverPid), ...script.args],
    {
      cwd: '/',
      env: toolEnv(),
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    },
  );
  let finished = false;
  const finish = (): void => void (finished = true);
  shell.on('exit', finish).on('error', finish).unref();
  // Writing to a watchdog that someone killed must not crash the owner.
  shell.stdin.on('error', () => {});

  return {
    serverExited() {
      if (shell.stdin.writable) shell.stdin.write('\n');
    },
    fire() {
      shell.stdin.end();
      return waitUntil(() => finished, STOP_TIMEOUT_MS);
    },
  };
}
