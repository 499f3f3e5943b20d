import { type Command, InvalidArgumentError } from 'commander';
import { type Scope, SCOPES } from '#api/actor';
import { DroverError } from '#api/error';
import type { IssuedToken, TokenSession, TokenView } from '#api/tokens';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output, table } from '#cli/terminal/output';
import { type Confirmable, confirm } from '#cli/terminal/prompt';
import { HOST_WORK } from '#client/client';
import { addCommand, examples, type JsonOption, seconds, yesOption } from './options.ts';

const COLUMNS: Columns<TokenView> = {
  ID: (token) => token.id,
  NAME: (token) => token.name,
  STATE: (token) => token.state,
  SCOPES: (token) => token.scopes.join(','),
  SELECTOR: (token) => token.selector,
  EXPIRES: (token) => token.expiresAt,
  'LAST USED': (token) => token.lastUsedAt,
};

function scopeList(text: string, earlier: Scope[] = []): Scope[] {
  const scopes = text.split(',').map((given) => {
    const scope = SCOPES.find((known) => known === given.trim());
    if (!scope) throw new InvalidArgumentError(`The scopes are ${SCOPES.join(', ')}.`);
    return scope;
  });
  return [...earlier, ...scopes];
}

/** An unset shell variable must not make a token for the whole fleet. */
function someLabels(text: string): string {
  if (text.trim() !== '') return text;
  throw new InvalidArgumentError('Write it like env=dev, or leave it out for every host.');
}

function readTokens(rest: Rest, all?: boolean): Promise<TokenView[]> {
  return rest.list('GET /v1/tokens', 'tokens', { query: { all } });
}

/** By its id, by `self`, or by a name that only one active or suspended token has. */
async function findToken(rest: Rest, given: string): Promise<TokenView> {
  const named =
    given === 'self' ? [] : (await readTokens(rest)).filter(({ name }) => name === given);
  if (named.length > 1) {
    const next = `Give one's id: ${named.map(({ id }) => id).join(', ')}.`;
    throw new DroverError('conflict', `${named.length} tokens are named "${given}".`, next);
  }
  return named[0] ?? rest.request('GET /v1/tokens/{id}', { params: { id: given } });
}

function showSecret(options: JsonOption, issued: IssuedToken): void {
  if (issued.token === undefined) {
    const message = `Token "${issued.name}" has a new secret, but the answer with it was lost.`;
    throw new DroverError('outcome_unknown', message, `Run \`drover token rotate ${issued.id}\`.`);
  }
  new Output(options).result(issued, issued.token);
  note('This token is not shown again. Clients take it as DROVER_TOKEN.');
}

interface CreateOptions extends JsonOption {
  scope: Scope[];
  selector?: string;
  expires?: number;
}

async function create(name: string, options: CreateOptions) {
  const { scope: scopes, selector, expires: expiresInSec } = options;
  const body = { name, scopes, selector, expiresInSec };
  showSecret(options, await (await Rest.connect()).request('POST /v1/tokens', { body }));
}

async function list(options: JsonOption & { all?: boolean }) {
  const tokens = await readTokens(await Rest.connect(), options.all);
  new Output(options).list({ tokens }, tokens, COLUMNS, 'No tokens.');
}

async function rotate(given: string, options: JsonOption & { overlap?: number }) {
  const rest = await Rest.connect();
  const { id } = await findToken(rest, given);
  const input = { params: { id }, body: { overlapSec: options.overlap } };
  const issued = await rest.request('POST /v1/tokens/{id}/rotate', input);
  showSecret(options, issued);
  const { overlapEndsAt } = issued;
  note(overlapEndsAt ? `The old one works until ${overlapEndsAt}.` : 'The old one has ended.');
}

const SESSION_COLUMNS: Columns<TokenSession> = {
  SESSION: (session) => session.ref,
  'STARTED BY': (session) => session.owner.name,
  STATE: ({ stopped, error, status }) =>
    stopped ? 'stopped' : error ? `not stopped: ${error}` : status,
};

