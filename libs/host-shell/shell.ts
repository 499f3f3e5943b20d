import { randomBytes } from 'node:crypto';
import { quote } from 'shlex';
import type { ClientChannel } from 'ssh2';
import { DroverError } from '#api/error';
import { unreachable } from '#ssh/connect';
import type { SshPool } from '#ssh/pool';
import { keepShell, type Shell, takeShell } from './kept-shells.ts';
import common from './scripts/common.sh?raw';
import endScript from './scripts/end-script.sh?raw';
import processes from './scripts/processes.sh?raw';

const MAX_OUTPUT_BYTES = 1024 * 1024;
const STDERR_TAIL_CHARS = 8 * 1024;
const SHELL_START_TIMEOUT_MS = 30_000;
/** A fish or tcsh that has taken over says nothing until its input ends. */
const END_INPUT_AFTER_MS = 5_000;
const SCRIPT_TIMEOUT_MS = 70_000;
/** A daemon that the login started may keep the channel open long after the script has exited. */
const CLOSE_AFTER_EXIT_MS = 5_000;
const CLOSE_AFTER_END_MS = 500;
/** Cleared at the start of each script, so that the login's environment cannot supply them. */
const OPTIONAL_VARIABLES = 'SYSTEM SUPERVISOR HUB_PID HUB_STATE_ROOT HUB_IS_LEGACY ANY_BINARY';

/** Reports the script's pid, so that `finishScript` can end it on the host after a timeout. */
export const REPORT_LEADER = 'report leader "$$ $(birth_of $$)"';

/**
 * If a start-up file runs `exec zsh`, zsh reads the script. It reads a line at a time, so this line can hand over to
 * sh.
 */
const LEAVE_ZSH = '[ -z "$ZSH_VERSION" ] || exec sh -s';
const NO_SHELL_ADVICE =
  'Look for a forced command or a restricted shell, and for a start-up file (~/.bashrc, ~/.zshenv, ' +
  '~/.cshrc, config.fish) that waits for input or runs another program. Do that only in interactive shells.';

export type Variables = Record<string, string | number | undefined>;
export type Sections = Partial<Record<string, string>>;

