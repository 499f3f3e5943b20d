import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const DROVER = fileURLToPath(new URL('../../dist/drover.js', import.meta.url));

/** A real `drover serve` process. */
export class Replica {
  url = '';
  /** Of the second listener, if it has one. */
  webUrl = '';
  /** Everything it has written, standard error included. */
  output = '';
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;
  readonly listening: Promise<this>;

  constructor(
    readonly name: string,
    env: NodeJS.ProcessEnv,
    args: string[] = [],
    program = DROVER,
  ) {
    this.child = spawn(process.execPath, [program, 'serve', ...args], {
      env: {
        PATH: process.env.PATH,
        DROVER_LISTEN: '127.0.0.1:0',
        DROVER_REPLICA_NAME: name,
        ...env,
      },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.exited = once(this.child, 'close').then(([code]) => code);
    this.child.stderr!.on('data', (chunk) => (this.output += chunk));
    this.listening = new Promise((resolve, reject) => {
      createInterface(this.child.stdout!).on('line', (line) => {
        this.output += `${line}\n`;
        const entry = JSON.parse(line);
        if (entry.msg !== 'listening') return;
        this.url = entry.url;
        this.webUrl = entry.webUrl ?? '';
        resolve(this);
      });
      void this.exited.then((code) =>
        reject(new Error(`${name} exited (${code}): ${this.output}`)),
      );
    });
    this.listening.catch(() => {});
  }

  get isRunning() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Log lines at level error, each of which means a bug. */
  get errors() {
    return this.output
      .split('\n')
      .filter((line) => line && !/^\{"level":"(debug|info|warn)"/.test(line));
  }

  freeze() {
    this.child.kill('SIGSTOP');
  }

  thaw() {
    this.child.kill('SIGCONT');
  }

  kill() {
    this.child.kill('SIGKILL');
    return this.exited;
  }

  stop() {
    this.child.kill('SIGTERM');
    return this.exited;
  }
}