async function revoke(
  given: string,
  options: Confirmable & JsonOption & { stopSessions?: boolean },
) {
  const { stopSessions } = options;
  const rest = await Rest.connect();
  const { id, name } = await findToken(rest, given);
  const also = stopSessions ? ', and their sessions stop' : '';
  await confirm(
    options,
    `Revoke "${name}"? The tokens and webhooks that it created end too${also}.`,
  );
  const input = { params: { id }, query: { stopSessions }, ...HOST_WORK };
  const revoked = await rest.request('DELETE /v1/tokens/{id}', input);
  const { sessions, hasMoreSessions } = revoked;
  const named = sessions.length > 0 ? `\n${table(sessions, SESSION_COLUMNS)}` : '';
  new Output(options).result(revoked, `Revoked "${name}".${named}`);

  const left = sessions.filter(({ stopped }) => !stopped).length;
  if (left === 0 && !hasMoreSessions) return;
  const message = `${hasMoreSessions ? 'More' : left} of its sessions may still run.`;
  const next = `To stop them, run \`drover token revoke ${id} --stop-sessions\`.`;
  if (stopSessions) throw new DroverError('action_unavailable', message, next);
  note(`${message} ${next}`);
}

async function reinstate(given: string, options: JsonOption) {
  const rest = await Rest.connect();
  const { id, name } = await findToken(rest, given);
  const reinstated = await rest.request('POST /v1/tokens/{id}/reinstate', { params: { id } });
  new Output(options).result(reinstated, `Reinstated "${name}".`);
}

async function takeOver(given: string, options: JsonOption) {
  const rest = await Rest.connect();
  const { id, name } = await findToken(rest, given);
  const taken = await rest.request('POST /v1/tokens/{id}/take-over', { params: { id } });
  new Output(options).result(taken, `"${name}" now ends with your token, not with its creator.`);
}

async function bootstrap(options: JsonOption) {
  const { bootstrapToken } = await import('#cli/serve');
  const secret = await bootstrapToken();
  new Output(options).result({ token: secret }, secret);
  note('This token is not shown again. Clients take it as DROVER_TOKEN.');
}

export function addTokenCommands(program: Command): void {
  const token = program.command('token').description('make, rotate and revoke access tokens');
  addCommand(token, 'bootstrap', 'make an admin token and show it once')
    .addHelpText('after', "\nIt writes to the database, so run it with the server's settings.")
    .addHelpText('after', examples('drover token bootstrap'))
    .action(bootstrap);

  addCommand(token, 'create <name>', 'make a token with at most your rights, and show it once')
    .requiredOption('--scope <scopes>', `one or more of ${SCOPES.join(', ')}`, scopeList)
    .option('--selector <labels>', 'limit it to the hosts that have all these labels', someLabels)
    .option('--expires <duration>', 'such as 12h or 90d (default: when yours does)', seconds)
    .addHelpText(
      'after',
      examples(
        'drover token create ci --scope read,hosts:operate --selector env=dev --expires 90d',
      ),
    )
    .action(create);

  addCommand(token, 'list', 'list the tokens that you manage, with their last use')
    .option('--all', 'include revoked and expired tokens')
    .addHelpText('after', examples('drover token list --all'))
    .action(list);

  addCommand(token, 'rotate <token>', 'give a token a new secret; it keeps what it created')
    .option('--overlap <duration>', 'how long the old secret still works (default: 1h)', seconds)
    .addHelpText(
      'after',
      examples('drover token rotate ci --overlap 10m', 'drover token rotate self'),
    )
    .action(rotate);

  addCommand(token, 'revoke <token>', 'end a token and all that it created')
    .option('--stop-sessions', 'also stop the sessions that they started (default: only name them)')
    .addOption(yesOption())
    .addHelpText('after', examples('drover token revoke ci --stop-sessions --yes'))
    .action(revoke);

  addCommand(token, 'reinstate <token>', 'let a token that a restore suspended work again')
    .addHelpText('after', examples('drover token reinstate ci'))
    .action(reinstate);

  addCommand(token, 'take-over <token>', 'keep a token alive when its creator is revoked')
    .addHelpText('after', examples('drover token take-over ci'))
    .action(takeOver);
}