export interface RunningScript {
  /** Paused just past the login's own output. Its reader resumes it. */
  readonly channel: ClientChannel;
  readonly mark: string;
  /** The end of what the script, and not the login before it, has written to standard error. */
  stderr(): string;
  /** Set if the shell can run another script once this one has succeeded. */
  readonly release?: () => void;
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

export function commandFailed(
  host: string,
  cause: string,
  next = 'Fix that on the host, then try again.',
): DroverError {
  return new DroverError(
    'host_command_failed',
    `A command failed on ${host}: ${cause.trim().replace(/\.$/, '')}.`,
    next,
  );
}

function shellSilent(host: string): DroverError {
  return new DroverError(
    'host_unreachable',
    `${host} is unreachable over SSH: its login shell does not start.`,
    `Check its load. ${NO_SHELL_ADVICE}`,
    { stage: 'shell' },
  );
}

/**
 * Sends a script to `sh`, whatever the login shell is. The braces keep `sh` from running any of it
 * until all of it has arrived.
 */
function sendScript(shell: Shell, lines: string[]): void {
  const preamble = shell.isPrimed
    ? ['{']
    : [LEAVE_ZSH, '{', `unset ${OPTIONAL_VARIABLES}`, common, processes];
  shell.isPrimed = true;
  shell.channel.write([...preamble, ...lines, '}\n'].join('\n'));
}

/**
 * Starts a script, and waits until it runs. From then on, standard input is free for data. A script
 * without input runs in a subshell, so it leaves nothing behind for the next one in that shell.
 */
export async function startScript(
  ssh: SshPool,
  body: string,
  variables: Variables,
  { hasInput = true } = {},
): Promise<RunningScript> {
  const mark = randomBytes(12).toString('hex');
  const assignments = Object.entries(variables).map(
    ([name, value = '']) => `${name}=${quote(String(value))}`,
  );
  const script = [...assignments, 'echo "$MARK" >&2', 'section start', body];
  const lines = hasInput
    ? [...script, 'section end', 'exit']
    : // `is_linux` comes first, so that the shell remembers its answer.
      ['is_linux', '(', ...script, 'exit 0', ') </dev/null || exit', 'section end'];

  const shell = await takeShell(ssh, !hasInput);
  const { channel } = shell;
  const hasRunScript = shell.isPrimed;
  let stderr = '';
  const onStderr = (text: string): void => {
    stderr = ((stderr + text).split(`${mark}\n`).at(-1) ?? '').slice(-STDERR_TAIL_CHARS);
  };
  channel.stderr.setEncoding('utf8').on('data', onStderr);
  sendScript(shell, [`MARK=${mark}`, ...lines]);
  const endInput = hasInput ? undefined : setTimeout(() => channel.end(), END_INPUT_AFTER_MS);

  const start = `${mark} start\n`;
  await new Promise<void>((resolve, reject) => {
    let seen = Buffer.alloc(0);

    const giveUp = (error: Error): void => {
      clearTimeout(deadline);
      channel.close();
      reject(error);
    };
    const deadline = setTimeout(() => giveUp(shellSilent(ssh.name)), SHELL_START_TIMEOUT_MS);
    // The status comes with `close`, because `exit` may fire before anyone listens.
    const onClose = (status: number | null | undefined): void => {
      const said = `${seen.toString()} ${stderr}`.trim().slice(-500);
      giveUp(
        status !== undefined && !hasRunScript
          ? commandFailed(ssh.name, `the login shell did not run sh (${said})`, NO_SHELL_ADVICE)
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

    channel.on('data', onData).once('close', onClose);
  }).finally(() => clearTimeout(endInput));
  const release = (): void => {
    channel.stderr.off('data', onStderr);
    keepShell(ssh, shell);
  };
  const isReusable = !hasInput && !channel.writableEnded;
  return { channel, mark, stderr: () => stderr.trim(), ...(isReusable && { release }) };
}

/** A script was given up on, and may still be running. */
class Abandoned extends Error {
  constructor(
    readonly reason: unknown,
    readonly sections: Sections,
  ) {
    super('the script was abandoned');
  }
}

function readToEnd(
  host: string,
  script: RunningScript,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<Sections> {
  const { channel, mark } = script;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    let exitCode: number | null = null;
    const sectionsSoFar = (): Sections => parseSections(Buffer.concat(chunks).toString(), mark);
    const stopReading = (): void => {
      clearTimeout(deadline);
      signal?.removeEventListener('abort', onAbort);
      channel.off('exit', onExit).off('data', onData).off('close', onClose);
    };
    const abandon = (reason: unknown): void => {
      stopReading();
      channel.close();
      reject(new Abandoned(reason, sectionsSoFar()));
    };
    const settle = (): void => {
      stopReading();
      channel.close();
      const sections = sectionsSoFar();
      if (sections.error) reject(new ScriptFailure(sections.error, sections.message ?? ''));
      else if ('end' in sections) resolve(sections);
      else if (exitCode === null) reject(unreachable(host, 'the connection was lost'));
      else reject(commandFailed(host, script.stderr() || `exit status ${exitCode}`));
    };
    const onAbort = (): void => abandon(signal?.reason);
    let deadline = setTimeout(() => {
      const error = commandFailed(host, `it did not finish within ${timeoutMs / 1000} s`);
      abandon(Object.assign(error, { timedOut: true }));
    }, timeoutMs);
    signal?.addEventListener('abort', onAbort);
    const onExit = (code: number | null): void => {
      exitCode = code;
      clearTimeout(deadline);
      deadline = setTimeout(settle, 'end' in sectionsSoFar() ? 0 : CLOSE_AFTER_EXIT_MS);
    };
    const onData = (chunk: Buffer): void => {
      bytes += chunk.length;
      if (bytes > MAX_OUTPUT_BYTES) {
        return abandon(commandFailed(host, `it printed more than ${MAX_OUTPUT_BYTES} bytes`));
      }
      chunks.push(chunk);
      if (!Buffer.concat(chunks.slice(-2)).includes(`${mark} end\n`)) return;
      const sections = sectionsSoFar();
      if (script.release && !sections.error) {
        stopReading();
        script.release();
        return resolve(sections);
      }
      clearTimeout(deadline);
      deadline = setTimeout(settle, exitCode === null ? CLOSE_AFTER_END_MS : 0);
    };
    const onClose = (status: number | null | undefined): void => {
      exitCode = status ?? null;
      settle();
    };
    channel.once('exit', onExit).on('data', onData).once('close', onClose).resume();
  });
}

/** Reads a started script to its end. One that is given up on is ended on the host too. */
export async function finishScript(
  ssh: SshPool,
  script: RunningScript,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<Sections> {
  try {
    return await readToEnd(ssh.name, script, timeoutMs, signal);
  } catch (error) {
    if (!(error instanceof Abandoned)) throw error;
    // Closing a channel that has no terminal signals nothing.
    const [PID, BIRTH] = error.sections.leader?.trim().split(' ') ?? [];
    if (BIRTH) {
      const ender = await startScript(ssh, endScript, { PID, BIRTH });
      await finishScript(ssh, ender, SHELL_START_TIMEOUT_MS);
    }
    throw error.reason;
  }
}

/** A script that may wait `STOP_SECONDS` for a service has that much longer. */
export async function runScript(
  ssh: SshPool,
  body: string,
  variables: Variables,
  signal?: AbortSignal,
): Promise<Sections> {
  const script = await startScript(ssh, `${REPORT_LEADER}\n${body}`, variables, {
    hasInput: false,
  });
  const timeoutMs = SCRIPT_TIMEOUT_MS + Number(variables.STOP_SECONDS ?? 0) * 1000;
  return finishScript(ssh, script, timeoutMs, signal);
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
