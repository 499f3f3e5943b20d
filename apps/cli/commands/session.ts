import { type Command, InvalidArgumentError, Option } from 'commander';
import type { SessionView } from '#api/sessions';
import type { Thread, ThreadStatusType } from '#appwire/threads';
import { Rest } from '#cli/client/rest';
import { Rpc } from '#cli/client/rpc';
import { openAnnotated } from '#cli/sessions/annotated';
import { EventPrinter } from '#cli/sessions/printer';
import { SentTurn } from '#cli/sessions/sent-turn';
import { type Columns, note, Output } from '#cli/terminal/output';
import { type Confirmable, confirm } from '#cli/terminal/prompt';
import { cancelWhenUnwanted } from '#cli/terminal/termination';
import { interruptionOf, readThread } from '#client/session-calls';
import { addCommand, examples, type JsonOption, repeated, upTo, yesOption } from './options.ts';
import { resolveRef, SESSION_HELP, sessionRef, withRef } from './session-argument.ts';
import { addAttachCommands } from './session-attach.ts';
import {
  addRunCommand,
  type StartOptions,
  startSession,
  textToSend,
  withStartOptions,
} from './session-run.ts';
import { addSessionSearchCommand } from './session-search.ts';
import { addWaitCommand } from './session-wait.ts';

const MAX_LISTED = 10_000;
const PAGE_SIZE = 100;
const STATUSES: (ThreadStatusType | 'unknown')[] = [
  'idle',
  'active',
  'awaiting',
  'warning',
  'closed',
  'notLoaded',
  'systemError',
  'restartRequired',
  'unknown',
];

type Listed = Thread & { drover?: Pick<SessionView, 'lastTurn' | 'waitingFor' | 'owner'> };

function lastTurnCell({ drover: { lastTurn, waitingFor } = {} }: Listed): string | undefined {
  if (waitingFor) return waitingFor === 'approval' ? 'waits for approval' : 'waits for an answer';
  return lastTurn?.exitCode ? `exit ${lastTurn.exitCode}` : lastTurn?.outcome;
}

const COLUMNS: Columns<Listed> = {
  SESSION: (thread) => thread.evener.ref,
  STATUS: (thread) => thread.status.type,
  UPDATED: (thread) => new Date(thread.updatedAt * 1000).toJSON()?.replace(/\.\d+/, ''),
  DIRECTORY: (thread) => thread.cwd,
  TITLE: (thread) => thread.name || thread.preview,
  'LAST TURN': lastTurnCell,
  OWNER: (thread) => thread.drover?.owner?.name,
};

interface ListOptions extends JsonOption {
  host?: string[];
  status?: string[];
  search?: string;
  limit: number;
}

function repeatedStatus(text: string, earlier?: string[]): string[] {
  if (STATUSES.some((status) => status === text)) return repeated(text, earlier);
  throw new InvalidArgumentError(`Give one of ${STATUSES.join(', ')}.`);
}

async function start(host: string | undefined, options: StartOptions) {
  const session = await startSession(host, options);
  new Output(options).result(session, session.ref);
}

async function send(ref: string, words: string[], { json = false }: JsonOption) {
  const text = await textToSend(words);
  using rpc = await Rpc.connect();
  const turn = new SentTurn(rpc, text, json);
  const warning = (): string => `The turn of ${ref} may still be running.`;
  await cancelWhenUnwanted({ cancel: () => turn.interrupt(ref), warning }, () => turn.run(ref));
}

async function tail(ref: string, { json = false, follow }: JsonOption & { follow: boolean }) {
  const printer = new EventPrinter(json);
  using rpc = await Rpc.connect();
  const { feed, recent } = await openAnnotated(rpc, ref, { isAppendOnly: !json });
  for await (const event of feed.expand(recent)) await printer.print(event);
  if (follow) for await (const event of feed.events()) await printer.print(event);
  printer.finish();
  if (printer.hasGap) process.exitCode = 1;
}

