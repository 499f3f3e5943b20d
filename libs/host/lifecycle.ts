import type { SshPool } from '#ssh/pool';
import type { FencedHost } from './fence.ts';
import type { Inspection } from './inspect.ts';
import { type Endpoint, parseEndpoint } from './reports.ts';
import statusScript from './scripts/launch-status.sh?raw';
import restartScript from './scripts/restart.sh?raw';
import uninstallScript from './scripts/uninstall.sh?raw';
import { runScript, type Variables } from './shell.ts';

/** A hub drains for up to 5 s. */
const STOP_TENTHS = 100;

export interface Launch {
  /** Journalled on the host: the same key never starts a second hub. */
  key: string;
  binary: string;
  configPath?: string;
  addr?: string;
}

export interface LaunchStatus {
  /** Whether the process that this launch started still exists. */
  alive: boolean;
  endpoint?: Endpoint;
  logTail: string;
}

function launchVariables({ key, binary, configPath, addr }: Launch): Variables {
  return { KEY: key, BINARY: binary, CONFIG_PATH: configPath, ADDR: addr };
}

function stopVariables({ endpoint }: Inspection): Variables {
  return { HUB_PID: endpoint?.running?.pid, HUB_STATE_ROOT: endpoint?.hub_state_root, STOP_TENTHS };
}

/** Stops the hub that `seen` found, and any that the launch `undoes` started, then starts one. */
export async function restartHub(
  host: FencedHost,
  seen: Inspection,
  launch: Launch,
  undoes?: string,
): Promise<void> {
  await host.change(restartScript, {
    ...launchVariables(launch),
    ...stopVariables(seen),
    UNDOES: undoes,
    START_ONLY: '',
  });
}

/** Stops nothing. If a hub has come up meanwhile, its lock turns this one away. */
export async function startHub(host: FencedHost, launch: Launch): Promise<void> {
  await host.change(restartScript, { ...launchVariables(launch), UNDOES: '', START_ONLY: 'yes' });
}

export async function launchStatus(ssh: SshPool, launch: Launch): Promise<LaunchStatus> {
  const found = await runScript(ssh, statusScript, launchVariables(launch));
  return {
    alive: 'alive' in found,
    endpoint: parseEndpoint(found.endpoint),
    // Some hubs log a sign-in URL that carries their token.
    logTail: (found.log ?? '')
      .replace(/(token=)\S+/gi, '$1…')
      .slice(-2048)
      .trim(),
  };
}

export async function uninstallHub(host: FencedHost, seen: Inspection): Promise<void> {
  await host.change(uninstallScript, { ...stopVariables(seen), TARGET: seen.target });
}
