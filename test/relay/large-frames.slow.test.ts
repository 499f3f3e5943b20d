import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { PEER_LIMITS } from '#appwire/peer';
import { useFleet } from '#test/support/fleet';
import { gate, ScriptedHub } from '#test/support/scripted-hub';
import { Wire } from './wire.ts';

const MIB = 2 ** 20;
const fleet = useFleet({ release: null });
let hub: ScriptedHub;

beforeAll(async () => {
  hub = await ScriptedHub.attach(fleet, 'alpha');
});
beforeEach(() => hub.reset());

const connect = (count: number) =>
  Promise.all(Array.from({ length: count }, () => Wire.connect(fleet)));

test('four 100 MiB requests at once, more than the budget holds, all arrive', async () => {
  const text = 'x'.repeat(100 * MIB);
  hub.on('turn/steer', (request) => {
    const whole = request.line.endsWith(`{"text":"${text}","ref":"local:big"}}`);
    request.line = '';
    return { whole };
  });
  const frame = `{"id":1,"method":"turn/steer","params":{"text":"${text}","ref":"alpha:big"}}`;
  const answers = await Promise.all((await connect(4)).map((wire) => wire.exchange(frame, '1')));
  expect(answers).toEqual(Array(4).fill('{"id":1,"result":{"whole":true}}'));
}, 120_000);

test('requests that fill the budget do not keep their own big answers out', async () => {
  const { open, opened } = gate();
  const answer = Buffer.from(JSON.stringify({ data: 'x'.repeat(MIB) }));
  hub.on('turn/steer', (request) => {
    request.line = '';
    return opened.then(() => answer);
  });
  const frame = `{"id":1,"method":"turn/steer","params":{"text":"${'x'.repeat(90 * MIB)}","ref":"alpha:big"}}`;
  const answers = Promise.all((await connect(3)).map((wire) => wire.exchange(frame, '1')));
  await expect.poll(() => hub.calls('turn/steer').length, { timeout: 100_000 }).toBe(3);
  open();
  expect((await answers).map((text) => text.slice(0, 16))).toEqual(
    Array(3).fill('{"id":1,"result"'),
  );
}, 180_000);

test('a 100 MiB notification reaches its client whole, and in its place', async () => {
  const client = await fleet.rpc();
  await client.call('thread/read', { ref: 'alpha:big', subscribe: true });
  const lengths = [1, 100 * MIB, 2];
  for (const length of lengths)
    hub.notify('local:big', 'overlay/delta', { delta: 'x'.repeat(length) });
  await expect
    .poll(() => client.received('overlay/delta').map(({ delta }) => delta.length), {
      timeout: 50_000,
    })
    .toEqual(lengths);
});

test('stalled clients share one bound, and the rest are closed when a write times out', async () => {
  const result = Buffer.from(JSON.stringify({ data: 'x'.repeat(30 * MIB) }));
  hub.on('evener/jobs/output', () => result);
  const stalled = await connect(12);
  for (const { socket } of stalled) {
    socket.pause();
    socket.send('{"id":1,"method":"evener/jobs/output","params":{"ref":"alpha:s"}}');
  }
  await expect.poll(() => hub.calls('evener/jobs/output')).toHaveLength(12);
  // The bridge is in order, so every big answer has come when this one has.
  hub.on('evener/tasks/list', () => ({}));
  await (await fleet.rpc()).call('evener/tasks/list', { ref: 'alpha:s' });
  await delay(PEER_LIMITS.writeTimeoutMs + 4000);

  for (const { socket } of stalled) socket.resume();
  const codes = await Promise.all(stalled.map((wire) => wire.closed));
  // Eight answers fit in 256 MiB. The others' sockets were cut, to free their memory at once.
  // On a slow machine more are: a close that waits 30 s to be read is given up too.
  expect(codes.filter((code) => code === 1006).length).toBeGreaterThanOrEqual(4);
  expect(new Set(codes)).toEqual(new Set([1006, 1013]));
}, 120_000);
