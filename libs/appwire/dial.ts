import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { WebSocket } from 'ws';
import { AppWireClient } from './client.ts';
import { MAX_FRAME_BYTES } from './protocol.ts';

const UPGRADE_TIMEOUT_MS = 15_000;

/** The server answered the upgrade with a plain HTTP response. */
export class UpgradeRefused extends Error {
  constructor(readonly response: IncomingMessage) {
    super(`Unexpected server response: ${response.statusCode}`);
  }
}

/** Opens a WebSocket to an `/rpc` URL. The caller sends `initialize` and closes the client. */
export async function dialAppWire(
  url: string | URL,
  headers: Record<string, string>,
): Promise<AppWireClient> {
  const socket = new WebSocket(url, {
    headers,
    maxPayload: MAX_FRAME_BYTES,
    handshakeTimeout: UPGRADE_TIMEOUT_MS,
  });
  const client = new AppWireClient({
    send: (frame) => socket.send(frame),
    close: () => socket.close(),
  });
  socket.on('message', (data: Buffer) => {
    try {
      client.receive(data.toString());
    } catch (error) {
      client.close((error as Error).message);
    }
  });
  socket.on('error', (error) => client.close(error.message));
  socket.on('close', (code, reason) =>
    client.close(`closed (${code}) ${reason.toString()}`.trim()),
  );
  socket.on('unexpected-response', (_request, response) => {
    socket.emit('error', new UpgradeRefused(response));
    socket.terminate();
  });
  await once(socket, 'open');
  return client;
}
