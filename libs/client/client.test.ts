// The command line's tests cover Node's transport. These use fetch, as the console does.
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Client } from './client.ts';

type Answer = (response: ServerResponse) => unknown;

const problem = (status: number, code: string) => (response: ServerResponse) =>
  response.writeHead(status).end(JSON.stringify({ code, detail: 'Why.', next: 'What next.' }));

/** A server that gives these answers in order, and then the last one for ever. */
async function answering(...answers: Answer[]) {
  const seen: IncomingHttpHeaders[] = [];
  const server = createServer((request, response) => {
    (answers[seen.length] ?? answers.at(-1)!)(response);
    seen.push(request.headers);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { seen, client: new Client({ url }) };
}

const body = { version: '2' };

test('a write is repeated under one key after a 503, a 429 and a lost answer', async () => {
  const { client, seen } = await answering(
    problem(503, 'store_unavailable'),
    problem(429, 'too_many_requests'),
    (response) => response.destroy(),
    (response) => response.end(JSON.stringify(body)),
  );
  expect(await client.request('PUT /v1/target-release', { body })).toEqual(body);
  const keys = seen.map((headers) => headers['idempotency-key']);
  expect(keys).toEqual(Array(4).fill(expect.any(String)));
  expect(new Set(keys).size).toBe(1);
});

test('a read gives up on an outage soon, and a cancelled write is not sent again', async () => {
  const { client, seen } = await answering(problem(503, 'store_unavailable'));
  await expect(client.request('GET /v1/hosts')).rejects.toMatchObject({
    code: 'store_unavailable',
  });
  expect(seen.length).toBeGreaterThan(0);

  const stop = new AbortController();
  const cancelled = await answering(() => stop.abort());
  const write = cancelled.client.request('PUT /v1/target-release', { body, signal: stop.signal });
  await expect(write).rejects.toMatchObject({ code: 'cancelled' });
  expect(cancelled.seen).toHaveLength(1);
});

test('events arrive whole however they are cut, and an error event is thrown', async () => {
  const stream = Buffer.from(
    ':\n\nid: 1\n\nid: 2\nevent: a\ndata: {"x":"é\u2028"}\n\nevent: error\ndata: {"code":"forbidden"}\n\n',
  );
  const client = new Client({
    url: '',
    transport: async () => ({
      status: 200,
      header: () => undefined,
      body: [...stream].map((byte) => Uint8Array.of(byte)),
    }),
  });
  const events: unknown[] = [];
  const read = async () => {
    for await (const event of client.events('GET /v1/events')) events.push(event);
  };
  await expect(read()).rejects.toMatchObject({ code: 'forbidden' });
  expect(events).toEqual([{}, { id: '1' }, { id: '2', event: 'a', data: '{"x":"é\u2028"}' }]);
});
