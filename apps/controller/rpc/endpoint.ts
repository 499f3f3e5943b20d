import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { type WebSocket, WebSocketServer } from 'ws';
import { canSee, hasScope, isWholeFleet } from '#api/actor';
import { DroverError, internalError } from '#api/error';
import { pack } from '#appwire/packet';
import { TRY_AGAIN_LATER } from '#appwire/peer';
import { BRIDGE_HEADER, MAX_FRAME_BYTES } from '#appwire/protocol';
import { encode } from '#appwire/splice';

import { ConnectionLimiter } from '#controller/auth/connection-limiter';
import { refuseSocket } from '#controller/rest/problems';
import type { Services } from '#controller/services';
import { pause } from '#async/repeat';
import { type Broadcast, BROADCAST_TOPIC } from '#relay/broadcast';
import type { Stop } from '#work/presence';
import { type Caller, Connection } from './connection.ts';
import { methodsOf } from './methods.ts';
import { shareMethods } from './share-methods.ts';
import { announceNotices } from './notices.ts';

const MAX_CONNECTIONS = 50_000;
const ANSWER_GRACE_MS = 5_000;
/** Closes are spread out, or every client would reconnect to the other replicas at once. */
const MAX_SPREAD_MS = 3_000;
const SPREAD_PER_CLIENT_MS = 150;
/** WebSocket close code 1012: reconnect, and another replica will answer. */
const SERVICE_RESTART = 1012;
/** WebSocket close code 1008: this token will not be let in again. */
const POLICY_VIOLATION = 1008;
const CLOSE_GRACE_MS = 1_000;

async function identify(
  { authenticator, navigation }: Services,
  request: IncomingMessage,
): Promise<Caller> {
  if (request.url?.split('?')[0] !== '/rpc') {
    throw new DroverError('not_found', 'Only /rpc takes a WebSocket.', 'Connect there.');
  }
  const actor = await authenticator.admitSocket(request);
  return {
    actor,
    navigation: hasScope(actor, 'read')
      ? await navigation.announcer.open(actor.selector)
      : undefined,
    isBridge: request.headers[BRIDGE_HEADER] === '1',
  };
}

/** Serves AppWire on `/rpc`. The returned function answers what it can, then closes every socket. */
export function serveRpc(server: Server, services: Services): Stop {
  const { log, wakeups, hostCache, tokenRechecker } = services;
  const methods = methodsOf(services);
  const forShares = shareMethods(methods, services.authenticator);
  const shareSockets = new ConnectionLimiter('sockets of share links', { each: 500, all: 10_000 });
  const upgrader = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    autoPong: false,
    maxPayload: MAX_FRAME_BYTES,
  });
  const connections = new Map<WebSocket, Connection>();

  const admit = async (request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> => {
    const caller = await identify(services, request);
    if (connections.size >= MAX_CONNECTIONS) {
      throw new DroverError('too_many_requests', 'This replica is full.', 'Try another.');
    }
    const { share } = caller.actor;
    if (share && !socket.destroyed) socket.once('close', shareSockets.take(caller.actor));
    upgrader.handleUpgrade(request, socket, head, (webSocket) => {
      const connection = new Connection(
        webSocket,
        socket,
        caller,
        services,
        share ? forShares : methods,
      );
      connections.set(webSocket, connection);
      caller.navigation?.listeners.add(connection);
      services.traffic.clients += 1;
      const stopWatching = tokenRechecker.watch(caller.actor, ({ code, message }) => {
        connection.expel(code === 'unauthenticated' ? POLICY_VIOLATION : TRY_AGAIN_LATER, message);
        setTimeout(() => webSocket.terminate(), CLOSE_GRACE_MS).unref();
      });
      webSocket.on('close', () => {
        connections.delete(webSocket);
        caller.navigation?.listeners.delete(connection);
        services.traffic.clients -= 1;
        stopWatching();
      });
    });
  };
  server.on('upgrade', (request, socket, head) => {
    // Node leaves an upgraded socket without a listener, and a reset would end the process.
    socket.on('error', () => {});
    admit(request, socket, head).catch((error: unknown) => {
      if (!(error instanceof DroverError)) log.error({ err: error }, 'an upgrade failed');
      refuseSocket(socket, error instanceof DroverError ? error : internalError());
    });
  });

  const stopBroadcasts = wakeups.on(BROADCAST_TOPIC, (payload) => {
    const { host, method, params } = payload as Broadcast;
    const packet = pack([Buffer.from(`{"method":${JSON.stringify(method)},"params":${params}}`)]);
    const labels = hostCache.get(host ?? '')?.labels ?? {};
    for (const connection of connections.values()) {
      const { actor } = connection;
      const maySee = hasScope(actor, 'read') && (host === undefined || canSee(actor, labels));
      if (maySee) connection.notify(method, packet);
    }
  });

  const stopSettings = services.clientSettings.onChange(({ selector, method, params }) => {
    const packet = pack([encode({ method, params })]);
    for (const connection of connections.values()) {
      const { actor } = connection;
      if (hasScope(actor, 'read') && isDeepStrictEqual(actor.selector, selector))
        connection.notify(method, packet);
    }
  });

  const stopNotices = announceNotices(services.notices, connections);
  const stopNarrowing = hostCache.onRefresh(() => {
    for (const connection of connections.values()) {
      const { actor } = connection;
      if (isWholeFleet(actor)) continue;
      connection.keepFollowing((host) => canSee(actor, hostCache.get(host)?.labels ?? {}));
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
        setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
      }),
    );
    stopBroadcasts();
    stopSettings();
    stopNarrowing();
    stopNotices();
  };
}
