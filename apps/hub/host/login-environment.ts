// What the user's login profile sets, which Drover saves on the host before it starts a hub.
// libs/host-shell/scripts/load-login.sh has the same rules, for a hub that Drover's own command starts.
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { readSmallFile } from './files.ts';

/** A service manager has defaults for these. */
const DEFAULTED = /^(LANG|LANGUAGE|LC_\w+|SHELL|SSH_AUTH_SOCK|TMPDIR|XDG_DATA_DIRS)$/;
const DEFAULT_UMASKS = [0o022, 0o002];

function isService({ TERM, SSH_CONNECTION, SYSTEMD_EXEC_PID }: NodeJS.ProcessEnv): boolean {
  return SYSTEMD_EXEC_PID === String(process.pid) || (TERM ?? SSH_CONNECTION) === undefined;
}

/**
 * Fills in what the hub was not given: everything under a service that Drover did not write, and
 * otherwise the variables that would have moved its state. So call it after reading the settings.
 */
export function inheritLogin(): void {
  const { env } = process;
  const loaded = env.DROVER_LOGIN;
  delete env.DROVER_LOGIN;
  // A hub that was started at a prompt has just what its user meant it to have.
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
      const directories = [env.PATH ?? '', value].flatMap((path) => path.split(delimiter));
      if (!loaded) env.PATH = [...new Set(directories.filter(isAbsolute))].join(delimiter);
    } else if (name && (env[name] === undefined || (!loaded && DEFAULTED.test(name)))) {
      env[name] = value.replaceAll('\u0001', '\n');
    }
  }
}
