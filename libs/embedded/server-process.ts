import { spawn } from 'node:child_process';
import { open, rename, stat } from 'node:fs/promises';
import { ignoreMissing, lastLines, SetupError } from './errors.ts';
import type { Command, RunOptions } from './run.ts';
import { waitUntil } from './wait.ts';
import { startWatchdog, type StopScript } from './watchdog.ts';

/** Long enough for Postgres to recover from a crash. */
const READY_TIMEOUT_MS = 120_000;
const EXIT_TIMEOUT_MS = 5000;
const LOG_TAIL_BYTES = 64 * 1024;

export interface ServerSpec {
  name: string;
  command: Command;
  options: Omit<RunOptions, 'label' | 'timeoutMs'>;
  logFile: string;
  /** Read from the log, because a probe of the address could be answered by another server. */
  readyLine: RegExp;
  stopScript: StopScript;
}

export interface ServerProcess {
  /** Sends SIGHUP and waits for the ready line to appear again. */
  reload(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a server in a process group of its own, bound to the life of this process. */
export async function startServerProcess(spec: ServerSpec): Promise<ServerProcess> {
  const { name, logFile } = spec;
  const [program, ...args] = spec.command;
  const { inheritFd, ...options } = spec.options;

  await rename(logFile, `${logFile}.previous`).catch(ignoreMissing);
  const log = await open(logFile, 'a', 0o600);
  const child = spawn(program, args, {
    ...options,
    detached: true,
    stdio: ['ignore', log.fd, log.fd, inheritFd ?? 'ignore'],
  });
  const watchdog = child.pid === undefined ? undefined : startWatchdog(child.pid, spec.stopScript);
  let ending: string | undefined;
  child.on('error', (error) => (ending = `could not be run (${error.message})`));
  child.on('exit', (status, signal) => {
    ending = `exited (${signal ?? `status ${status}`})`;
    watchdog?.serverExited();
  });
  child.unref();
  await log.close();

  async function waitUntilReady(logOffset: number): Promise<void> {
    const ready = await waitUntil(
      async () => ending !== undefined || spec.readyLine.test(await readTail(logFile, logOffset)),
      READY_TIMEOUT_MS,
    );
    if (ready && ending === undefined) return;
    throw new SetupError(
      `${name} ${ending ?? `was not ready after ${READY_TIMEOUT_MS / 1000} s`}. ` +
        `Correct what ${logFile} reports, then try again. It ends:\n` +
        lastLines(await readTail(logFile, logOffset)),
    );
  }

  async function stop(): Promise<void> {
    const scriptFinished = (await watchdog?.fire()) ?? true;
    // Does nothing unless the watchdog failed.
    child.kill('SIGKILL');
    if ((await waitUntil(() => ending !== undefined, EXIT_TIMEOUT_MS)) && scriptFinished) return;
    throw new SetupError(`${name} did not stop. End process ${child.pid} and its children.`);
  }

  try {
    await waitUntilReady(0);
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    async reload() {
      const { size } = await stat(logFile);
      child.kill('SIGHUP');
      await waitUntilReady(size);
    },
    stop,
  };
}

async function readTail(path: string, earliest: number): Promise<string> {
  const file = await open(path);
  try {
    const position = Math.max(earliest, (await file.stat()).size - LOG_TAIL_BYTES);
    const { buffer, bytesRead } = await file.read({
      buffer: Buffer.alloc(LOG_TAIL_BYTES),
      position,
    });
    return buffer.toString('utf8', 0, bytesRead);
  } finally {
    await file.close();
  }
}
