import { type Command, Option } from 'commander';
import type { SearchHit, SearchResult, SearchScope } from '#api/search';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption } from './options.ts';

interface SearchOptions extends JsonOption {
  scope: SearchScope;
  host?: string;
}

type Row = SearchResult & { hit?: SearchHit };

const COLUMNS: Columns<Row> = {
  SESSION: (row) => row.ref,
  STATE: (row) => (row.offline ? `${row.state} (offline)` : row.state),
  AGE: (row) => row.age,
  TITLE: (row) => row.title.replace(/^(.{39}).{2,}$/u, '$1…'),
  MESSAGE: (row) => row.hit?.snippet.map(({ text }) => text).join(''),
};

async function search(words: string[], options: SearchOptions) {
  const query = { q: words.join(' '), scope: options.scope, host: options.host };
  const found = await (await Rest.connect()).request('GET /v1/search', { query });
  const { live, past, inSessions = [] } = found;
  const rows: Row[] = [
    ...[...live, ...past].filter(({ ref }) => !inSessions.some((other) => other.ref === ref)),
    ...inSessions.flatMap((result) => (result.hits ?? []).map((hit) => ({ ...result, hit }))),
  ];
  new Output(options).list(found, rows, COLUMNS, 'No session matches.');
  if (!found.inSessions) note('Messages were not searched: DROVER_INDEX_MESSAGES is false.');
}

export function addSessionSearchCommand(session: Command): void {
  addCommand(session, 'search', "search every host's sessions: ids, titles, prompts and messages")
    .argument('<words...>', 'each must begin a word of the text')
    .addOption(
      new Option('--scope <scope>', 'which sessions')
        .choices(['all', 'live', 'archived'])
        .default('all'),
    )
    .option('--host <name>', 'only on this host')
    .addHelpText(
      'after',
      examples('drover session search flaky test', 'drover session search --scope live migrat'),
    )
    .action(search);
}
