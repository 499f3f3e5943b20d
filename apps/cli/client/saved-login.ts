import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { invalidRequest } from '#api/error';
import { isObject } from '#appwire/protocol';
import { unreadable } from '#cli/terminal/input';

export interface Login {
  url: string;
  token: string;
}

export function isToken(text: unknown): text is string {
  return typeof text === 'string' && /^[!-~]{1,4096}$/.test(text);
}

export function loginFile(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'drover', 'login.json');
}

export async function readLogin(env: NodeJS.ProcessEnv = process.env): Promise<Login | undefined> {
  const file = loginFile(env);
  let saved: unknown;
  try {
    saved = JSON.parse((await readFile(file, 'utf8')).trim());
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') return undefined;
    // A syntax error quotes the text, which holds a token.
    if (!(error instanceof SyntaxError)) throw unreadable(file, error);
  }
  if (isObject(saved) && typeof saved.url === 'string' && isToken(saved.token))
    return { url: saved.url, token: saved.token };
  throw invalidRequest(`${file} is damaged.`, 'Run `drover login URL` again, or `drover logout`.');
}

/** Replaces the file whole, and nobody else can read it at any moment. */
export async function saveLogin(login: Login): Promise<void> {
  const file = loginFile();
  const partial = join(dirname(file), `.${randomUUID()}`);
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(partial, `${JSON.stringify(login)}\n`, { mode: 0o600, flush: true });
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw invalidRequest(
      `Cannot write ${file} (${(error as NodeJS.ErrnoException).code}).`,
      'Set XDG_CONFIG_HOME to a directory of yours, or use DROVER_URL and DROVER_TOKEN.',
    );
  }
}

/** False when there was none. */
export async function forgetLogin(): Promise<boolean> {
  try {
    await rm(loginFile());
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false;
    throw error;
  }
}
