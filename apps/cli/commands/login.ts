import type { Command } from 'commander';
import { DroverError, hasCode, invalidRequest } from '#api/error';
import { Rest } from '#cli/client/rest';
import { forgetLogin, isToken, loginFile, saveLogin } from '#cli/client/saved-login';
import { findTarget, normaliseUrl } from '#cli/client/target';
import { readStdin } from '#cli/terminal/input';
import { note, Output } from '#cli/terminal/output';
import { askSecret } from '#cli/terminal/prompt';
import { addCommand, examples, type JsonOption } from './options.ts';

const MAX_TOKEN_KIB = 8;
const PLAIN_TO_ELSEWHERE = /^http:\/\/(?!(localhost|127(\.\d+){3}|\[::1\])([:/]|$))/;
const OVERRIDING = ['DROVER_URL', 'DROVER_TOKEN', 'DROVER_TOKEN_FILE'];

async function readToken(url: string): Promise<string> {
  const given = process.stdin.isTTY ? askSecret(`Token for ${url}: `) : readStdin(MAX_TOKEN_KIB);
  const token = (await given).trim();
  if (isToken(token)) return token;
  throw invalidRequest(
    token ? 'That is not a token.' : 'No token was given.',
    'Type the token alone at the prompt, or pipe it in.',
  );
}

async function login(given: string | undefined, options: JsonOption) {
  const url = given === undefined ? (await findTarget()).url : normaliseUrl(given, 'The address');
  if (PLAIN_TO_ELSEWHERE.test(url)) note('Warning: over http, the token travels unencrypted.');
  const target = { url, token: await readToken(url) };
  const token = await new Rest(target)
    .request('GET /v1/tokens/{id}', { params: { id: 'self' } })
    .catch((error: unknown) => {
      if (!hasCode(error, 'unauthenticated')) throw error;
      const next = 'Nothing was saved. An admin makes tokens with `drover token create`.';
      throw new DroverError(error.code, error.message, next);
    });
  await saveLogin(target);
  const file = loginFile();
  const text = `Logged in to ${url} as "${token.name}". The token is kept in ${file}.`;
  new Output(options).result({ url, file, token }, text);
  for (const name of OVERRIDING.filter((setting) => process.env[setting]))
    note(`Warning: ${name} is set, and comes before this login.`);
}

async function logout(options: JsonOption) {
  const forgotten = await forgetLogin();
  const text = forgotten
    ? 'Logged out. The token itself works until it is revoked.'
    : 'No login was saved.';
  new Output(options).result({ forgotten }, text);
}

export function addLoginCommands(program: Command): void {
  addCommand(program, 'login', 'check a token from a hidden prompt or stdin, and save it')
    .argument('[url]', "the server's address (default: the present one)")
    .addHelpText(
      'after',
      examples(
        'drover login https://drover.example.com',
        'pass show drover | drover login https://drover.example.com',
      ),
    )
    .action(login);
  addCommand(program, 'logout', 'forget the saved address and token')
    .addHelpText('after', examples('drover logout'))
    .action(logout);
}
