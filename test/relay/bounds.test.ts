import { once } from 'node:events';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { Rpc } from '#test/support/clients';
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

const follow = (client: Rpc, id: string, params: object = {}) =>
  client.call('thread/read', {
    ref: `alpha:${id}`,
    includeTurns: true,
    subscribe: true,
    ...params,
  });
const deltas = (client: Rpc) => client.received('overlay/delta').map(({ delta }) => delta);
const say = (id: string, delta: string) => hub.notify(`local:${id}`, 'overlay/delta', { delta });

test('a slow reader is closed with a retryable code while another keeps pace', async () => {
  const slow = await (await Wire.connect(fleet)).follow('alpha:flood');
  const quick = await fleet.rpc();
  await follow(quick, 'flood');
  slow.socket.pause();
  for (let sent = 1; sent <= 64; sent++) {
    say('flood', 'x'.repeat(MIB));
    await expect.poll(() => deltas(quick).length, { interval: 2 }).toBeGreaterThan(sent - 8);
  }
  await expect.poll(() => deltas(quick).length).toBe(64);
  slow.socket.resume();
  expect(await slow.closed).toBe(1013);
  expect(slow.notifications.length).toBeLessThan(32);
});

test('a flood of requests gets backpressure, and pings still get answers', async () => {
  const client = await fleet.rpc();
  const { open, opened } = gate();
  hub.on('turn/steer', () => opened);
  const steer = (i: number) => ({ ref: 'alpha:busy', clientMutationId: `m${i}` });
  const accepted = Array.from({ length: 256 }, (_, i) => client.call('turn/steer', steer(i)));
  expect(await client.refusal('turn/steer', steer(256))).toMatchObject({
    code: -32014,
    info: 'connectionBackpressure',
    clientMutationId: 'm256',
    mutationOutcome: 'notAccepted',
    retryDisposition: 'automatic',
    cause: 'queueSaturated',
  });
  expect(await client.call('ping')).toEqual({});
  open();
  await Promise.all(accepted);
  expect(hub.calls('turn/steer').map(({ params }) => params.clientMutationId)).toEqual(
    accepted.map((_, i) => `m${i}`),
  );
});

test.each([
  ['thread/read', (ref: string) => ({ ref })],
  ['thread/read', (ref: string) => ({ ref, subscribe: true })],
  ['goal/set', (ref: string) => ({ ref })],
  ['drover/output/read', (ref: string) => ({ ref })],
  ['model/list', (ref: string) => ({ ref })],
  ['evener/activity/read', (ref: string) => ({ ref })],
])("200 calls of %s do not go ahead of another token's (%#)", async (method, paramsFor) => {
  const { url, token } = await fleet.api.withToken(['read', 'sessions:write']);
  const [greedy, polite] = await Promise.all([Rpc.connect(url, token), fleet.rpc()]);
  const { open, opened } = gate();
  hub.on(method, (request) => opened.then(() => hub.read(request)));
  const calls = Array.from({ length: 200 }, (_, i) =>
    greedy.call(method, paramsFor(`alpha:g${i}`)),
  );
  await greedy.call('ping');
  calls.push(polite.call(method, paramsFor('alpha:polite')));
  await polite.call('ping');
  open();
  await Promise.all(calls);
  const place = hub.calls(method).findIndex(({ params }) => params.ref.endsWith(':polite'));
  expect(place).toBeGreaterThanOrEqual(0);
  expect(place).toBeLessThan(100);
  for (const client of [greedy, polite]) client.client.close();
});

test('calls that wait for a host are not sent once their token is revoked', async () => {
  const { url, token, id } = await fleet.api.withToken(['read', 'sessions:write']);
  const [revoked, other] = await Promise.all([Rpc.connect(url, token), fleet.rpc()]);
  const { open, opened } = gate();
  hub.on('goal/set', (request) => opened.then(() => hub.read(request)));
  const ref = 'alpha:held';
  const first = other.call('goal/set', { ref, objective: 'first' });
  await expect.poll(() => hub.calls('goal/set')).toHaveLength(1);
  const dropped = revoked.call('goal/set', { ref, objective: 'revoked' }).catch(() => {});
  await revoked.call('ping');

  await fleet.api.ok('DELETE', `/v1/tokens/${id}`);
  await dropped;
  open();
  await first;
  await other.call('goal/set', { ref, objective: 'last' });

  expect(hub.calls('goal/set').map(({ params }) => params.objective)).toEqual(['first', 'last']);
});

test("a client's WebSocket ping is answered", async () => {
  const { socket } = await Wire.connect(fleet);
  socket.ping('still there?');
  expect(String(await once(socket, 'pong'))).toBe('still there?');
});

test('32 MiB of empty objects pass each way unchanged, while pings are answered', async () => {
  const [wire, pinger] = await Promise.all([Wire.connect(fleet), fleet.rpc()]);
  const bulk = `[${'{},'.repeat((32 * MIB) / 3)}{}]`;
  hub.on('evener/subagentPreview', () => Buffer.from(`{"items":${bulk},"ref":"local:big"}`));
  let answer: string | undefined;
  let pongs = 0;
  void wire
    .exchange(
      `{"id":1,"method":"evener/subagentPreview","params":{"x":${bulk},"ref":"alpha:big"}}`,
      '1',
    )
    .then((frame) => (answer = frame));
  for (; answer === undefined; pongs++) await pinger.call('ping');

  expect(pongs).toBeGreaterThan(20);
  expect(answer === `{"id":1,"result":{"items":${bulk},"ref":"alpha:big"}}`).toBe(true);
  expect(
    hub.calls('evener/subagentPreview')[0]!.line.endsWith(`{"x":${bulk},"ref":"local:big"}}`),
  ).toBe(true);
});

test("what Drover must parse is bounded, on a client's socket and on a watcher's bridge", async () => {
  const client = await fleet.rpc();
  const bulk = Array.from({ length: 400_000 }, () => ({}));
  expect(await client.refusal('thread/list', { bulk })).toMatchObject({
    droverCode: 'too_large',
  });
  hub.broadcast(JSON.stringify({ method: 'evener/plugin/updated', params: { bulk } }));
  hub.broadcast('{"method":"evener/auth/updated","params":{}}');
  await expect
    .poll(() => client.received('evener/host/notification'))
    .toMatchObject([{ method: 'evener/auth/updated' }]);
});

test('a frame over the limit, or a binary one, closes only its own socket', async () => {
  const [huge, binary, other] = await Promise.all([
    Wire.connect(fleet),
    Wire.connect(fleet),
    fleet.rpc(),
  ]);
  huge.socket.send(Buffer.alloc(128 * MIB + 1), { binary: false });
  binary.socket.send(Buffer.from('{}'));
  expect(await Promise.all([huge.closed, binary.closed])).toEqual([1009, 1003]);
  expect(await other.call('ping')).toEqual({});
});
