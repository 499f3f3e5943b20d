import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';

export interface Received {
  id: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  event: any;
}

/** By the words of Standard Webhooks, and not with the library that Drover signs with. */
export function isSignedWith(secret: string, { id, headers, body }: Received) {
  const timestamp = Number(headers['webhook-timestamp']);
  const digest = createHmac('sha256', Buffer.from(secret.replace(/^whsec_/, ''), 'base64'))
    .update(`${id}.${timestamp}.${body}`)
    .digest('base64');
  const isRecent = Math.abs(Date.now() / 1000 - timestamp) < 300;
  return isRecent && String(headers['webhook-signature']).split(' ').includes(`v1,${digest}`);
}

/** A webhook's endpoint on loopback, until the test ends. */
export class Receiver {
  url = '';
  connections = 0;
  readonly received: Received[] = [];
  /** A status, or a function that may also never answer. */
  answer: number | ((response: ServerResponse) => void) = 204;

  static async start(answer?: Receiver['answer'], tls?: { key: string; cert: string }) {
    const receiver = new Receiver();
    receiver.answer = answer ?? 204;
    const handle = async (request: IncomingMessage, response: ServerResponse) => {
      const { headers, url: path = '' } = request;
      const body = await text(request);
      const id = String(headers['webhook-id']);
      receiver.received.push({ id, path, headers, body, event: body && JSON.parse(body) });
      if (typeof receiver.answer === 'number') response.writeHead(receiver.answer).end();
      else receiver.answer(response);
    };
    const server = tls ? createTlsServer(tls) : createServer();
    server.on(
      'request',
      (request, response) => void handle(request, response).catch(() => response.destroy()),
    );
    server.on('connection', () => (receiver.connections += 1));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    receiver.url = `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}/hook`;
    return receiver;
  }

  /** Each event as its type and host. */
  get heard() {
    return this.received.map(({ event }) => `${event.type} ${event.host ?? ''}`.trim());
  }

  /** Waits for its nth request, counted from 1. */
  async nth(count: number) {
    await expect.poll(() => this.received.length).toBeGreaterThanOrEqual(count);
    return this.received[count - 1]!;
  }
}
