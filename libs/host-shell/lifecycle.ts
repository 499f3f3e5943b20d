import type { SshPool } from '#ssh/pool';
import type { FencedHost } from './fence.ts';
import {
  type HubLocation,
  type HubProcess,
  type Inspection,
  locationVariables,
} from './inspect.ts';
import { withoutSecrets } from './logs.ts';
import { type Endpoint, isLegacy, type LaunchCheck, parseEndpoint } from './reports.ts';
import findInstalled from './scripts/find-installed.sh?raw';
import statusScript from './scripts/launch-status.sh?raw';
import log from './scripts/log.sh?raw';
import loadLogin from './scripts/load-login.sh?raw';
import login from './scripts/login.sh?raw';
import restartScript from './scripts/restart.sh?raw';
import stopScript from './scripts/stop.sh?raw';
import stopping from './scripts/stopping.sh?raw';
import supervisors from './scripts/supervisors.sh?raw';
import uninstallScript from './scripts/uninstall.sh?raw';
import { runScript, type Sections, type Variables } from './shell.ts';
import { loginWarning, type Supervisor, supervisorVariables } from './supervisor.ts';

/** By default systemd gives a unit 90 s to stop. */
const STOP_SECONDS = 150;

export interface Launch {
  /** Journalled on the host: the same key never starts a second hub. */
  key: string;
  /** Its `evenerPath` is the binary itself. */
  location: HubLocation;
  supervisor?: Supervisor;
  /** Skips reading the login profile again, so that a deploy changes only the build. */
  keepsLogin?: boolean;
}

export interface LaunchStatus {
  /** Whether what this launch started is running, or about to be. */
  alive: boolean;
  endpoint?: Endpoint;
}

function launchVariables({ key, location, supervisor }: Launch): Variables {
  return {
    KEY: key,
    BINARY: location.evenerPath,
    ...locationVariables(location),
    ...supervisorVariables(supervisor),
  };
}

function stopVariables(hub: HubProcess | undefined): Variables {
  return {
    STOP_SECONDS,
    HUB_PID: hub?.pid,
    HUB_BIRTH: hub?.birth,
    HUB_STATE_ROOT: hub?.stateRoot,
    HUB_IS_LEGACY: hub?.legacy ? 'yes' : '',
    ANY_BINARY: hub?.stray ? 'yes' : '',
  };
}

async function launch(host: FencedHost, next: Launch, variables: Variables): Promise<string[]> {
  const found = await host.change([supervisors, stopping, login, restartScript].join('\n'), {
    UNDOES: '',
    START_ONLY: '',
    LOAD_LOGIN: loadLogin,
    KEEPS_LOGIN: next.keepsLogin ? 'yes' : '',
    ...launchVariables(next),
    ...variables,
  });
  return [...loginWarning(found), ...keptVariablesWarning(found)];
}

function keptVariablesWarning({ kept_variables: names, kept_file: file = '' }: Sections): string[] {
  if (!names) return [];
  const list = names.split('\n').sort().join(', ').slice(0, 1024);
  return [
    `The hub keeps ${list} from a hub that was started by hand, though the login profile does not set them so. To drop one, delete it from ${file.slice(0, 512)} on the host and run \`drover host restart\`.`,
  ];
}

/** Stops `old`, and any hub that the launch `undoes` started, then starts one. Returns warnings. */
export function restartHub(
  host: FencedHost,
  old: HubProcess | undefined,
  next: Launch,
  undoes?: string,
): Promise<string[]> {
  return launch(host, next, { ...stopVariables(old), UNDOES: undoes });
}

/** Stops nothing. If another hub has started meanwhile, its lock makes this one exit. */
export async function startHub(host: FencedHost, next: Launch): Promise<void> {
  await launch(host, next, { ...stopVariables(undefined), START_ONLY: 'yes' });
}

/** Waits a little for a hub other than the one with `oldBootId`. */
export async function launchStatus(
  ssh: SshPool,
  started: Launch,
  build: LaunchCheck,
  oldBootId: string | undefined,
): Promise<LaunchStatus> {
  const found = await runScript(ssh, `${supervisors}\n${statusScript}`, {
    ...launchVariables(started),
    HUB_IS_LEGACY: isLegacy(build) ? 'yes' : '',
    OLD_BOOT_ID: oldBootId,
  });
  return { alive: 'alive' in found, endpoint: parseEndpoint(found.endpoint) };
}

export async function launchLogTail(ssh: SshPool, started: Launch): Promise<string> {
  const script = [supervisors, log, 'report log "$(read_log 30 | tail -c 2048)"'].join('\n');
  const found = await runScript(ssh, script, launchVariables(started));
  return withoutSecrets((found.log ?? '').slice(-2048)).trim();
}

function seenVariables(seen: Inspection): Variables {
  return { ...launchVariables({ key: '', ...seen }), ...stopVariables(seen.process) };
}

export async function stopHub(host: FencedHost, seen: Inspection): Promise<void> {
  await host.change([supervisors, stopping, stopScript].join('\n'), seenVariables(seen));
}

/** False if Drover installed a binary here and cannot find it, and so cannot confirm its removal. */
export async function uninstallHub(host: FencedHost, seen: Inspection): Promise<boolean> {
  const script = [supervisors, stopping, findInstalled, stopScript, uninstallScript].join('\n');
  return !(
    'missing' in (await host.change(script, { ...seenVariables(seen), TARGET: seen.target }))
  );
}
