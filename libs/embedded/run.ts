import { spawn, type SpawnOptions } from 'node:child_process';
import { lastLines, SetupError } from './errors.ts';

const MAX_OUTPUT_CHARS = 64 * 1024;
const DEFAULT_TIMEOUT_MS = 60_000;

export type Command = readonly [program: string, ...args: string[]];

export interface RunOptions extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'> {
  /** What errors call the command, when its first word is only a wrapper. */
  label?: string;
  timeoutMs?: number;
  /** Becomes descriptor 3 of the child. */
  inheritFd?: number;
}

/** Runs a command to its end and returns the last of its stdout and stderr, interleaved. */
export function run([program, ...args]: Command, options: RunOptions = {}): Promise<string> {
  const { label = program, timeoutMs = DEFAULT_TIMEOUT_MS, inheritFd, ...spawnOptions } = options;
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, {
      ...spawnOptions,
      stdio: ['ignore', 'pipe', 'pipe', inheritFd ?? 'ignore'],
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        output = (output + text).slice(-MAX_OUTPUT_CHARS);
      });
    }
    const fail = (what: string): void => {
      clearTimeout(deadline);
      reject(new SetupError(`${label} ${what}\n${lastLines(output)}`.trim()));
    };
    const deadline = setTimeout(() => {
      child.kill('SIGKILL');
      // A grandchild may still hold the pipes.
      child.stdout?.destroy();
      child.stderr?.destroy();
      fail(`did not finish in ${timeoutMs / 1000} s.`);
    }, timeoutMs);
    child.on('error', (error) => fail(`could not be run (${error.message}).`));
    child.on('close', (status, signal) => {
      clearTimeout(deadline);
      if (status === 0) resolve(output);
      else fail(`failed (${signal ?? `exit status ${status}`}).`);
    });
  });
}

export function succeeds(command: Command, options?: RunOptions): Promise<boolean> {
  return run(command, options).then(
    () => true,
    () => false,
  );
}
