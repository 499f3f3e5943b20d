import type { SshPool } from '#ssh/pool';
import { type Endpoint, type LaunchCheck, parseEndpoint, parseLaunchCheck } from './reports.ts';
import inspectScript from './scripts/inspect.sh?raw';
import { runScript, type Variables } from './shell.ts';

const ARCHITECTURES: Partial<Record<string, string>> = { x86_64: 'amd64', aarch64: 'arm64' };

/** Where to look for a host's hub. */
export interface HubLocation {
  evenerPath?: string;
  configPath?: string;
  /** Where the binary was last found. */
  knownBinary?: string;
}

export interface Inspection {
  os: string;
  arch: string;
  /** The path that the hub is run by, whether or not anything is there. */
  binary: string;
  /** `binary` with symlinks followed. */
  target: string;
  writable: boolean;
  configDigest: string;
  /** Absent when nothing is installed. */
  digest?: string;
  launchCheck?: LaunchCheck;
  /** What the binary printed, for when that was no launch check. */
  launchOutput: string;
  endpoint?: Endpoint;
  endpointOutput: string;
  /** The pid of a hub that runs although no binary was found. */
  strayHub?: string;
  /** The systemd unit that runs the hub. */
  unit?: string;
  previous?: { digest: string; launchCheck?: LaunchCheck };
}

export function locationVariables(location: HubLocation): Variables {
  return {
    EVENER_PATH: location.evenerPath,
    CONFIG_PATH: location.configPath,
    KNOWN_BINARY: location.knownBinary,
  };
}

export async function inspectHost(
  ssh: SshPool,
  location: HubLocation,
  { withPrevious = false } = {},
): Promise<Inspection> {
  const found = await runScript(ssh, inspectScript, {
    ...locationVariables(location),
    WITH_PREVIOUS: withPrevious ? 'yes' : '',
  });
  const text = (name: string, limit = 4096): string => (found[name] ?? '').slice(0, limit);
  return {
    os: text('os', 64).toLowerCase(),
    arch: ARCHITECTURES[text('arch')] ?? text('arch', 64),
    binary: text('binary'),
    target: text('target'),
    writable: 'writable' in found,
    configDigest: text('config_digest', 64),
    digest: found.digest?.slice(0, 64),
    launchCheck: parseLaunchCheck(found.launch_check),
    launchOutput: text('launch_check', 1024).trim(),
    endpoint: parseEndpoint(found.endpoint),
    endpointOutput: text('endpoint', 1024).trim(),
    strayHub: text('stray_hub', 16) || undefined,
    unit: text('unit', 256) || undefined,
    previous: found.previous_digest
      ? { digest: text('previous_digest', 64), launchCheck: parseLaunchCheck(found.previous_check) }
      : undefined,
  };
}