async function list(options: ListOptions) {
  const filters = { sourceIds: options.host, statuses: options.status, searchTerm: options.search };
  const sessions: Listed[] = [];
  let cursor: string | undefined;
  using rpc = await Rpc.connect();
  do {
    const limit = Math.min(PAGE_SIZE, options.limit - sessions.length);
    const params = { ...filters, limit, cursor };
    const page = await rpc.call<{ data: Listed[]; nextCursor?: string }>('thread/list', params);
    sessions.push(...page.data);
    cursor = page.data.length > 0 ? page.nextCursor : undefined;
  } while (cursor && sessions.length < options.limit);
  new Output(options).list({ sessions }, sessions, COLUMNS, 'No sessions.');
  if (cursor) note('There are more. Raise --limit to see them.');
}

async function interrupt(ref: string, options: JsonOption & { turn?: string }) {
  using rpc = await Rpc.connect();
  const params = interruptionOf(await readThread(rpc, ref), options.turn);
  const result = await rpc.call<object>('turn/interrupt', params);
  new Output(options).result({ ref, ...result }, `Interrupted the turn of ${ref}.`);
}

async function stop(ref: string, options: JsonOption) {
  using rpc = await Rpc.connect();
  await rpc.call('thread/shutdown', { ref });
  const text = `Stopped ${ref}. Its history is kept, and the next send resumes it.`;
  new Output(options).result({ ref, stopped: true }, text);
}

async function remove(given: string, options: JsonOption & Confirmable & { force?: boolean }) {
  // Without a person to confirm the session, the server's stricter matching for deletions is used.
  const isAsked = process.stdin.isTTY && !options.yes;
  const ref = isAsked ? await resolveRef(given) : given;
  if (isAsked) await confirm(options, `Delete ${ref} and its history for good?`);
  const input = { params: { ref }, query: { force: options.force } };
  const result = await (await Rest.connect()).request('DELETE /v1/sessions/{ref}', input);
  new Output(options).result(result, `Deleted ${result.ref}.`);
}

export function addSessionCommands(session: Command): void {
  const onSession = (name: string, summary: string): Command =>
    addCommand(session, name, summary).argument('<session>', SESSION_HELP, sessionRef);

  addRunCommand(session);
  withStartOptions(addCommand(session, 'start', 'start a session and print its ref, HOST:ID'))
    .argument('[host]', 'where to run it (default: the default host)')
    .addHelpText('after', examples('session=$(drover session start build-1 --cwd /srv/app)'))
    .action(start);
  onSession('send', "run a turn, stream its output and exit with the command's status")
    .argument('[text...]', 'what to send (default: standard input)')
    .addHelpText(
      'after',
      examples(
        'drover session send "$session" "make test"',
        'drover session send "$session" -- ls -l',
      ),
    )
    .action(withRef(send));
  onSession('tail', 'show recent history, and follow until Ctrl-C')
    .option('--no-follow', 'stop after the history')
    .addHelpText('after', examples('drover session tail "$session" --no-follow'))
    .action(withRef(tail));
  addCommand(session, 'list', 'list sessions, most recently active first')
    .option('--host <name>', 'only on this host; may be repeated', repeated)
    .addOption(
      new Option('--status <status>', `${STATUSES.join(', ')}; may be repeated`).argParser(
        repeatedStatus,
      ),
    )
    .option('--search <text>', 'only those with this in their id, title or directory')
    .option('--limit <n>', `how many, up to ${MAX_LISTED}`, upTo(MAX_LISTED), 50)
    .addHelpText('after', examples('drover session list --host build-1 --status active'))
    .action(list);
  addSessionSearchCommand(session);
  addAttachCommands(onSession);
  addWaitCommand(onSession);
  onSession('interrupt', 'end the running turn')
    .option('--turn <id>', 'only if it is this one')
    .addHelpText('after', examples('drover session interrupt "$session"'))
    .action(withRef(interrupt));
  onSession('stop', "end the session's process, drop its queue, and keep its history")
    .addHelpText('after', examples('drover session stop "$session"'))
    .action(withRef(stop));
  onSession('delete', 'stop a session and delete its history, but no file that it made')
    .option('--force', 'even if a turn is running')
    .addOption(yesOption())
    .addHelpText('after', examples('drover session delete nightly'))
    .action(remove);
}
