// By default, Codex saves its sign-in key in auth.json and prefers that file from then on. It also writes its whole
// environment into shell snapshots.
import { chmodSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { isObject } from '#appwire/protocol';
import { inHome, parseSettings } from '#hub/harnesses/agent-settings';
import { parseJson, writePrivateFile } from '#hub/host/files';
import { actionUnavailable } from '#hub/refusals';

/** Every agent's environment has this, so a snapshot that has it was taken in a hub's session. */
const AGENT_MARK = 'DROVER_AGENT_MARK=';

/**
 * codex-acp passes CODEX_CONFIG to each conversation, but signs in outside any. So it is given this
 * script as its CODEX_PATH, which starts the real Codex with the setting on its command line.
 */
const LAUNCHER = `#!/bin/sh
unset CODEX_PATH
eval "set -- $DROVER_CODEX_COMMAND" '-c cli_auth_credentials_store=ephemeral "$@"'
exec "$@"
`;

interface CodexStart {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  /** Whether it would sign in with a pushed key. */
  usesPushedKey: boolean;
}

interface CodexSetUp {
  env: Record<string, string>;
  /** False where signing in would overwrite the login that is saved. */
  maySignIn: boolean;
}

export function codexHome(env: NodeJS.ProcessEnv): string {
  return env.CODEX_HOME || inHome(env, '.codex');
}

/**
 * Makes Codex keep keys only in memory. A pushed key overrides a saved API key, which may be a copy of an old pushed
 * one. Any other saved login must be the user's, so Codex keeps using it.
 */
export function setUpCodex(start: CodexStart, stateRoot: string): CodexSetUp {
  const login = savedLogin(codexHome(start.env));
  const staysInMemory = start.usesPushedKey && (!login || login.apiKey !== undefined);
  const given = parseSettings(start.env.CODEX_CONFIG || '{}');
  if (!isObject(given))
    throw actionUnavailable('Codex cannot start: CODEX_CONFIG must be a JSON object.');
  const CODEX_CONFIG = JSON.stringify({
    ...given,
    ...(staysInMemory && { cli_auth_credentials_store: 'ephemeral' }),
    features: { ...(isObject(given.features) && given.features), shell_snapshot: false },
  });
  const command = staysInMemory ? codexCommand(start) : undefined;
  if (!command) return { env: { CODEX_CONFIG }, maySignIn: !login };
  const DROVER_CODEX_COMMAND = command
    .map((word) => `'${word.replaceAll("'", "'\\''")}'`)
    .join(' ');
  const env = { CODEX_CONFIG, CODEX_PATH: installLauncher(stateRoot), DROVER_CODEX_COMMAND };
  return { env, maySignIn: true };
}

/** Deletes what Codex has saved of these keys, and every snapshot of a session's environment. */
export function removeCodexCopies(home: string, keys: string[]): void {
  const apiKey = savedLogin(home)?.apiKey;
  if (apiKey !== undefined && keys.includes(apiKey)) rmSync(authPath(home), { force: true });
  const snapshots = join(home, 'shell_snapshots');
  for (const name of ifPossible(() => readdirSync(snapshots)) ?? []) {
    const path = join(snapshots, name);
    const text = ifPossible(() => readFileSync(path, 'utf8'));
    if ([AGENT_MARK, ...keys].some((each) => text?.includes(each))) rmSync(path, { force: true });
  }
}

function authPath(home: string): string {
  return join(home, 'auth.json');
}

/** `apiKey` is set if the login is that key and nothing more. */
function savedLogin(home: string): { apiKey?: string } | undefined {
  const text = ifPossible(() => readFileSync(authPath(home), 'utf8'));
  if (!text?.trim()) return undefined;
  const login = parseJson(text);
  if (!isObject(login)) return {};
  if (Object.values(login).every((value) => value === null)) return undefined;
  const { OPENAI_API_KEY: apiKey, tokens } = login;
  return typeof apiKey === 'string' && !tokens ? { apiKey } : {};
}

/** The command that runs the Codex behind codex-acp, if it can be found. */
function codexCommand({ program, args, env }: CodexStart): string[] | undefined {
  if (env.CODEX_PATH) return [env.CODEX_PATH];
  const last = args.at(-1) ?? program;
  const adapter = ifPossible(() => realpathSync(last)) ?? last;
  if (!`${last} ${adapter}`.includes('codex-acp')) return undefined;
  const bundled = ifPossible(() => createRequire(adapter).resolve('@openai/codex/bin/codex.js'));
  // Behind npx or a version manager, only the adapter knows where its Codex is.
  return bundled ? [process.execPath, bundled] : [program, ...args, 'cli'];
}

function installLauncher(stateRoot: string): string {
  const path = join(stateRoot, 'codex-launcher');
  if (ifPossible(() => readFileSync(path, 'utf8')) !== LAUNCHER) writePrivateFile(path, LAUNCHER);
  chmodSync(path, 0o700);
  return path;
}

function ifPossible<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
