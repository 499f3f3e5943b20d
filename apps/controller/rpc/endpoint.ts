import { randomUUID } from 'node:crypto';
import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { authenticate } from '#access/tokens';
import { canSee } from '#api/actor';
import { DroverError, internalError } from '#api/error';
import { isSameOrigin } from '#appwire/handshake';
import { BRIDGE_HEADER, MAX_FRAME_BYTES } from '#appwire/protocol';
import type { Stop } from '#controller/background';
import { toProblem } from '#controller/rest/problems';
import { type Broadcast, BROADCAST_TOPIC, type Services } from '#controller/services';
import type { Settings } from '#controller/settings';
import { pause } from '#fleet/repeat';
import { type Caller, Connection } from './connection.ts';
import { hostMethods } from './host-methods.ts';
import { sessionMethods } from './session-methods.ts';
import { vaultMethods } from './vault-methods.ts';

const MAX_CONNECTIONS = 50_000;
const ANSWER_GRACE_MS = 5_000;
/** WebSocket close code 1012: reconnect, and another replica will answer. */
const SERVICE_RESTART = 1012;

function refuse(socket: Duplex, error: DroverError): void {
  const problem = toProblem(error, randomUUID());
  const body = JSON.stringify(problem);
  const head = [
    `HTTP/1.1 ${problem.status} ${problem.title}`,
    'Content-Type: application/problem+json',
    `Content-Length: ${Buffer.byteLength(body)}`,
    'Connection: close',
  ];
  socket.end(`${head.join('\r\n')}\r\n\r\n${body}`, () => socket.destroy());
}

async function identify(
  { fleet }: Services,
  { publicUrl }: Settings,
  request: IncomingMessage,
): Promise<Caller> {
  const { origin, host, authorization } = request.headers;
  if (request.url?.split('?')[0] !== '/rpc') {
    throw new DroverError('not_found', 'Only /rpc takes a WebSocket.', 'Connect there.');
  }
  if (
    !isSameOrigin(origin, host) &&
    !(publicUrl && isSameOrigin(origin, new URL(publicUrl).host))
  ) {
    const next = 'Behind a proxy, set DROVER_PUBLIC_URL.';
    throw new DroverError('forbidden', 'The request comes from another origin.', next);
  }
  return {
    actor: await authenticate(fleet.db, authorization),
    isBridge: request.headers[BRIDGE_HEADER] === '1',
  };
}

/** Serves AppWire on `/rpc`. The returned function answers what it can, then closes every socket. */
export function serveRpc(server: Server, services: Services, settings: Settings): Stop {
  const { fleet, roster, relay, vault } = services;
  const methods = new Map(
    Object.entries({ ...hostMethods(services), ...sessionMethods(relay), ...vaultMethods(vault) }),
  );
  const upgrader = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_FRAME_BYTES,
  });
  const connections = new Map<WebSocket, Connection>();

  const admit = async (request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> => {
    const caller = await identify(services, settings, request);
    if (connections.size >= MAX_CONNECTIONS) {
      throw new DroverError('too_many_requests', 'This replica is full.', 'Try another.');
    }
    upgrader.handleUpgrade(request, socket, head, (webSocket) => {
      connections.set(webSocket, new Connection(webSocket, caller, services, methods));
      webSocket.on('close', () => connections.delete(webSocket));
    });
  };
  server.on('upgrade', (request, socket, head) => {
    // Node leaves an upgraded socket without a listener, and a reset would end the process.
    socket.on('error', () => {});
    admit(request, socket, head).catch((error: unknown) => {
      if (!(error instanceof DroverError)) fleet.log.error({ err: error }, 'an upgrade failed');
      refuse(socket, error instanceof DroverError ? error : internalError());
    });
  });

  const stopBroadcasts = fleet.wakeups.on(BROADCAST_TOPIC, (payload) => {
    const { host, method, params } = payload as Broadcast;
    const frame = JSON.stringify({ method, params });
    const labels = roster.get(host ?? '')?.labels ?? {};
    for (const connection of connections.values()) {
      if (host === undefined || canSee(connection.actor, labels)) connection.notify(method, frame);
    }
  });

  return async () => {
    stopBroadcasts();
    upgrader.close();
    const grace = pause(ANSWER_GRACE_MS);
    await Promise.all(
      [...connections].map(async ([socket, connection]) => {
        await Promise.race([connection.settled(), grace]);
        socket.close(SERVICE_RESTART, 'this replica is stopping');
        setTimeout(() => socket.terminate(), 1_000).unref();
      }),
    );
  };
}
