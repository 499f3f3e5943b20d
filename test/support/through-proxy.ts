// What a reverse proxy in front of Drover must carry, and what it must keep out.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { APPWIRE_VERSION } from '#appwire/protocol';

/** Longer than nginx's default timeouts, and than a replica keeps an idle HTTP connection. */
const IDLE_MS = 75_000;
const PING_INTERVAL_MS = 15_000;
/** nginx's default limit is 1 MiB. */
const RELEASE_BYTES = 20 * 2 ** 20;

export class TlsClient {
  constructor(
    readonly url: string,
    readonly token: string,
    readonly ca: Buffer,
  ) {}

  async open(path: string, headers: Record<string, string> = {}, body?: Buffer) {
    const sent = request(this.url + path, {
      ca: this.ca,
      agent: false,
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${this.token}`, ...headers },
    }).end(body);
    const [response] = await once(sent, 'response');
    return response as IncomingMessage;
  }

  async status(path: string, headers?: Record<string, string>) {
    return (await this.open(path, headers)).resume().statusCode;
  }
}

/** Leaves a socket and an event stream idle, uploads a release, and expects both to be alive. */
export async function expectToCarryTraffic(client: TlsClient) {
  const { url, token, ca } = client;
  const socket = new WebSocket(`${url}/rpc`, {
    ca,
    origin: url,
    headers: { authorization: `Bearer ${token}` },
  });
  onTestFinished(() => socket.terminate());
  const seen = { pings: 0, frames: [] as unknown[], events: '' };
  socket.on('ping', () => seen.pings++);
  socket.on('message', (data: Buffer) => seen.frames.push(JSON.parse(data.toString())));
  const call = async (id: number, method: string, params: object) => {
    socket.send(JSON.stringify({ id, method, params }));
    await expect
      .poll(() => seen.frames)
      .toContainEqual(expect.objectContaining({ id, result: expect.anything() }));
  };
  await once(socket, 'open');
  const clientInfo = { name: 'test', version: '0' };
  await call(1, 'initialize', { protocolVersion: APPWIRE_VERSION, clientInfo });
  const stream = await client.open('/v1/events', { accept: 'text/event-stream' });
  onTestFinished(() => void stream.destroy());
  stream.on('data', (chunk) => (seen.events += chunk));

  await expect
    .poll(() => seen.pings * PING_INTERVAL_MS, { timeout: 2 * IDLE_MS, interval: 500 })
    .toBeGreaterThanOrEqual(IDLE_MS);

  const file = Buffer.concat([Buffer.from('#!/bin/sh\n'), randomBytes(RELEASE_BYTES)]);
  const uploaded = await client.open(
    '/v1/releases?version=through-proxy&family=drover&platform=any',
    { 'content-type': 'application/octet-stream' },
    file,
  );
  expect(JSON.parse(await text(uploaded))).toMatchObject({
    digest: createHash('sha256').update(file).digest('hex'),
  });
  await expect.poll(() => seen.events).toContain('through-proxy');
  await call(2, 'evener/host/list', {});
}

/** The proxy's own 404 has no request id, so it shows that no replica was asked. */
export async function expectToHideMetrics(client: TlsClient) {
  expect((await client.open('/healthz')).resume().headers).toHaveProperty('x-request-id');
  for (const path of ['/metrics', '/metrics?a=b', '/%6detrics', '//metrics']) {
    const { statusCode, headers } = (await client.open(path)).resume();
    expect([path, statusCode, headers['x-request-id']]).toEqual([path, 404, undefined]);
  }
}

/** A client that names a new address in each guess at a token is still counted as one. */
export async function expectToIgnoreClaimedAddresses(client: TlsClient) {
  let status: number | undefined = 401;
  // Enough to pass the limit even if a new minute starts half-way.
  for (let guess = 1; guess <= 64 && status === 401; guess++) {
    const headers = {
      authorization: `Bearer wrong-${guess}`,
      'x-forwarded-for': `192.0.2.${guess}`,
    };
    status = await client.status('/v1/hosts', headers);
  }
  expect(status).toBe(429);
}
