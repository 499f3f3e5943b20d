import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import type { AgentLaunch } from '#hub/harnesses/catalog';
import type { KeyMasks } from '#hub/keys/masks';

const KEPT_STDERR_CHARACTERS = 16 * 1024;
const QUOTED_STDERR_CHARACTERS = 2000;
/** Something that escaped the watchdog may hold the agent's pipes open. */
const PIPE_LINGER_MS = 1000;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASSWORD/i;
const MIN_SECRET_LENGTH = 8;

/**
 * A script that reads the agent's process group id, and kills the group when its stdin closes, which happens however
 * this process dies. Agents run commands in separate groups, so where /proc exists it also kills every process that
 * inherited the marker in $1.
 */
const WATCHDOG = `
mark=$1
read -r group; read -r _
marked() { grep -lsF -e "$mark" /proc/[0-9]*/environ | cut -d/ -f3; }
signal() { kill -s "$1" -- \${group:+"-$group"} $(marked); }
remains() { if [ -e /proc/self/environ ]; then [ -n "$(marked)" ]; else signal 0; fi; }
signal TERM
rounds=0
while remains && [ $((rounds += 1)) -le 20 ]; do sleep 0.1; done
signal KILL
rounds=0
while remains && [ $((rounds += 1)) -le 5 ]; do signal KILL; done
`;

/** An agent's program, and everything that it starts. */
export class AgentProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves with how the program ended, once all its processes have exited. */
  readonly ended: Promise<string>;
  readonly #lifeline: Writable;
  readonly #secrets: string[];
  readonly #masks: KeyMasks;
  #stderr = '';

  constructor({ program, args, env, masks }: AgentLaunch, cwd: string) {
    this.#masks = masks;
    // The longest first, since one may be part of another.
    this.#secrets = Object.entries(env)
      .flatMap(([name, value = '']) =>
        SECRET_NAME.test(name) && value.length >= MIN_SECRET_LENGTH ? value : [],
      )
      .sort((a, b) => b.length - a.length);
    const mark = randomUUID();
    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'agent-watchdog', mark], {
      cwd: '/',
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const swept = new Promise((resolve) => watchdog.on('exit', resolve).on('error', resolve));
    this.#lifeline = watchdog.stdin.on('error', () => {});
    try {
      this.child = spawn(program, args, {
        cwd,
        detached: true,
        env: { ...env, PWD: cwd, DROVER_AGENT_MARK: mark },
      });
    } catch (error) {
      this.#lifeline.end();
      throw error;
    }
    const { child } = this;
    this.#lifeline.write(`${child.pid ?? ''}\n`);
    child.stdin.on('error', () => {});
    child.stderr.setEncoding('utf8').on('data', (text: string) => this.noteOutput(text));

    const closed = new Promise((resolve) => child.on('close', resolve));
    this.ended = new Promise<string>((resolve) => {
      child.on('error', (error) => resolve(`could not be run (${error.message})`));
      child.on('exit', (code, signal) => resolve(`exited with ${signal ?? `status ${code}`}`));
    }).then(async (how) => {
      this.#lifeline.end();
      await swept;
      await Promise.race([closed, sleep(PIPE_LINGER_MS)]);
      child.stdout.destroy();
      child.stderr.destroy();
      return how;
    });
  }

  /** Keeps text that the agent wrote outside the protocol. */
  noteOutput(text: string): void {
    this.#stderr = (this.#stderr + text).slice(-KEPT_STDERR_CHARACTERS);
  }

  /** An error with `message` and the end of the agent's stderr. Anyone who can read the session will see it. */
  explain(message: string): Error {
    const said = this.redact(stripVTControlCharacters(this.#stderr)).trim();
    const quoted = said && `\nIts stderr ends:\n${said.slice(-QUOTED_STDERR_CHARACTERS)}`;
    return new Error(this.redact(message) + quoted);
  }

  stop(): Promise<string> {
    this.child.stdin.end();
    this.#lifeline.end();
    return this.ended;
  }

  /** Call this before truncating, which could leave a partial secret that no longer matches. */
  redact(text: string): string {
    const masked = this.#masks.current.text(text);
    return this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), masked);
  }
}
