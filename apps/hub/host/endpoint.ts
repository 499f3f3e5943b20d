import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { isObject } from '#appwire/protocol';
import { isOnThisMachine } from './addresses.ts';
import { ENDPOINT_SCHEMA } from './build.ts';
import type { HubConfig } from './config.ts';
import { errorCode, parseJson, readSmallFile } from './files.ts';
import { isLockHeld } from './lock.ts';

const HEALTH_TIMEOUT_MS = 5000;
const MAX_HEALTH_LENGTH = 64 * 1024;

/** The content of hub-endpoint.json. */
export interface EndpointRecord {
  schema_version: number;
  boot_id: string;
  pid: number;
  started_at: string;
  config_path: string;
  hub_state_root: string;
  requested_listen_addr: string;
  listen_source: string;
  bound_addr: string;
  local_url: string;
  loopback_url?: string;
  version: string;
}

interface HubState {
  state: 'stopped' | 'starting' | 'running' | 'unavailable';
  reason?: string;
  running?: EndpointRecord;
}

export interface EndpointReport extends HubState {
  schema_version: number;
  config_path: string;
  config_exists: boolean;
  hub_state_root: string;
  configured_listen_addr: string;
  listen_source: string;
}

export const hubLockPath = (stateRoot: string): string => join(stateRoot, 'hub.lock');
export const endpointPath = (stateRoot: string): string => join(stateRoot, 'hub-endpoint.json');

/** Changes nothing on the host. */
export async function inspectEndpoint(config: HubConfig): Promise<EndpointReport> {
  return {
    schema_version: ENDPOINT_SCHEMA,
    ...(await hubState(config.stateRoot)),
    config_path: config.path,
    config_exists: config.exists,
    hub_state_root: config.stateRoot,
    configured_listen_addr: config.listenAddress,
    listen_source: config.listenSource,
  };
}

async function hubState(stateRoot: string): Promise<HubState> {
  const unavailable = (reason: string): HubState => ({ state: 'unavailable', reason });
  try {
    if (!isLockHeld(hubLockPath(stateRoot))) return { state: 'stopped' };
  } catch {
    return unavailable('lock_unavailable');
  }

  const record = readRecord(stateRoot);
  if (record === 'invalid') return unavailable('invalid_record');
  // A killed hub's record stays until the new hub, which already holds the lock, replaces it.
  if (record === undefined || !isAlive(record.pid)) {
    return { state: 'starting', reason: 'lock_held_without_record' };
  }
  if (!isOnThisMachine(record.local_url)) return unavailable('nonlocal_target');

  const health = await fetchHealth(record.local_url).catch(() => undefined);
  if (health === undefined) return unavailable('unreachable');
  const answer = parseJson(health);
  if (!isObject(answer) || answer.boot_id !== record.boot_id) {
    return unavailable('identity_mismatch');
  }
  return { state: 'running', running: record };
}

function readRecord(stateRoot: string): EndpointRecord | 'invalid' | undefined {
  try {
    const text = readSmallFile(endpointPath(stateRoot));
    if (text === undefined) return undefined;
    const record = JSON.parse(text) as EndpointRecord;
    const isValid =
      record.schema_version === ENDPOINT_SCHEMA &&
      typeof record.boot_id === 'string' &&
      Number.isInteger(record.pid) &&
      record.pid > 0 &&
      URL.canParse(record.local_url);
    return isValid ? record : 'invalid';
  } catch {
    return 'invalid';
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

/** Uses node:http because `fetch` is slow to load, and this command runs often. */
async function fetchHealth(origin: string): Promise<string> {
  const signal = AbortSignal.timeout(HEALTH_TIMEOUT_MS);
  const request = get(new URL('/api/health', origin), { agent: false, signal });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  request.on('error', (error) => response.destroy(error));
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) {
    body += chunk as string;
    if (body.length > MAX_HEALTH_LENGTH) break;
  }
  return body;
}
