import { DroverError, explain, hasCode } from '#api/error';
import { NoReply, WireCode, WireError } from '#appwire/errors';
import { FEATURE_NAMES, type Features, featuresOf, isObject } from '#appwire/protocol';
import type { SshPool } from '#ssh/pool';
import { type Bridge, openBridge } from './bridge.ts';
import type { HubLocation } from './inspect.ts';

const PROBE_TIMEOUT_MS = 10_000;

/** The asker's identity and gate epoch, which `evener/host/running` requires. */
export interface ProbeEpoch {
  bootId: string;
  opSeq: number;
}

export interface RunningHub {
  /** Empty if the hub does not say. */
  version: string;
  healthy: boolean;
  startedAt?: string;
  /** Whether some session still runs an outdated build, which a hub reports as unhealthy. */
  hasOutdatedSessions: boolean;
}

export interface HubFacts {
  serverName: string;
  serverVersion: string;
  hubVersion?: string;
  features: Features;
}

export function hubFacts({ handshake: { serverInfo, features } }: Bridge): HubFacts {
  return {
    serverName: serverInfo.name,
    serverVersion: serverInfo.version,
    hubVersion: serverInfo.buildVersion,
    features: featuresOf(FEATURE_NAMES.filter((name) => features[name] === true)),
  };
}

/** Shakes hands with the running hub and asks how it is. */
export async function probeHub(
  ssh: SshPool,
  location: HubLocation,
  protocolVersion: string,
  fencingEpoch: ProbeEpoch,
): Promise<RunningHub> {
  const bridge = await openBridge(ssh, location, protocolVersion);
  return askHealth(ssh.name, bridge, fencingEpoch).finally(() => bridge.client.close());
}

export async function askHealth(
  host: string,
  { client, handshake }: Bridge,
  fencingEpoch: ProbeEpoch,
): Promise<RunningHub> {
  try {
    const running = await client.request('evener/host/running', { fencingEpoch }, PROBE_TIMEOUT_MS);
    if (!isObject(running) || typeof running.buildRevision !== 'string') {
      throw new Error('the answer names no build');
    }
    const healthy = running.healthy === true;
    const outdated = healthy
      ? undefined
      : await client.request<{ data?: unknown[] } | null>(
          'thread/list',
          { statuses: ['restartRequired'], limit: 1 },
          PROBE_TIMEOUT_MS,
        );
    const { buildRevision, processStartTime } = running;
    return {
      version: buildRevision.slice(0, 256),
      healthy,
      startedAt: typeof processStartTime === 'string' ? processStartTime.slice(0, 64) : undefined,
      hasOutdatedSessions: Boolean(outdated?.data?.length),
    };
  } catch (error) {
    if (error instanceof WireError && error.code === WireCode.methodNotFound) {
      // An older hub does not report its health, so a successful handshake counts as healthy.
      return {
        version: handshake.serverInfo.buildVersion ?? '',
        healthy: true,
        hasOutdatedSessions: false,
      };
    }
    const timedOut = error instanceof NoReply && error.reason === 'timeout';
    throw new DroverError(
      'probe_failed',
      `The hub on ${host} did not report its health: ${explain(error).slice(0, 500)}.`,
      'Try again.',
      { host, failure: timedOut ? 'timed-out' : 'read-failed' },
    );
  }
}

/** True for a fault of the hub itself, as opposed to the connection to it. */
export function isHubFault(error: unknown): error is DroverError {
  return hasCode(error, 'hub_unavailable', 'host_unsupported', 'probe_failed');
}
