// What the user's login profile sets, which Drover saves on the host before it starts a hub.
// libs/host-shell/scripts/load-login.sh has the same rules, for a hub that Drover's own command starts.
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { readSmallFile } from './files.ts';

/** A service manager has defaults for these. */
const DEFAULTED = /^(LANG|LANGUAGE|LC_\w+|SHELL|SSH_AUTH_SOCK|TMPDIR|XDG_DATA_DIRS)$/;
const DEFAULT_UMASKS = [0o022, 0o002];
const SYSTEM_DIRECTORY = /^(\/usr(\/local)?)?\/s?bin$/;

/** The login's directories go before the system's, but after any that the service put first. */
function withLoginPath(servicePath: string, loginPath: string): string {
  const directories = servicePath.split(delimiter);
  const system = directories.findIndex((directory) => SYSTEM_DIRECTORY.test(directory));
  directories.splice(system < 0 ? directories.length : system, 0, ...loginPath.split(delimiter));
  return [...new Set(directories.filter(isAbsolute))].join(delimiter);
}

function isService({ TERM, SSH_CONNECTION, SYSTEMD_EXEC_PID }: NodeJS.ProcessEnv): boolean {
  return SYSTEMD_EXEC_PID === String(process.pid) || (TERM ?? SSH_CONNECTION) === undefined;
}

/**
 * Loads the login's variables that the hub was not started with. Under a service that Drover did not write, that is all
 * of them. Otherwise it is those that would have moved the hub's state or kept Node from starting, so call this after
 * reading the settings.
 */
export function inheritLogin(): void {
  const { env } = process;
  const loaded = env.DROVER_LOGIN;
  delete env.DROVER_LOGIN;
  // A hub that was started from a terminal already has the environment that its user intended.
  if (!loaded && !isService(env)) return;
  const stateHome = env.XDG_STATE_HOME || join(homedir(), '.local/state');
  const [mask = '', ...lines] =
    readSmallFile(loaded ?? join(stateHome, 'drover/login'))?.split('\n') ?? [];
  if (!/^[0-7]{1,4}$/.test(mask)) return;
  if (!loaded) {
    const own = process.umask(mask);
    if (!DEFAULT_UMASKS.includes(own)) process.umask(own);
  }
  for (const line of lines) {
    const [, name, value = ''] = /^(\w+)=(.*)$/s.exec(line) ?? [];
    if (name === 'PATH') {
      if (!loaded) env.PATH = withLoginPath(env.PATH ?? '', value);
    } else if (name && (env[name] === undefined || (!loaded && DEFAULTED.test(name)))) {
      env[name] = value.replaceAll('\u0001', '\n');
    }
  }
}

/** The environment to start a session's process in. NODE_OPTIONS is only for what that process runs. */
export function withNodeOptionsHidden(): NodeJS.ProcessEnv {
  const { NODE_OPTIONS, ...rest } = process.env;
  return { ...rest, DROVER_NODE_OPTIONS: NODE_OPTIONS };
}

export function restoreNodeOptions(): void {
  const { env } = process;
  if (env.DROVER_NODE_OPTIONS !== undefined) env.NODE_OPTIONS = env.DROVER_NODE_OPTIONS;
  delete env.DROVER_NODE_OPTIONS;
}
