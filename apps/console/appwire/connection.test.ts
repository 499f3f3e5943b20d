import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { Connection } from './connection.ts';
import { LiveTranscript } from './live-transcript.ts';
import { Outbox } from './outbox.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers().unstubAllGlobals());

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
    sockets: [] as any[],
    isSilent: false,
    say: (frame: object) => server.sockets.at(-1).onmessage({ data: JSON.stringify(frame) }),
    answer: (fields: object) => server.say({ id: server.calls.at(-1).id, ...fields }),
    drop: () => server.sockets.at(-1).onclose(),
    connection: new Connection(),
  };
  class FakeSocket {
    onopen = () => {};
    constructor() {
      server.sockets.push(this);
      queueMicrotask(() => this.onopen());
    }
    close() {}
    send(text: string) {
      const { id, method, params } = JSON.parse(text);
      if (!id || server.isSilent) return;
      if (method === 'initialize' && params.protocolVersion !== version) {
        const message = `protocol version "x" is incompatible; want "${version}"`;
        server.say({ id, error: { code: -32600, message } });
      } else if (['initialize', 'ping'].includes(method)) server.say({ id, result: {} });
      else server.calls.push({ id, method, params });
    }
  }
  vi.stubGlobal('WebSocket', FakeSocket).stubGlobal('location', { origin: 'http://drover.test' });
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
  const live = new LiveTranscript(server.connection, 'a:1');
  const stop = live.start();
  await pass(0);
  server.answer(readWith('a'));
  await pass(60_000);
  expect([server.sockets.length, server.calls.length]).toEqual([1, 1]);
  server.isSilent = true;
  await pass(31_000);
  expect(live.get().isDisconnected).toBe(true);
  server.isSilent = false;
  await pass(20_000);
  server.answer(readWith('ab'));
  await pass(100);
  expect(live.get()).toMatchObject({ isDisconnected: false, rows: [{ item: { text: 'ab' } }] });
  stop();
  await pass(100);
  expect(server.calls.at(-1).method).toBe('thread/unsubscribe');
  expect(vi.getTimerCount()).toBe(0);
});

test('a page that is left before its socket opens reads nothing, and keeps no socket', async () => {
  const server = serve();
  new LiveTranscript(server.connection, 'a:1').start()();
  await pass(100);
  expect([server.calls, vi.getTimerCount()]).toEqual([[], 0]);
});

test('it adopts the protocol version that the server was set to', async () => {
  const server = serve('evener-appwire-v8');
  new LiveTranscript(server.connection, 'a:1').start();
  await pass(1000);
  expect(server.calls).toMatchObject([{ method: 'thread/read' }]);
});

test('a follower takes only the deltas after its cut, on each connection', async () => {
  const server = serve();
  const follower = new LiveTranscript(server.connection, 'a:1');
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
  const follower = new LiveTranscript(server.connection, 'a:1');
  follower.start();
  await pass(0);
  server.say({ method: 'evener/thread/resync', params: { ref: 'a:1' } });
  expect(server.calls).toHaveLength(1);
  server.answer(readWith('a'));
  await pass(0);
  const data = { evenerErrorInfo: 'sessionUnavailable' };
  server.answer({ error: { code: -32014, message: 'a is offline', data } });
  await pass(1000);
  expect(follower.get().problem).toEqual({ message: 'a is offline', isFinal: false });
  expect(server.calls).toHaveLength(3);
});

test('a refusal waits for a person, and a malformed notification is mended by a read', async () => {
  const server = serve();
  const live = new LiveTranscript(server.connection, 'a:1');
  live.start();
  await pass(0);
  server.answer({ error: { code: -32602, message: 'no such session' } });
  await pass(30_000);
  expect([live.get().problem?.isFinal, server.calls.length]).toEqual([true, 1]);
  live.readAgain();
  await pass(0);
  server.answer(readWith('a'));
  server.say({ method: 'history/updated', params: { ref: 'a:1', turns: [null] } });
  await pass(100);
  expect([live.get().problem, server.calls.length]).toEqual([undefined, 3]);
});

describe('pages', () => {
  const page = (entry: number, incarnation = 'a', length = 500) => {
    const items = [{ id: `i${entry}`, position: { entry, item: 0 }, text: `m${entry}` }];
    const [data, snapshot] = [[{ id: 't', status: 'inProgress', items }], { incarnation, length }];
    const [thread, cursor] = [{ ...THREAD, turns: data }, String(entry)];
    return { result: { thread, data, snapshot, olderCursor: cursor, nextCursor: cursor } };
  };
  async function following() {
    const server = serve();
    const live = new LiveTranscript(server.connection, 'a:1');
    const answer = async (fields: object) => {
      server.answer(fields);
      await pass(1000);
    };
    live.start();
    await pass(0);
    await answer(page(9, 'a', 9));
    const shown = () => live.get().rows.map((row) => 'item' in row && row.item.text);
    return { server, live, answer, shown };
  }

  test('a gap too long to fill leaves no hole: what is before it goes', async () => {
    const { server, live, answer, shown } = await following();
    server.drop();
    await pass(0);
    for (let entry = 500; entry >= 450; entry--) await answer(page(entry));
    expect([shown()[0], shown().length]).toEqual(['m450', 51]);
    live.loadOlder();
    await pass(0);
    expect(server.calls.at(-1).params.cursor).toBe('450');
  });

  test('a stale cursor is replaced by a new read', async () => {
    const { server, live, answer, shown } = await following();
    live.loadOlder();
    await pass(0);
    const data = { evenerErrorInfo: 'transcriptItemCursorStale' };
    server.answer({ error: { code: -32602, message: 'stale', data } });
    await pass(0);
    await answer(page(4, 'b'));
    expect(server.calls.at(-1).params.cursor).toBe('4');
    await answer(page(3, 'b'));
    expect([shown(), live.get().older, live.get().problem]).toEqual([
      ['m3', 'm4'],
      'more',
      undefined,
    ]);
  });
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
