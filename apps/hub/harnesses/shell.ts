import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { headline } from '#hub/history/text';
import type { Catalog } from './catalog.ts';
import type { Harness } from './harness.ts';

const TERM_TO_KILL_MS = 2000;
const BACKGROUND_LINGER_MS = 250;
const KILLED_EXIT_CODE = 137;

/**
 * A script that runs the command in $1. Descriptor 3 is connected to the session's process, and carries the exit
 * status. When it closes, the first line kills the process group, so no command outlives even a killed session. `cat`
 * gives the command a real pipe, because /dev/stderr cannot be opened on Node's sockets. The traps let the script
 * survive a TERM that is meant for the command.
 */
const SUPERVISOR = `
(trap '' TERM; read -r _ <&3; kill -KILL 0) >/dev/null &
trap : TERM
{ trap : TERM; (exec /bin/sh -c -- "$1" 2>&1 3>&-); echo $? >&3; } | { trap '' TERM; cat; }
`;

/** Each turn is one command, run in a fresh shell with the keys that are stored then. */
export function shellHarness(cwd: string, { keys, masks }: Catalog): Harness {
  return {
    async runTurn({ text: command }, report, interrupted) {
      if (!existsSync(cwd)) throw new Error(`${cwd} no longer exists. Create it and try again.`);
      const env = { ...process.env, ...keys.environment() };
      const shown = masks.current.text(command);
      const tool = report.startTool({
        toolName: 'shell',
        description: headline(shown),
        argumentsJson: JSON.stringify({ command: shown }),
      });
      const exitCode = await runCommand(
        command,
        { cwd, env },
        (bytes) => tool.write(bytes),
        interrupted,
      );
      const ownStatus = exitCode === 0 ? 'completed' : 'failed';
      tool.finish({ status: interrupted.aborted ? 'interrupted' : ownStatus, exitCode });
      return 'completed';
    },
  };
}

async function runCommand(
  command: string,
  place: { cwd: string; env: NodeJS.ProcessEnv },
  onOutput: (bytes: Buffer) => void,
  interrupted: AbortSignal,
): Promise<number> {
  const child = spawn('/bin/sh', ['-c', SUPERVISOR, 'sh', command], {
    ...place,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
  });
  await once(child, 'spawn');
  const output = child.stdout as Readable;
  const lifeline = child.stdio[3] as Readable;

  const timers: NodeJS.Timeout[] = [];
  const signalGroup = (signal: NodeJS.Signals): void => {
    try {
      process.kill(-Number(child.pid), signal);
    } catch {
      // The group has already ended.
    }
  };
  const stop = (): void => {
    signalGroup('SIGTERM');
    timers.push(setTimeout(() => signalGroup('SIGKILL'), TERM_TO_KILL_MS));
  };
  interrupted.addEventListener('abort', stop);
  if (interrupted.aborted) stop();

  let exitCode = KILLED_EXIT_CODE;
  lifeline.once('data', (status: Buffer) => {
    exitCode = Number(status.toString());
    // A background job that holds the output open would otherwise keep the turn running.
    timers.push(setTimeout(stop, BACKGROUND_LINGER_MS));
  });
  const closed = once(child, 'close');
  try {
    for await (const bytes of output) onOutput(bytes as Buffer);
  } finally {
    signalGroup('SIGKILL');
    await closed;
    interrupted.removeEventListener('abort', stop);
    for (const timer of timers) clearTimeout(timer);
  }
  return exitCode;
}
