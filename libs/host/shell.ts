import { randomBytes } from 'node:crypto';
import { quote } from 'shlex';
import type { ClientChannel } from 'ssh2';
import { DroverError } from '#api/error';
import { unreachable } from '#ssh/connect';
import type { SshPool } from '#ssh/pool';
import common from './scripts/common.sh?raw';

const MAX_OUTPUT_BYTES = 1024 * 1024;
const STDERR_TAIL_CHARS = 8 * 1024;
const SHELL_START_TIMEOUT_MS = 30_000;
const SCRIPT_TIMEOUT_MS = 70_000;

export type Variables = Record<string, string | number | undefined>;
export type Sections = Partial<Record<string, string>>;

export interface RunningScript {
  /** Paused just past the login's own output. Its reader resumes it. */
  readonly channel: ClientChannel;
  readonly mark: string;
  /** The end of what the script has written to standard error. */
  stderr(): string;
}

/** A script ended itself with `fail`. */
export class ScriptFailure extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function commandFailed(host: string, cause: string): DroverError {
  return new DroverError(
    'host_command_failed',
    `A command failed on ${host}: ${cause.trim()}.`,
    'Fix that on the host, then try again.',
  );
}

/**
 * Starts a script under `sh`, whatever the login shell is. The braces keep `sh` from running any of
 * it until all of it has arrived; after that, standard input is free for data.
 */
export async function startScript(
  ssh: SshPool,
  body: string,
  variables: Variables,
): Promise<RunningScript> {
  const mark = randomBytes(12).toString('hex');
  const assignments = Object.entries<Variables[string]>({ ...variables, MARK: mark }).map(
    ([name, value = '']) => `${name}=${quote(String(value))}`,
  );
  const script = ['{', ...assignments, common, 'section start', body, 'section end', 'exit', '}\n'];

  const channel = await ssh.exec('exec sh -s');
  let stderr = '';
  channel.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-STDERR_TAIL_CHARS);
  });
  channel.write(script.join('\n'));

  const start = `${mark} start\n`;
  await new Promise<void>((resolve, reject) => {
    let seen = Buffer.alloc(0);
    let exited = false;
    const giveUp = (error: Error): void => {
      clearTimeout(deadline);
      channel.close();
      reject(error);
    };
    const deadline = setTimeout(
      () => giveUp(unreachable(ssh.name, 'its login shell does not start')),
      SHELL_START_TIMEOUT_MS,
    );
    const onClose = (): void => {
      const said = `${seen.toString()} ${stderr}`.trim().slice(-500);
      giveUp(
        exited
          ? commandFailed(ssh.name, `the login shell did not run sh (${said})`)
          : unreachable(ssh.name, 'the connection was lost'),
      );
    };
    const onData = (chunk: Buffer): void => {
      seen = Buffer.concat([seen.subarray(-1024), chunk]);
      const at = seen.indexOf(start);
      if (at < 0) return;
      clearTimeout(deadline);
      channel.pause().off('data', onData).off('close', onClose);
      if (at + start.length < seen.length) channel.unshift(seen.subarray(at + start.length));
      resolve();
    };
    channel.once('exit', () => (exited = true));
    channel.on('data', onData).once('close', onClose);
  });
  return { channel, mark, stderr: () => stderr.trim() };
}

/** Reads a started script to its end. */
export function finishScript(
  host: string,
  script: RunningScript,
  timeoutMs: number,
): Promise<Sections> {
  const { channel, mark } = script;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    let exitCode: number | null = null;
    const giveUp = (error: Error): void => {
      channel.close();
      reject(error);
    };
    const deadline = setTimeout(
      () => giveUp(commandFailed(host, `it did not finish within ${timeoutMs / 1000} s`)),
      timeoutMs,
    );
    channel.once('exit', (code: number | null) => (exitCode = code));
    channel.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_OUTPUT_BYTES) chunks.push(chunk);
      else giveUp(commandFailed(host, `it printed more than ${MAX_OUTPUT_BYTES} bytes`));
    });
    channel.once('close', () => {
      clearTimeout(deadline);
      const sections = parseSections(Buffer.concat(chunks).toString(), mark);
      if (sections.error) reject(new ScriptFailure(sections.error, sections.message ?? ''));
      else if ('end' in sections) resolve(sections);
      else if (exitCode === null) reject(unreachable(host, 'the connection was lost'));
      else reject(commandFailed(host, script.stderr() || `exit status ${exitCode}`));
    });
    channel.resume();
  });
}

export async function runScript(
  ssh: SshPool,
  body: string,
  variables: Variables,
): Promise<Sections> {
  const script = await startScript(ssh, body, variables);
  script.channel.end();
  return finishScript(ssh.name, script, SCRIPT_TIMEOUT_MS);
}

function parseSections(output: string, mark: string): Sections {
  const parts = output.split(`\n${mark} `).slice(1);
  return Object.fromEntries(
    parts.map((part) => {
      const lineEnd = part.indexOf('\n');
      return [part.slice(0, lineEnd), part.slice(lineEnd + 1)];
    }),
  );
}
