import type { Command } from 'commander';
import type { CredentialStatus, CredentialView, KeyReport } from '#api/credentials';
import { DroverError } from '#api/error';
import { Rest } from '#cli/client/rest';
import { readStdin, readTextFile } from '#cli/terminal/input';
import { type Columns, note, Output } from '#cli/terminal/output';
import { askSecret, type Confirmable, confirm } from '#cli/terminal/prompt';
import { count } from '#cli/terminal/text';
import { HOST_WORK } from '#client/client';
import { selectorOption } from './host-batch.ts';
import { addCommand, examples, type JsonOption, repeated, yesOption } from './options.ts';

const MAX_VALUE_KIB = 16;

type HostOptions = JsonOption & { host?: string[] };

const STORED_COLUMNS: Columns<CredentialView> = {
  PROVIDER: (credential) => credential.provider,
  REVISION: (credential) => credential.revision,
  UPDATED: (credential) => credential.updatedAt,
  STATE: (credential) => (credential.suspended ? 'suspended' : 'active'),
};

const STATUS_COLUMNS: Columns<CredentialStatus['statuses'][number]> = {
  HOST: (status) => status.host,
  PROVIDER: (status) => status.provider,
  STATE: (status) => status.state,
  DRIFT: (status) => status.drift,
  REASON: (status) => status.reason,
};

function readValue(provider: string, file: string | undefined): Promise<string> {
  if (file !== undefined) return readTextFile(file, MAX_VALUE_KIB);
  return process.stdin.isTTY ? askSecret(`Key for ${provider}: `) : readStdin(MAX_VALUE_KIB);
}

/** Prints a report, and throws unless it did what was asked. */
function showReport(report: KeyReport, options: JsonOption, ifEmpty: string): void {
  const rows = report.hosts.flatMap(({ host, results }) =>
    results.map((row) => ({ host, ...row })),
  );
  const columns: Columns<(typeof rows)[number]> = {
    HOST: (row) => row.host,
    PROVIDER: (row) => row.instance,
    RESULT: (row) => row.action,
    REASON: (row) => row.reason,
  };
  new Output(options).list(report, rows, columns, ifEmpty);

  const sessions = report.hosts.flatMap((host) => host.liveSessions);
  if (sessions.length > 0) {
    note('These sessions may still be using the old key. `drover session stop` ends that now:');
    for (const ref of sessions) note(`  ${ref}`);
  }
  if (rows.some((row) => row.action === 'pending')) {
    note('Drover clears the key from pending hosts when they return.');
  }
  const failed = new Set(rows.filter((row) => row.action === 'failed').map((row) => row.host));
  if (failed.size === 0 && report.problem) {
    const next = rows.length > 0 ? 'Each row gives its reason.' : 'Attach one, then push again.';
    throw new DroverError('host_command_failed', report.problem, next);
  }
  if (failed.size === 0) return;
  throw new DroverError(
    'host_command_failed',
    `That failed on ${count(failed.size, 'host')}.`,
    'Correct the reason given for each, then run it again.',
  );
}

async function set(provider: string, options: JsonOption & { file?: string; force?: boolean }) {
  const rest = await Rest.connect();
  const body = { value: await readValue(provider, options.file), force: options.force };
  const stored = await rest.request('PUT /v1/credentials/{provider}', {
    params: { provider },
    body,
  });
  const text = `Stored the key for ${stored.provider}. \`drover credential push\` sends it to hosts.`;
  new Output(options).result(stored, text);
  if (stored.warning) note(stored.warning);
}

async function list(options: JsonOption) {
  const credentials = await (await Rest.connect()).list('GET /v1/credentials', 'credentials');
  const ifEmpty = 'The vault is empty. Store a key with `drover credential set`.';
  new Output(options).list({ credentials }, credentials, STORED_COLUMNS, ifEmpty);
}

async function clear(provider: string, options: JsonOption) {
  const rest = await Rest.connect();
  const report = await rest.request('DELETE /v1/credentials/{provider}', {
    ...HOST_WORK,
    params: { provider },
    query: { report: true },
  });
  const cleared = { provider, cleared: true, ...report };
  note(`The vault has no key for ${provider} now.`);
  showReport(cleared, options, 'No host held it.');
}

async function reinstate(provider: string, options: JsonOption) {
  const rest = await Rest.connect();
  const stored = await rest.request('POST /v1/credentials/{provider}/reinstate', {
    params: { provider },
  });
  new Output(options).result(stored, `Reinstated the key for ${stored.provider}.`);
}

async function push(
  providers: string[],
  options: HostOptions & { selector?: string; force?: boolean },
) {
  const rest = await Rest.connect();
  const body = {
    hosts: options.host,
    selector: options.selector,
    providers: providers.length > 0 ? providers : undefined,
    force: options.force,
  };
  const report = await rest.request('POST /v1/credential-pushes', { ...HOST_WORK, body });
  showReport(report, options, 'No host is attached.');
}

async function status(options: JsonOption) {
  const statuses = await (await Rest.connect()).list('GET /v1/credential-status', 'statuses');
  new Output(options).list({ statuses }, statuses, STATUS_COLUMNS, 'No keys, or no hosts.');
}

async function revoke(provider: string, options: Confirmable & HostOptions) {
  const rest = await Rest.connect();
  const where = options.host?.join(', ') ?? 'every host that Drover gave it to';
  await confirm(options, `Clear the ${provider} key on ${where}?`);
  const call = { ...HOST_WORK, body: { hosts: options.host } };
  const report = await rest.request('POST /v1/credentials/{provider}/revoke', {
    ...call,
    params: { provider },
  });
  showReport(report, options, 'Drover has given that key to no host.');
}

export function addCredentialCommands(program: Command): void {
  const credential = program
    .command('credential')
    .description('keep API keys in the vault, and on the hosts');
  addCommand(credential, 'set <provider>', 'store a key from a hidden prompt, stdin or a file')
    .option('--file <file>', 'read the key from this file')
    .option('--force', 'take a name that looks like a misspelling')
    .addHelpText(
      'after',
      examples(
        'drover credential set anthropic',
        'pass show openai | drover credential set openai',
      ),
    )
    .action(set);
  addCommand(credential, 'list', 'list the stored keys, without their values')
    .addHelpText('after', examples('drover credential list'))
    .action(list);
  addCommand(credential, 'clear <provider>', 'delete a key from the vault and from the hosts')
    .addHelpText('after', examples('drover credential clear openai'))
    .action(clear);
  addCommand(credential, 'reinstate <provider>', 'let a key that a restore suspended be pushed')
    .addHelpText('after', examples('drover credential reinstate openai'))
    .action(reinstate);
  addCommand(credential, 'push [providers...]', 'send keys (default: all) to hosts')
    .option('--host <name>', 'only this host; may be repeated (default: all attached)', repeated)
    .addOption(selectorOption().conflicts('host'))
    .option('--force', 'with --host, also send keys that were revoked there')
    .addHelpText(
      'after',
      examples(
        'drover credential push',
        'drover credential push anthropic --host build-1',
        'drover credential push --selector env=prod',
      ),
    )
    .action(push);
  addCommand(credential, 'status', 'show which hosts lack the current keys')
    .addHelpText('after', examples('drover credential status'))
    .action(status);
  addCommand(
    credential,
    'revoke <provider>',
    'clear a key on hosts, and keep pushes from restoring it',
  )
    .option('--host <name>', 'only this host; may be repeated (default: all that got it)', repeated)
    .addOption(yesOption())
    .addHelpText('after', examples('drover credential revoke openai --host build-1 --yes'))
    .action(revoke);
}
