import { userInfo } from 'node:os';
import type { Command } from 'commander';
import { DroverError, invalidRequest } from '#api/error';
import type { ATTESTATION_STATEMENT, RemnantView } from '#api/hosts';
import { Rest } from '#cli/client/rest';
import { type Columns, Output } from '#cli/terminal/output';
import { type Confirmable, confirm } from '#cli/terminal/prompt';
import { HOST_WORK } from '#client/client';
import { addCommand, examples, type JsonOption, yesOption } from './options.ts';

/** A type-checked copy, because importing the value would load every schema. */
const STATEMENT: typeof ATTESTATION_STATEMENT = 'teardown-verified-absent';

const COLUMNS: Columns<RemnantView> = {
  ID: (remnant) => remnant.id,
  HOST: (remnant) => remnant.host,
  STATE: (remnant) => remnant.state,
  'LEFT BY': (remnant) => (remnant.uninstall ? 'uninstall' : remnant.seam.replace('-host', '')),
  SINCE: (remnant) => remnant.createdAt,
  REASON: (remnant) => remnant.reason,
};

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    throw invalidRequest('This account has no name to sign with.', 'Add --operator.');
  }
}

async function list(options: JsonOption) {
  const remnants = await (await Rest.connect()).list('GET /v1/remnants', 'remnants');
  new Output(options).list({ remnants }, remnants, COLUMNS, 'No remnants.');
}

async function retry(id: string, options: JsonOption) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const result = await rest.request('POST /v1/remnants/{id}/retry', {
    ...HOST_WORK,
    params: { id },
  });
  const { outcome, remnant } = result;
  if (outcome !== 'committed-with-teardown-failure') {
    const state = outcome === 'already-cleared' ? 'was already' : 'is now';
    return output.result(result, `The remnant of ${remnant.host} ${state} cleared.`);
  }
  output.result(result);
  throw new DroverError(
    'remnant_open',
    `The remnant of ${remnant.host} is still open. ${remnant.reason}`,
    `Retry later, or check for yourself and run \`drover remnant recover ${remnant.id}\`.`,
  );
}

async function recover(id: string, options: Confirmable & JsonOption & { operator?: string }) {
  const { operator = loginName() } = options;
  const rest = await Rest.connect();
  await confirm(options, `Record that ${operator} checked, and nothing of remnant ${id} is left?`);
  const body = { operator, statement: STATEMENT, observedAt: new Date().toISOString() };
  const remnant = await rest.request('POST /v1/remnants/{id}/recover', { params: { id }, body });
  new Output(options).result(remnant, `The remnant of ${remnant.host} is ${remnant.state}.`);
}

export function addRemnantCommands(program: Command): void {
  const remnant = program
    .command('remnant')
    .description('clear what an update or remove could not tear down');
  addCommand(remnant, 'list', 'list remnants, open ones first')
    .addHelpText('after', examples('drover remnant list'))
    .action(list);
  addCommand(remnant, 'retry <id>', 'try the teardown again; exit 1 if it fails')
    .addHelpText('after', examples('drover remnant retry "$id"'))
    .action(retry);
  addCommand(remnant, 'recover <id>', 'clear a remnant on your word, which is recorded')
    .option('--operator <name>', 'who checked (default: your login name)')
    .addOption(yesOption())
    .addHelpText('after', examples('drover remnant recover "$id" --operator on-call --yes'))
    .action(recover);
}
