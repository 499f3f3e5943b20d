import { randomUUID } from 'node:crypto';
import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { authenticate } from '#access/tokens';
import { canSee, hasScope } from '#api/actor';
import { DroverError, internalError } from '#api/error';
import { isSameOrigin } from '#appwire/handshake';
import { pack } from '#appwire/packet';
import { BRIDGE_HEADER, MAX_FRAME_BYTES } from '#appwire/protocol';
import { encode } from '#appwire/splice';
import type { Stop } from '#controller/background';
import { toProblem } from '#controller/rest/problems';
import { type Broadcast, BROADCAST_TOPIC, type Services } from '#controller/services';
import type { Settings } from '#controller/settings';
import { pause } from '#fleet/repeat';
import { type Caller, Connection } from './connection.ts';
import { methodsOf } from './methods.ts';

const MAX_CONNECTIONS = 50_000;
const ANSWER_GRACE_MS = 5_000;
/** Closes are spread out, or every client would reconnect to the other replicas at once. */
const MAX_SPREAD_MS = 3_000;
const SPREAD_PER_CLIENT_MS = 150;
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
  const { fleet, roster } = services;
  const methods = methodsOf(services);
  const upgrader = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    autoPong: false,
    maxPayload: MAX_FRAME_BYTES,
  });
  const connections = new Map<WebSocket, Connection>();

  const admit = async (request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> => {
    const caller = await identify(services, settings, request);
    if (connections.size >= MAX_CONNECTIONS) {
      throw new DroverError('too_many_requests', 'This replica is full.', 'Try another.');
    }
    upgrader.handleUpgrade(request, socket, head, (webSocket) => {
      connections.set(webSocket, new Connection(webSocket, socket, caller, services, methods));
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
    const packet = pack([encode({ method, params })]);
    const labels = roster.get(host ?? '')?.labels ?? {};
    for (const connection of connections.values()) {
      const { actor } = connection;
      const maySee = hasScope(actor, 'read') && (host === undefined || canSee(actor, labels));
      if (maySee) connection.notify(method, packet);
    }
  });

  return async () => {
    upgrader.close();
    const grace = pause(ANSWER_GRACE_MS);
    const stepMs = Math.min(SPREAD_PER_CLIENT_MS, MAX_SPREAD_MS / connections.size);
    await Promise.all(
      [...connections].map(async ([socket, connection], index) => {
        await pause(index * stepMs);
        await Promise.race([connection.settled(), grace]);
        connection.close(SERVICE_RESTART, 'this replica is stopping');
        setTimeout(() => socket.terminate(), 1_000).unref();
      }),
    );
    stopBroadcasts();
  };
}
