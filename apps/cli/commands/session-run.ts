import type { Command } from 'commander';
import { explain, invalidRequest } from '#api/error';
import type { StartedSession } from '#api/sessions';
import { Rest } from '#cli/client/rest';
import { Rpc } from '#cli/client/rpc';
import { AnnotatedTranscript, isAnnotation } from '#cli/sessions/annotated';
import { noteRequests } from '#cli/sessions/approvals';
import { describeEnd, EventPrinter, exitStatusOf } from '#cli/sessions/printer';
import { whileWatching } from '#cli/terminal/exit';
import { readStdin } from '#cli/terminal/input';
import { note } from '#cli/terminal/output';
import { safeJson } from '#cli/terminal/text';
import { SessionFeed } from '#sessions/feed';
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
    .option('--cwd <dir>', "an absolute path there (default: the host's first --root, or its home)")
    .option('--harness <harness>', "what runs its turns (default: the hub's choice)")
    .option('--model <model>', "an agent's model (default: the agent's choice)")
    .option('--non-interactive', "deny an agent's requests for approval, rather than wait")
    .option('--name <title>', 'a title for lists');
}

export async function startSession(
  host: string | undefined,
  { selector, cwd, harness, model, nonInteractive, name }: StartOptions,
): Promise<StartedSession> {
  const rest = await Rest.connect();
  const body = { host, selector, cwd, harness, model, nonInteractive, name };
  const session = await rest.request('POST /v1/sessions', { body, timeoutMs: START_TIMEOUT_MS });
  if (session.warning) note(session.warning);
  return session;
}

export async function textToSend(words: string[]): Promise<string> {
  const isPiped = words.length === 0 && !process.stdin.isTTY;
  const text = isPiped ? await readStdin(MAX_INPUT_KIB) : words.join(' ');
  if (text.trim() !== '') return text;
  throw invalidRequest('There is nothing to send.', 'Give the text as an argument or on stdin.');
}

async function runTurn(feed: SessionFeed, text: string, json: boolean): Promise<void> {
  const printer = new EventPrinter(json);
  const turnId = await feed.startTurn(text);
  for await (const event of feed.events()) {
    if (event.turnId !== turnId || event.type === 'input') continue;
    if (isAnnotation(event)) {
      if (!event.isNotice) continue;
      printer.finish();
      note(event.text);
      continue;
    }
    // As text, stdout holds the command's output and nothing else.
    if (json || event.type !== 'end') await printer.print(event);
    if (event.type !== 'end') continue;
    printer.finish();
    if (event.status !== 'completed') note(`Turn ${describeEnd(event)}`);
    process.exitCode = exitStatusOf(event) || (printer.hasGap ? 1 : 0);
    return;
  }
}

export async function watchTurn(rpc: Rpc, ref: string, text: string, json: boolean): Promise<void> {
  const { feed } = await SessionFeed.open(rpc, ref, {
    newTranscript: () => new AnnotatedTranscript(),
    onApprovals: noteRequests(ref),
  });
  const farewell = `The turn carries on. \`drover session interrupt ${ref}\` ends it.`;
  await whileWatching(farewell, () => runTurn(feed, text, json));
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
  // A token that could not watch the turn fails here, before there is a session to leave behind.
  if (host === undefined) await rpc.call('thread/list', { limit: 1 });
  else await rpc.call('evener/host/status', { name: host });
  const { ref } = await startSession(host, options);
  if (json) process.stdout.write(`${safeJson({ type: 'session', ref })}\n`);
  else note(`Session ${ref}`);
  await watchTurn(rpc, ref, text, json);
  if (keep) return;
  // The exit status is the turn's, whatever becomes of its session.
  await rpc.callOnce('thread/shutdown', { ref }).catch((error: unknown) => {
    note(`${ref} may still be running. ${explain(error)}`);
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
