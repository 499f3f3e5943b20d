import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { type ClientOptions, WebSocket, WebSocketServer } from 'ws';
import { PEER_LIMITS, superviseSocket } from '#appwire/peer';

async function connect(limits: Partial<typeof PEER_LIMITS>, options?: ClientOptions) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const client = new WebSocket(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`, options);
  const [[socket]] = await Promise.all([once(server, 'connection'), once(client, 'open')]);
  onTestFinished(() => {
    client.terminate();
    server.close();
  });
  return {
    client,
    socket: socket as WebSocket,
    send: superviseSocket(socket, { ...PEER_LIMITS, ...limits }),
  };
}

test('a peer that never answers a ping is dropped, and one that answers is kept', async () => {
  const limits = { pingIntervalMs: 20, pongTimeoutMs: 1_500 };
  const answering = await connect(limits);
  const silent = await connect(limits, { autoPong: false });

  await once(silent.socket, 'close');
  await once(answering.client, 'ping');

  expect(answering.socket.readyState).toBe(WebSocket.OPEN);
});

test('a peer that stops reading is dropped at the write timeout', async () => {
  const { client, socket, send } = await connect({ writeTimeoutMs: 100 });
  client.pause();

  send('x'.repeat(32 * 2 ** 20));

  expect((await once(socket, 'close'))[0]).toBe(1006);
});
