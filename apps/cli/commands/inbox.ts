import { type Command, Option } from 'commander';
import type { InboxItem, InboxQuery } from '#api/inbox';
import { Rest } from '#cli/client/rest';
import { type Columns, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption } from './options.ts';

const KINDS: InboxItem['kind'][] = ['approval', 'question', 'error'];

const COLUMNS: Columns<InboxItem> = {
  SINCE: (item) => item.since,
  NEEDS: (item) => (item.reachable ? item.kind : `${item.kind} (offline)`),
  SESSION: (item) => item.ref,
  TITLE: (item) => item.title,
  ABOUT: ({ text, tool, denyOnlyReason }) =>
    denyOnlyReason ? `${text || tool} (can only be denied)` : text || tool,
};

async function list(options: JsonOption & Pick<InboxQuery, 'kind' | 'host'>) {
  const query = { kind: options.kind, host: options.host };
  const items = await (await Rest.connect()).list('GET /v1/inbox', 'items', { query });
  new Output(options).list({ items }, items, COLUMNS, 'Nothing needs you.');
}

export function addInboxCommand(program: Command): void {
  addCommand(program, 'inbox', 'list the approvals, questions and errors that wait, oldest first')
    .addOption(new Option('--kind <kind>', 'only this kind').choices(KINDS))
    .option('--host <name>', "only this host's")
    .addHelpText('after', examples('drover inbox', 'drover inbox --kind approval --json'))
    .action(list);
}
