import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { BenchClient, Expectation } from './client.ts';
import { deltaText, STREAM_KEY } from './frames.ts';

const REF = 'host:one';
const delta = (index: number, ref = REF) => ({ ref, key: STREAM_KEY, delta: deltaText(index) });

/** How many deltas a client counts when a server sends these, in bursts of three. */
async function countOf(deltas: object[]) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  server.on('connection', (socket) =>
    socket.on('message', (data: Buffer) => {
      const { id, method } = JSON.parse(data.toString());
      for (const params of method === 'emit' ? deltas : []) {
        socket.send(JSON.stringify({ method: 'overlay/delta', params }));
        socket.ping();
      }
      socket.send(JSON.stringify({ id, result: {} }));
    }),
  );
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = await BenchClient.connect({ url, token: 'unchecked' });
  onTestFinished(() => {
    client.close();
    server.close();
  });
  await client.subscribe(new Expectation(REF, 3));
  await client.call('emit', {});
  return client.deltas;
}

test("the benchmark's client counts an exact stream", async () => {
  expect(await countOf([0, 1, 2, 0, 1, 2].map((index) => delta(index)))).toBe(6);
});

test.for([
  ['a gap', [delta(0), delta(2)]],
  ['a repeat', [delta(0), delta(1), delta(1)]],
  ['a ref that was not rewritten', [delta(0), delta(1, 'local:one')]],
] as const)('%s fails the benchmark', async ([, deltas]) => {
  await expect(countOf([...deltas])).rejects.toThrow('a client got');
});
