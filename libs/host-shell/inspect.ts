import type { SshPool } from '#ssh/pool';
import {
  type Endpoint,
  isLegacy,
  type LaunchCheck,
  parseEndpoint,
  parseLaunchCheck,
} from './reports.ts';
import inspectScript from './scripts/inspect.sh?raw';
import supervisors from './scripts/supervisors.sh?raw';
import { runScript, type Sections, type Variables } from './shell.ts';
import { findSupervisor, type Supervision } from './supervisor.ts';

const ARCHITECTURES: Partial<Record<string, string>> = {
  x86_64: 'amd64',
  aarch64: 'arm64',
  armv7l: 'arm',
  i686: '386',
};

/** Where to look for a host's hub. */
export interface HubLocation {
  evenerPath?: string;
  configPath?: string;
  addr?: string;
  /** Where the binary was last found. */
  knownBinary?: string;
  /** The PATH that the hub is found and run with. Without one, the host is searched for it. */
  searchPath?: string;
}

export interface HubProcess {
  pid: number;
  /** Distinguishes it from a later process with the same pid. */
  birth: string;
  stateRoot?: string;
  legacy: boolean;
  /** It runs although no binary was found. */
  stray: boolean;
  /** Why it must not be signalled. */
  objection?: string;
}

export interface Inspection extends Supervision {
  os: string;
  arch: string;
  user: string;
  uid: string;
  /** Tells this account on this machine from others with the same host key. */
  account: string;
  /** Equal for accounts that read the same `authorized_keys`. Empty if there is none. */
  keysFile: string;
  /** The paths that were found, so that later calls need not search. */
  location: HubLocation;
  /** The path that the hub is run by, whether or not anything is there. */
  binary: string;
  /** `binary` with symlinks followed. */
  target: string;
  stateDirectory: string;
  writable: boolean;
  /** logind ends what a login has started when that login closes. */
  killsAtLogout: boolean;
  freeBytes?: number;
  configDigest: string;
  /** Absent when nothing is installed. */
  digest?: string;
  /** The file that a deploy swapped out, if that deploy has not ended. */
  replacedDigest?: string;
  missingInterpreter?: string;
  launchCheck?: LaunchCheck;
  /** What the binary printed, if that was not a valid launch check. */
  launchOutput: string;
  endpoint?: Endpoint;
  endpointOutput: string;
  /** Another machine, which shares this account's home directory, runs the hub. */
  isLockedElsewhere: boolean;
  process?: HubProcess;
  previous?: { digest: string; launchCheck?: LaunchCheck };
  /** The text of the host's fence. */
  fence: string;
  /** The paths and digests that were found, for a later inspection to compare. */
  files: string;
  /** The files and the hub's process are those of the earlier inspection, which this one repeats. */
  isUnchanged: boolean;
}

export function locationVariables(location: HubLocation): Variables {
  return {
    EVENER_PATH: location.evenerPath,
    CONFIG_PATH: location.configPath,
    ADDR: location.addr,
    KNOWN_BINARY: location.knownBinary,
    SEARCH_PATH: location.searchPath,
  };
}

/** Only a running hub that was proved is worth remembering. Anything else may change by itself. */
function earlierVariables(earlier: Inspection | undefined): Variables {
  const { process, endpoint } = earlier ?? {};
  const isProved = endpoint?.running && process && !process.objection && !earlier?.conflict;
  return {
    LAST_FILES: isProved ? earlier?.files : '',
    LAST_SERVICE: earlier?.supervisor?.service,
    LAST_PID: process?.pid,
    LAST_BIRTH: process?.birth,
    LAST_ROOT: endpoint?.hub_state_root,
    LAST_BOOT_ID: endpoint?.running?.boot_id,
  };
}

export async function inspectHost(
  ssh: SshPool,
  location: HubLocation,
  { withPrevious = false, earlier }: { withPrevious?: boolean; earlier?: Inspection } = {},
): Promise<Inspection> {
  const found = await runScript(ssh, `${supervisors}\n${inspectScript}`, {
    ...locationVariables(location),
    ...earlierVariables(earlier),
    WITH_PREVIOUS: withPrevious ? 'yes' : '',
  });
  const isUnchanged = earlier !== undefined && 'unchanged' in found;
  const seen = isUnchanged ? earlier : readReport(found, location);
  const { supervisor, conflict } = findSupervisor(found, {
    pid: seen.process?.pid,
    paths: [seen.binary, seen.target],
    configPath: location.configPath,
    users: [seen.user, seen.uid],
  });
  return { ...seen, supervisor, conflict, fence: found.fence ?? '', isUnchanged };
}

function readReport(
  found: Sections,
  location: HubLocation,
): Omit<Inspection, 'fence' | 'isUnchanged'> {
  const text = (name: string, limit = 4096): string => (found[name] ?? '').slice(0, limit);
  const binary = text('binary');
  const launchCheck = parseLaunchCheck(found.launch_check);
  const endpoint = parseEndpoint(found.endpoint);
  const pid = Number(text('pid', 10)) || undefined;
  const freeKib = / (\d+) +\d+% .*$/.exec(text('disk'))?.[1];
  return {
    os: text('os', 64).toLowerCase(),
    arch: ARCHITECTURES[text('arch')] ?? text('arch', 64),
    user: text('user', 256),
    uid: text('uid', 16),
    account: `${text('node', 256)}:${text('state')}`,
    keysFile: text('keys_file'),
    location: { ...location, evenerPath: binary, searchPath: text('search_path', 16_384) },
    binary,
    target: text('target'),
    files: text('files', 32_768),
    stateDirectory: text('state'),
    writable: 'writable' in found,
    killsAtLogout: text('logind').trim() === 'KillUserProcesses=yes',
    freeBytes: freeKib ? Number(freeKib) * 1024 : undefined,
    configDigest: text('config_digest', 64),
    digest: found.digest?.slice(0, 64),
    replacedDigest: found.replaced_digest?.slice(0, 64),
    missingInterpreter: text('missing_interpreter', 256) || undefined,
    launchCheck,
    launchOutput: text('launch_check', 1024).trim(),
    endpoint,
    endpointOutput: text('endpoint', 1024).trim(),
    isLockedElsewhere: 'locked_elsewhere' in found,
    process: pid
      ? {
          pid,
          birth: text('birth', 64),
          stateRoot: endpoint?.hub_state_root,
          legacy: launchCheck !== undefined && isLegacy(launchCheck),
          stray: !found.digest,
          objection: text('objection', 1024) || undefined,
        }
      : undefined,
    previous: found.previous_digest
      ? { digest: text('previous_digest', 64), launchCheck: parseLaunchCheck(found.previous_check) }
      : undefined,
  };
}

/** Whether the hub's state directory exists, for when there is no hub to ask. */
export async function hasHubState(
  ssh: SshPool,
  location: HubLocation,
  stateRoot: string | undefined,
): Promise<boolean> {
  const variables = { ...locationVariables(location), HUB_STATE_ROOT: stateRoot };
  return Boolean((await runScript(ssh, 'report root "$(state_root)"', variables)).root);
}
