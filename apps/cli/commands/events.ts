import { type Command, InvalidArgumentError, Option } from 'commander';
import type { EventFilter, EventView, TraceEntry } from '#api/events';
import { followEvents } from '#cli/client/events';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { safeCell } from '#cli/terminal/text';
import { addCommand, examples, type JsonOption, repeated, seconds, upTo } from './options.ts';

const DEFAULT_COUNT = 20;
const MAX_PAGE = 1000;
/** Fixed column widths for a terminal, because future lines cannot be measured. */
const WIDTHS = [24, 20, 12, 12];

/** Parses a time with its zone, a date in UTC, or how long ago. */
function moment(text: string): string {
  const isAgo = /^\d+[smhd]$/.test(text);
  const isDate = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(text);
  const date = new Date(isAgo ? Math.max(0, Date.now() - seconds(text) * 1000) : text);
  if (isAgo || (isDate && !Number.isNaN(date.getTime()))) return date.toISOString();
  throw new InvalidArgumentError('Write it like 2h (ago), 2026-03-02 or 2026-03-02T09:00:00Z.');
}

function detailOf({ operationId, data }: EventView): string {
  const fields = { ...(operationId && { operation: Number(operationId) }), ...data };
  const plain = (value: unknown): string =>
    typeof value === 'string' && /^[^\s"]+$/.test(value) ? value : JSON.stringify(value);
  return Object.entries(fields)
    .map(([name, value]) => `${name}=${plain(value)}`)
    .join(' ');
}

function lineOf(event: EventView): string {
  const { timestamp, type, host = '', actor, requestId } = event;
  const cells = [timestamp, type, host, actor, requestId, detailOf(event)].map(safeCell);
  if (!process.stdout.isTTY) return cells.join('\t');
  return cells.map((cell, column) => cell.padEnd(WIDTHS[column] ?? 0)).join('  ');
}

interface EventOptions extends JsonOption, Pick<EventFilter, 'host' | 'actor' | 'since' | 'until'> {
  type?: string[];
  request?: string;
  operation?: string;
  cursor?: string;
  limit?: number;
  follow?: boolean;
}

async function events(options: EventOptions) {
  const { host, actor, since, until, request: requestId, operation: operationId } = options;
  const type = options.type?.join(',');
  const filter = { type, host, actor, since, until, requestId, operationId };
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const print = (event: EventView): void => output.result(event, lineOf(event));

  const isForward = (options.cursor ?? since) !== undefined;
  const order = isForward ? 'asc' : 'desc';
  const limit = options.limit ?? (isForward ? MAX_PAGE : DEFAULT_COUNT);
  let { cursor } = options;
  for (let hasMore = true; hasMore;) {
    const query = { ...filter, order, limit, cursor } as const;
    const page = await rest.request('GET /v1/events', { query, keepTrying: true });
    for (const event of isForward ? page.events : page.events.toReversed()) print(event);
    cursor = page.resumeCursor;
    hasMore = isForward && options.limit === undefined && page.nextCursor !== undefined;
  }
  if (options.follow) await followEvents(rest, filter, cursor ?? '0', print);
}

const TRACE_COLUMNS: Columns<TraceEntry> = {
  TIME: ({ timestamp }) => timestamp,
  WHAT: ({ event }) => event?.type ?? 'progress',
  HOST: ({ event, progress }) => (event ?? progress)?.host,
  ACTOR: ({ event }) => event?.actor,
  DETAIL: ({ event, progress }) => (event ? detailOf(event) : progress?.message),
};

async function trace(id: string, options: JsonOption) {
  const found = await (await Rest.connect()).request('GET /v1/traces/{id}', { params: { id } });
  new Output(options).list(found, found.timeline, TRACE_COLUMNS, 'Nothing happened.');
  if (found.truncated) note('There is more. See `drover events --request ID --cursor 0`.');
}

export function addEventCommands(program: Command): void {
  addCommand(program, 'events', 'show the event log, which is also the audit trail')
    .option('-f, --follow', 'go on with new events as they happen')
    .option('--type <types>', 'such as operation.finished or host.*; may be repeated', repeated)
    .option('--host <name>', 'only events about this host')
    .option('--actor <token>', "only what this token did: its name or id, or 'drover'")
    .option('--request <id>', 'only events of this request')
    .option('--operation <number>', 'only events of this deploy or restart')
    .option('--since <time>', 'all events from a time, or from as long ago as 2h', moment)
    .addOption(
      new Option('--until <time>', 'only events before a time')
        .argParser(moment)
        .conflicts('follow'),
    )
    .option('--cursor <id>', 'all events after the one with this id; 0 is the start')
    .option(
      '-n, --limit <count>',
      `how many (default: the newest ${DEFAULT_COUNT})`,
      upTo(MAX_PAGE),
    )
    .addHelpText(
      'after',
      examples(
        'drover events --actor ci --since 2h',
        "drover events --follow --type 'host.*' --json",
      ),
    )
    .action(events);

  addCommand(program, 'trace <id>', 'show the timeline of a request or an operation')
    .addHelpText(
      'after',
      examples('drover trace 7', 'drover trace 0b5e7c1e-5f0a-4a57-9a0e-6d2f8f1c3b42'),
    )
    .action(trace);
}
