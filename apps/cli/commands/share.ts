import type { Command } from 'commander';
import { DroverError } from '#api/error';
import type { ShareView } from '#api/shares';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption, seconds } from './options.ts';
import { SESSION_HELP, sessionRef } from './session-argument.ts';
import { addExportCommand } from './session-export.ts';

const COLUMNS: Columns<ShareView> = {
  ID: (share) => share.id,
  SESSION: (share) => share.ref,
  STATE: (share) => share.state,
  EXPIRES: (share) => share.expiresAt,
  'LAST USED': (share) => share.lastUsedAt,
  NAME: (share) => share.name,
};

async function create(ref: string, options: JsonOption & { name?: string; expires?: number }) {
  const input = { params: { ref }, body: { name: options.name, expiresInSec: options.expires } };
  const share = await (await Rest.connect()).request('POST /v1/sessions/{ref}/shares', input);
  const revoke = `\`drover share revoke ${share.id}\``;
  if (share.url === undefined) {
    const message = 'The link was made, but the answer with it was lost.';
    throw new DroverError('outcome_unknown', message, `Run ${revoke}, and make another.`);
  }
  new Output(options).result(share, share.url);
  note(`Anyone with this link can read the session until ${share.expiresAt}, later turns too.`);
  note(`It is not shown again. ${revoke} ends it.`);
}

async function list(ref: string | undefined, options: JsonOption & { all?: boolean }) {
  const query = { ref, all: options.all };
  const shares = await (await Rest.connect()).list('GET /v1/shares', 'shares', { query });
  new Output(options).list({ shares }, shares, COLUMNS, 'No share links.');
}

async function revoke(id: string, options: JsonOption) {
  const share = await (await Rest.connect()).request('DELETE /v1/shares/{id}', { params: { id } });
  new Output(options).result(share, `Revoked the link to ${share.ref}.`);
}

async function reinstate(id: string, options: JsonOption) {
  const rest = await Rest.connect();
  const share = await rest.request('POST /v1/shares/{id}/reinstate', { params: { id } });
  new Output(options).result(share, `Reinstated the link to ${share.ref}.`);
}

export function addShareCommands(program: Command, session: Command): void {
  addExportCommand(session);
  addCommand(session, 'share', 'make a read-only link to a session, and show it once')
    .argument('<session>', SESSION_HELP, sessionRef)
    .option('--expires <duration>', 'such as 2h or 30d, up to 365d (default: 7d)', seconds)
    .option('--name <name>', 'whom or what it is for; its readers do not see this')
    .addHelpText('after', examples('drover session share "$session" --expires 2h --name review'))
    .action(create);

  const share = program.command('share').description('list and revoke links to sessions');
  addCommand(share, 'list', 'list the share links that you manage')
    .argument('[session]', 'only the links to this one', sessionRef)
    .option('--all', 'include revoked and expired links')
    .addHelpText('after', examples('drover share list', 'drover share list "$session" --all'))
    .action(list);
  addCommand(share, 'revoke <id>', 'end a link, also for those who are reading')
    .addHelpText('after', examples('drover share revoke 3d0c6b52-8a41-4f7e-b1c9-52e7a0d4f816'))
    .action(revoke);
  addCommand(share, 'reinstate <id>', 'let a link that a restore suspended work again')
    .addHelpText('after', examples('drover share reinstate 3d0c6b52-8a41-4f7e-b1c9-52e7a0d4f816'))
    .action(reinstate);
}
