import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { quote } from 'shlex';
import { expect, onTestFinished } from 'vitest';
import { Exit } from '#cli/terminal/exit';
import type { TestFleet } from '#test/support/fleet';
import { DROVER } from '#test/support/replica';

export interface Ended {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** A process whose output can be watched while it runs. It ends with the test. */
export class Running {
  stdout = '';
  stderr = '';
  readonly child: ChildProcessWithoutNullStreams;
  readonly ended: Promise<Ended>;

  constructor([program = '', ...args]: string[], env: NodeJS.ProcessEnv) {
    this.child = spawn(program, args, { env: { PATH: process.env.PATH, ...env } });
    this.child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    // A command that refuses its input stops reading it.
    this.child.stdin.on('error', () => {});
    this.ended = once(this.child, 'close').then(([status]) => ({
      status,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
    onTestFinished(() => void this.child.kill('SIGKILL'));
  }

  async shows(text: string, timeout = 20_000) {
    await expect.poll(() => this.stdout + this.stderr, { timeout }).toContain(text);
  }

  async answer(question: string, keys: string) {
    await this.shows(question);
    this.child.stdin.write(keys);
    return this.ended;
  }
}

/** Runs the built command. The settings are read at each run, so they may come from a hook. */
export class Cli {
  constructor(private readonly settings: () => NodeJS.ProcessEnv) {}

  static of(fleet: TestFleet) {
    return new Cli(() => ({
      HOME: fleet.dir,
      DROVER_DATA_DIR: join(fleet.dir, 'data'),
      DROVER_URL: fleet.live[0]!.url,
      DROVER_TOKEN: fleet.token,
    }));
  }

  with(changes: NodeJS.ProcessEnv) {
    return new Cli(() => ({ ...this.settings(), ...changes }));
  }

  start(...args: string[]) {
    return new Running([process.execPath, DROVER, ...args], this.settings());
  }

  /** Runs it on a real terminal, whose screen is the result's `stdout`. */
  onTerminal(...args: string[]) {
    const command = [process.execPath, DROVER, ...args];
    const script =
      process.platform === 'darwin'
        ? ['script', '-q', '/dev/null', ...command]
        : ['script', '-qec', `exec ${command.map(quote).join(' ')}`, '/dev/null'];
    return new Running(script, this.settings());
  }

  feed(input: string, ...args: string[]) {
    const running = this.start(...args);
    running.child.stdin.end(input);
    return running.ended;
  }

  run(...args: string[]) {
    return this.feed('', ...args);
  }

  /** The stdout of a run that must succeed. */
  async ok(...args: string[]) {
    const { status, stdout, stderr } = await this.run(...args);
    expect(status, stderr).toBe(0);
    return stdout;
  }

  /** The stderr of a run that must fail. */
  async refusal(...args: string[]) {
    const { status, stdout, stderr } = await this.run(...args);
    expect(Object.values(Exit), stdout + stderr).toContain(status);
    return stderr;
  }

  async json(...args: string[]) {
    return JSON.parse(await this.ok(...args, '--json'));
  }

  async rows(...args: string[]) {
    const lines = (await this.ok(...args)).split('\n').slice(0, -1);
    return lines.map((line) => line.split('\t'));
  }
}
