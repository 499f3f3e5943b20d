import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, rmSync, watchFile } from 'node:fs';
import type { AddressInfo } from 'node:net';
import type { WebSocket } from 'ws';
import { Catalog } from '#hub/harnesses/catalog';
import { formatAddress, isLoopback, localOrigin, parseListenAddress } from '#hub/host/addresses';
import { BUILD_VERSION, ENDPOINT_SCHEMA } from '#hub/host/build';
import type { HubConfig } from '#hub/host/config';
import { endpointPath, type EndpointRecord, hubLockPath } from '#hub/host/endpoint';
import { readSmallFile, writePrivateFile } from '#hub/host/files';
import { holdLock } from '#hub/host/lock';
import { tokenPath } from '#hub/host/token';
import { SessionRegistry } from '#hub/sessions/registry';
import { agentMethods } from './agent-methods.ts';
import { Connection } from './connection.ts';
import { daemonMethods } from './daemon-methods.ts';
import { deleteMethods } from './delete-methods.ts';
import { fileMethods } from './file-methods.ts';
import { forkMethod } from './fork-method.ts';
import { createHttpServer } from './http.ts';
import { keyMethods } from './key-methods.ts';
import { mutationMethods } from './mutation-methods.ts';
import { pathMethods } from './path-methods.ts';
import { readMethods } from './read-methods.ts';
import { runningMethod } from './running-method.ts';
import { sessionMethods } from './session-methods.ts';

/** Longer than `hub endpoint` holds the lock when it checks whether the lock is free. */
const LOCK_WAIT_MS = 1000;
const REVIEW_MS = 2000;
const GOODBYE_MS = 500;
const GOING_AWAY = 1001;

/** Resolves once the hub is serving. SIGTERM or SIGINT ends the process, and leaves sessions running. */
export async function serve(config: HubConfig): Promise<void> {
  const { stateRoot } = config;
  const listenAt = parseListenAddress(config.listenAddress);
  await claimStateRoot(stateRoot);

  const startedAt = new Date(performance.timeOrigin).toISOString();
  const connections = new Map<WebSocket, Connection>();
  const broadcast = (method: string, params: object): void =>
    connections.forEach((connection) => connection.notify(method, params));
  const sessions = new SessionRegistry(config);
  const catalog = new Catalog(config.path, stateRoot);
  catalog.review();
  watchFile(config.path, { interval: REVIEW_MS, persistent: false }, () => catalog.review());
  const methods = new Map(
    Object.entries({
      ...readMethods(sessions),
      ...sessionMethods(catalog, sessions),
      ...agentMethods(catalog, sessions),
      ...mutationMethods(sessions),
      ...forkMethod(sessions),
      ...deleteMethods(sessions),
      ...daemonMethods(config, sessions),
      ...fileMethods(sessions, catalog.masks),
      ...pathMethods(sessions),
      ...keyMethods(catalog, broadcast),
      ...runningMethod(config, sessions, startedAt),
    }),
  );
  await sessions.findProcesses();

  const server = createHttpServer({
    token: ensureToken(stateRoot),
    health: () => healthOf(record),
    accept(socket, isBridge) {
      connections.set(socket, new Connection(socket, isBridge, methods));
      socket.on('close', () => connections.delete(socket));
    },
  });
  await once(server.listen(listenAt), 'listening').catch((error: Error) => {
    throw new Error(
      `${error.message}. Set another addr in ${config.path}, or start the hub with --addr.`,
    );
  });
  server.on('error', (error) => console.error(`cannot accept a connection: ${error.message}`));
  const record = recordOf(config, server.address() as AddressInfo, startedAt);

  const exit = (): never => {
    rmSync(endpointPath(stateRoot), { force: true });
    process.exit(0);
  };
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      server.close(exit);
      for (const socket of connections.keys()) socket.close(GOING_AWAY, 'the hub is stopping');
      setTimeout(exit, GOODBYE_MS);
    });
  }
  writePrivateFile(endpointPath(stateRoot), `${JSON.stringify(record)}\n`);
  console.log(`hub ${BUILD_VERSION} is listening on ${record.bound_addr}`);
}

async function claimStateRoot(stateRoot: string): Promise<void> {
  mkdirSync(stateRoot, { recursive: true, mode: 0o700 });
  if ((await holdLock(hubLockPath(stateRoot), LOCK_WAIT_MS)) === undefined) {
    throw new Error(`another hub is using ${stateRoot}. "evener hub endpoint --json" names it.`);
  }
  rmSync(endpointPath(stateRoot), { force: true });
}

function ensureToken(stateRoot: string): string {
  const existing = readSmallFile(tokenPath(stateRoot))?.trim();
  if (existing) return existing;
  const token = randomBytes(32).toString('base64url');
  writePrivateFile(tokenPath(stateRoot), `${token}\n`);
  return token;
}

function recordOf(config: HubConfig, bound: AddressInfo, startedAt: string): EndpointRecord {
  const origin = localOrigin(bound);
  return {
    schema_version: ENDPOINT_SCHEMA,
    boot_id: randomUUID(),
    pid: process.pid,
    started_at: startedAt,
    config_path: config.path,
    hub_state_root: config.stateRoot,
    requested_listen_addr: config.listenAddress,
    listen_source: config.listenSource,
    bound_addr: formatAddress(bound.address, bound.port),
    local_url: origin,
    loopback_url: isLoopback(origin) ? origin : undefined,
    version: BUILD_VERSION,
  };
}

function healthOf({ version, boot_id, started_at, bound_addr }: EndpointRecord): object {
  return {
    version,
    boot_id,
    mobile_api_version: 1,
    started_at,
    hub_addr: bound_addr,
    capabilities: { transcript_follow: true, fork: true, remote_sources: false },
  };
}
