import { homedir } from 'node:os';
import type { Command } from 'commander';
import { DroverError, explain, hasCode, invalidRequest } from '#api/error';
import type { StartedSession } from '#api/sessions';
import { Rest } from '#cli/client/rest';
import { Rpc } from '#cli/client/rpc';
import { SentTurn } from '#cli/sessions/sent-turn';
import { readStdin } from '#cli/terminal/input';
import { note } from '#cli/terminal/output';
import { cancelWhenUnwanted } from '#cli/terminal/termination';
import { safeJson } from '#cli/terminal/text';
import { addCommand, examples, type JsonOption, someLabels } from './options.ts';

const START_TIMEOUT_MS = 2 * 60_000;
const MAX_INPUT_KIB = 1024;

export interface StartOptions extends JsonOption {
  selector?: string;
  cwd?: string;
  harness?: string;
  model?: string;
  nonInteractive?: boolean;
  name?: string;
}

export function withStartOptions(command: Command): Command {
  return command
    .option(
      '--selector <labels>',
      'in place of a host: the least busy one with these labels',
      someLabels,
    )
    .option(
      '--cwd <dir>',
      "absolute, from ~, or from the default: the host's first --root, or its home",
    )
    .option('--harness <harness>', "what runs its turns (default: the hub's choice)")
    .option('--model <model>', "an agent's model (default: the agent's choice)")
    .option('--non-interactive', "deny an agent's requests for approval, rather than wait")
    .option('--name <title>', 'a title for lists');
}

/** The `cwd` as it was typed, if the local shell has expanded `~` to its own home. */
function beforeExpansion(cwd: string | undefined): string | undefined {
  const home = homedir().replace(/\/$/, '');
  return home !== '' && `${cwd}/`.startsWith(`${home}/`)
    ? `~${cwd?.slice(home.length)}`
    : undefined;
}

export async function startSession(
  host: string | undefined,
  { selector, cwd, harness, model, nonInteractive, name }: StartOptions,
): Promise<StartedSession> {
  const rest = await Rest.connect();
  const startIn = (directory: string | undefined): Promise<StartedSession> => {
    const body = { host, selector, cwd: directory, harness, model, nonInteractive, name };
    return rest.request('POST /v1/sessions', { body, timeoutMs: START_TIMEOUT_MS });
  };
  const session = await startIn(cwd).catch(async (error: unknown) => {
    const typed = beforeExpansion(cwd);
    const isRefused =
      hasCode(error, 'invalid_request') ||
      (error instanceof DroverError && error.data?.mutationOutcome === 'notAccepted');
    if (typed === undefined || !isRefused || !/\bcwd\b/.test(explain(error))) throw error;
    const started = await startIn(typed);
    note(`${started.host} has no ${cwd}, so the session is in ${typed} there: ${started.cwd}.`);
    return started;
  });
  if (session.warning) note(session.warning);
  return session;
}

export async function textToSend(words: string[]): Promise<string> {
  const isPiped = words.length === 0 && !process.stdin.isTTY;
  const text = isPiped ? await readStdin(MAX_INPUT_KIB) : words.join(' ');
  if (text.trim() !== '') return text;
  throw invalidRequest('There is nothing to send.', 'Give the text as an argument or on stdin.');
}

/** With a selector there is no host, and so the first argument is already text. */
function hostAndWords(command: Command): [host: string | undefined, words: string[]] {
  const { args } = command;
  if (command.opts().selector === undefined) {
    if (args.length === 0) command.error("error: missing required argument 'host', or --selector");
    return [args[0], args.slice(1)];
  }
  const dashes = process.argv.indexOf('--');
  if (dashes >= 0 && args.length > process.argv.length - dashes - 1)
    command.error('error: give either a host or --selector');
  return [undefined, args];
}

async function run(command: Command) {
  const options = command.opts<StartOptions & { keep?: boolean }>();
  const { json = false, keep } = options;
  const [host, words] = hostAndWords(command);
  const text = await textToSend(words);
  using rpc = await Rpc.connect();
  // Fails early for a token that could not watch the turn, so that no session is left behind.
  if (host === undefined) await rpc.call('thread/list', { limit: 1 });
  else await rpc.call('evener/host/status', { name: host });
  const turn = new SentTurn(rpc, text, json);
  const starting = startSession(host, options);
  let ref: string | undefined;
  const warning = (): string => `${ref ?? 'A session'} may still be running.`;
  const cancel = async (): Promise<string> => {
    await turn.withdraw();
    ({ ref } = await starting);
    if (keep) return turn.interrupt(ref);
    await rpc.call('thread/shutdown', { ref });
    return `Stopped ${ref}.`;
  };
  // The exit status is the turn's, whatever becomes of its session.
  const stop = (): Promise<unknown> =>
    rpc.callOnce('thread/shutdown', { ref }).catch((error: unknown) => {
      note(`${warning()} ${explain(error)}`);
    });

  await cancelWhenUnwanted({ cancel, warning }, async () => {
    ({ ref } = await starting);
    if (json) process.stdout.write(`${safeJson({ type: 'session', ref })}\n`);
    else note(`Session ${ref}`);
    await turn.run(ref).catch(async (error: unknown) => {
      // A turn that may be running is left to finish. A session without one is of no use.
      if (!turn.hasStarted && !hasCode(error, 'outcome_unknown')) await stop();
      throw error;
    });
    // After a lost turn there is no process, and a stop would only take it out of the inbox.
    if (!keep && !turn.wasLost) await stop();
  });
}

export function addRunCommand(session: Command): void {
  const summary = "start a session, stream one turn and exit with the turn's status";
  withStartOptions(addCommand(session, 'run', summary))
    .argument('[host]', 'where to run it; left out with --selector')
    .argument('[text...]', 'what to send (default: standard input)')
    .option('--keep', "leave the session's process running afterwards")
    .addHelpText(
      'after',
      examples(
        'drover session run build-1 --cwd /srv/app -- make test',
        'drover session run --selector pool=ci -- make test',
      ),
    )
    .action((_host, _words, _options, command: Command) => run(command));
}
