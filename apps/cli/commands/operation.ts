import type { Command } from 'commander';
import { DroverError } from '#api/error';
import type { OperationView } from '#api/operations';
import { followOperation, isFinished, readOperation } from '#cli/client/operations';
import { Rest } from '#cli/client/rest';
import { whileWatching } from '#cli/terminal/exit';
import { type Columns, note, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption, upTo } from './options.ts';

const MAX_PAGE = 200;

export const OPERATION_COLUMNS: Columns<OperationView> = {
  ID: (operation) => operation.id,
  HOST: (operation) => operation.host,
  KIND: (operation) => operation.kind,
  RELEASE: (operation) => operation.version,
  STATE: (operation) => operation.state,
  STARTED: (operation) => operation.createdAt,
};

/** Shows an operation's progress until it ends, and throws unless it is complete. */
export async function followToEnd(
  rest: Rest,
  started: OperationView,
  options: JsonOption,
): Promise<void> {
  const output = new Output(options);
  const { id, kind, host } = started;
  output.say(`Operation ${id}: ${kind} on ${host}.`);
  const ended = await whileWatching(
    `The ${kind} carries on. \`drover operation show ${id} --follow\` returns to it.`,
    () => followOperation(rest, started, (line) => output.say(line.replace(/^/gm, '  '))),
  );
  if (ended.state === 'complete') return output.result(ended, `The ${kind} is complete.`);
  output.result(ended);
  const ending = ended.state === 'failed' ? 'failed' : 'was interrupted';
  throw new DroverError(
    ended.state === 'failed' ? 'host_command_failed' : 'outcome_unknown',
    `The ${kind} ${ending}. ${ended.result?.message ?? ''}`,
    `\`drover host status ${host}\` shows what runs there now.`,
  );
}

interface ListOptions extends JsonOption {
  host?: string;
  state?: OperationView['state'];
  limit: number;
  cursor?: string;
}

async function list(options: ListOptions) {
  const { host, state, limit, cursor } = options;
  const query = { host, state, limit, cursor };
  const page = await (await Rest.connect()).request('GET /v1/operations', { query });
  new Output(options).list(page, page.operations, OPERATION_COLUMNS, 'No operations.');
  if (page.nextCursor && !options.json) note(`For older ones, add --cursor ${page.nextCursor}`);
}

async function show(id: string, options: JsonOption & { follow?: boolean }) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const operation = await readOperation(rest, id);
  if (options.follow) return followToEnd(rest, operation, options);
  output.details(operation, {
    Id: operation.id,
    Host: operation.host,
    Kind: operation.kind,
    Release: operation.version,
    State: operation.state,
    Step: operation.step,
    Error: operation.errorCode,
    'Rolled back': operation.rolledBack || undefined,
    'Cancel asked': operation.cancelRequested || undefined,
    By: operation.actor,
    Started: operation.createdAt,
    Updated: operation.updatedAt,
  });
  if (output.isJson) return;
  output.say('');
  for (const { ts, message } of operation.progress) output.say(`${ts}  ${message}`);
  if (operation.result) output.say(`\n${operation.result.message}`);
}

async function cancel(id: string, options: JsonOption) {
  const rest = await Rest.connect();
  const operation = await rest.request('POST /v1/operations/{id}/cancel', { params: { id } });
  new Output(options).result(
    operation,
    isFinished(operation)
      ? `Operation ${operation.id} has ended: ${operation.state}.`
      : `Operation ${operation.id} stops at its next safe point. ` +
          `\`drover operation show ${operation.id} --follow\` waits for that.`,
  );
}

export function addOperationCommands(program: Command): void {
  const operation = program.command('operation').description('follow deploys and restarts');
  addCommand(operation, 'list', 'list operations, newest first')
    .option('--host <name>', 'only those of this host')
    .option('--state <state>', 'only pending, running, complete, failed or interrupted ones')
    .option('--limit <n>', `how many, up to ${MAX_PAGE}`, upTo(MAX_PAGE), 50)
    .option('--cursor <cursor>', 'continue an earlier list')
    .addHelpText('after', examples('drover operation list --host build-1 --state failed'))
    .action(list);
  addCommand(operation, 'show <id>', 'show an operation and its progress')
    .option('-f, --follow', 'follow it to its end, and fail unless it completes')
    .addHelpText('after', examples('drover operation show 7 --follow'))
    .action(show);
  addCommand(operation, 'cancel <id>', 'stop at the next safe point, with a hub serving')
    .addHelpText('after', examples('drover operation cancel 7'))
    .action(cancel);
}
