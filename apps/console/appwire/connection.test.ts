import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Connection, type SocketEvents } from './connection.ts';
import { Follower } from './follower.ts';
import { Outbox } from './outbox.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const THREAD: any = {
  id: 'one',
  evener: { ref: 'a:1', instanceId: 'one', capabilities: { send: true, queue: true }, queue: {} },
};
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);
const prompt = (text: string) => ({ text, images: [] });

/** A server that answers the handshake and pings, and leaves the rest to the test. */
function serve(version = 'evener-appwire-v7') {
  const server = {
    calls: [] as any[],
    sockets: [] as SocketEvents[],
    isSilent: false,
    say: (frame: object) => server.sockets.at(-1)!.onFrame(JSON.stringify(frame)),
    answer: (fields: object) => server.say({ id: server.calls.at(-1).id, ...fields }),
    drop: () => server.sockets.at(-1)!.onClose(),
    connection: new Connection((events) => {
      server.sockets.push(events);
      queueMicrotask(() => events.onOpen());
      const send = (text: string) => {
        const { id, method, params } = JSON.parse(text);
        if (!id || server.isSilent) return;
        if (method === 'initialize' && params.protocolVersion !== version) {
          const message = `protocol version "x" is incompatible; want "${version}"`;
          server.say({ id, error: { code: -32600, message } });
        } else if (['initialize', 'ping'].includes(method)) server.say({ id, result: {} });
        else server.calls.push({ id, method, params });
      };
      return { send, close: () => {} };
    }),
  };
  return server;
}

const readWith = (text: string) => ({
  result: { thread: THREAD, overlay: [{ key: 's', kind: 'stream', item: { text } }] },
});
const delta = (text: string, ref = 'a:1') => ({
  method: 'overlay/delta',
  params: { ref, key: 's', field: 'text', delta: text },
});

test('a connection that goes silent is replaced, and one that is let go is not', async () => {
  const server = serve();
  const release = server.connection.hold();
  await pass(60_000);
  expect(server.sockets).toHaveLength(1);
  server.isSilent = true;
  await pass(31_000);
  expect(server.connection.get()).toEqual({ isLost: true });
  server.isSilent = false;
  await pass(20_000);
  expect(server.connection.get().client?.isOpen).toBe(true);
  release();
  expect(vi.getTimerCount()).toBe(0);
});

test('it adopts the protocol version that the server was set to', async () => {
  const { connection } = serve('evener-appwire-v8');
  connection.hold();
  await pass(1000);
  expect(connection.get().client?.isOpen).toBe(true);
});

test('a follower takes only the deltas after its cut, on each connection', async () => {
  const server = serve();
  const follower = new Follower(server.connection, 'a:1');
  follower.start();
  await pass(0);
  server.answer(readWith('a'));
  server.say(delta('b'));
  server.say(delta('of another session', 'a:2'));
  server.drop();
  await pass(1000);
  server.say(delta('d'));
  await pass(100);
  expect(follower.get().rows).toMatchObject([{ item: { text: 'ab' } }]);
  server.answer(readWith('abcd'));
  server.say(delta('e'));
  await pass(100);
  expect(follower.get().rows).toMatchObject([{ item: { text: 'abcde' } }]);
});

test('its reads never overlap, and an absent host is asked again', async () => {
  const server = serve();
  const follower = new Follower(server.connection, 'a:1');
  follower.start();
  await pass(0);
  server.say({ method: 'evener/thread/resync', params: { ref: 'a:1' } });
  expect(server.calls).toHaveLength(1);
  server.answer(readWith('a'));
  const data = { evenerErrorInfo: 'sessionUnavailable' };
  server.answer({ error: { code: -32014, message: 'a is offline', data } });
  await pass(1000);
  expect(follower.get().problem).toEqual({ message: 'a is offline', isFinal: false });
  expect(server.calls.map(({ params }) => params.requestGeneration)).toEqual([1, 2, 3]);
});

test('a prompt whose answer is lost is sent again unchanged, before the next one', async () => {
  const server = serve();
  const outbox = new Outbox(server.connection);
  outbox.prompt(THREAD, prompt('first'));
  outbox.prompt(THREAD, prompt('second'));
  await pass(1000);
  server.drop();
  await pass(6000);
  server.answer({ result: {} });
  await pass(0);
  server.answer({ result: {} });
  await pass(0);
  expect(server.calls.map(({ method }) => method)).toEqual([
    'turn/start',
    'turn/start',
    'turn/queue',
  ]);
  expect(server.calls[1].params).toEqual(server.calls[0].params);
  expect(outbox.get()).toEqual([]);
});

test.each([
  ['refused', -32013, { mutationOutcome: 'notAccepted', retryDisposition: 'none' }],
  ['unknown', -32603, { mutationOutcome: 'unknown', retryDisposition: 'blocked' }],
])('a prompt that ends %s keeps its text, and waits for a person', async (state, code, data) => {
  const server = serve();
  const outbox = new Outbox(server.connection);
  outbox.prompt(THREAD, prompt('keep me'));
  await pass(1000);
  server.answer({ error: { code, message: 'no', data } });
  await pass(30_000);
  expect(outbox.get()).toMatchObject([{ state, message: 'no', prompt: { text: 'keep me' } }]);
  expect(server.calls).toHaveLength(1);
  outbox.retry(outbox.get()[0]!.id);
  await pass(1000);
  expect(server.calls[1].params).toEqual(server.calls[0].params);
});

test('a refusal after a lost answer does not claim that nothing ran', async () => {
  const server = serve();
  const outbox = new Outbox(server.connection);
  outbox.prompt(THREAD, prompt('once'));
  await pass(1000);
  server.drop();
  await pass(6000);
  const data = { mutationOutcome: 'notAccepted' };
  server.answer({ error: { code: -32013, message: 'it was cleared', data } });
  await pass(0);
  expect(outbox.get()).toMatchObject([{ state: 'unknown' }]);
});
