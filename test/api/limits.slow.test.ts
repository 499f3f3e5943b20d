import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type ClientRequest, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { Wire } from '#test/relay/wire';
import { Rest, type Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { ScriptedHub } from '#test/support/scripted-hub';

const [KIB, MIB, GIB] = [2 ** 10, 2 ** 20, 2 ** 30];
const [RATE_LIMIT, LOGIN_LIMIT] = [400, 5];
const PLANS = '/v1/inventory/plans';

const fleet = useFleet({
  release: null,
  env: {
    NODE_OPTIONS: '--max-old-space-size=160',
    DROVER_RATE_LIMIT: String(RATE_LIMIT),
    DROVER_FAILED_LOGIN_LIMIT: String(LOGIN_LIMIT),
  },
});
let hub: ScriptedHub;
let bystander: Rpc;

beforeAll(async () => {
  hub = await ScriptedHub.attach(fleet, 'alpha');
  bystander = await fleet.rpc();
});

afterEach(async () => {
  hub.reset();
  expect(fleet.replicas[0]!.errors).toEqual([]);
  expect(await fleet.api.host('alpha')).toMatchObject({ name: 'alpha' });
  expect(await bystander.call('thread/read', { ref: 'alpha:s' })).toHaveProperty('thread');
});

const text = (length: number) => 'x'.repeat(length);
const nested = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);
const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));
const fields = (count: number) => Object.fromEntries(times(count, (index) => [`k${index}`, 'v']));
const host = (given: object = {}) => ({ name: 'new', address: '127.0.0.1', ...given });
const hosts = (count: number) => times(count, (index) => host({ name: `h${index}` }));

function open(route: string, headers: object = {}) {
  const [method, path] = route.split(' ');
  const usual = { authorization: `Bearer ${fleet.token}`, 'content-type': 'application/json' };
  return request(fleet.api.url + path, { method, headers: { ...usual, ...headers } });
}

/** A refusal as one line: status, code, cause and next step. */
async function answerTo(sent: ClientRequest) {
  // The replica may close the connection while the rest of a refused body is on its way.
  const [response] = await once(
    sent.on('error', () => {}),
    'response',
  );
  const { code, detail, next } = (await json(response)) as any;
  sent.destroy();
  return `${response.statusCode} ${code}: ${detail} ${next}`;
}

function send(route: string, body?: unknown, headers?: object) {
  return answerTo(open(route, headers).end(typeof body === 'string' ? body : JSON.stringify(body)));
}

describe('REST', () => {
  test.each([
    ['POST /v1/hosts', MIB, 'application/json', /at most 1048576 bytes/],
    ['POST /v1/rpc', MIB, 'application/json', /at most 1048576 bytes/],
    [`POST ${PLANS}`, 8 * MIB, 'application/json', /at most 8388608 bytes/],
    ['POST /api/device-pairing', KIB, 'application/json', /at most 1024 bytes/],
    ['POST /v1/releases?version=1', GIB, 'application/octet-stream', /at most 1024 MiB/],
  ])('%s refuses %i bytes and one more before they are sent', async (route, most, type, why) => {
    const sent = open(route, { 'content-type': type, 'content-length': most + 1 });
    sent.flushHeaders();
    const answer = await answerTo(sent);
    expect(answer).toMatch(/^413 too_large/);
    expect(answer).toMatch(why);
  });

  test('a body that does not say its length is refused once it passes the limit', async () => {
    const sent = open('POST /v1/hosts');
    sent.write(text(MIB + 1));
    expect(await answerTo(sent)).toMatch(/^413 .* at most 1048576 bytes/);
  });

  test('headers over 16 KiB are refused', async () => {
    expect(await send('GET /v1/hosts', undefined, { cookie: text(16 * KIB) })).toMatch(
      /^431 too_large: .* at most 16384 bytes/,
    );
  });

  test.each([
    ['POST /v1/rpc', `{"method":"thread/start","params":{"x":${nested(999)}}}`],
    ['POST /v1/hosts', nested(1001)],
    ['POST /v1/hosts/alpha/attach', nested(MIB / 2)],
    [`POST ${PLANS}`, nested(4 * MIB)],
  ])('%s refuses nesting past 1,000 levels', async (route, body) => {
    const headers = { 'idempotency-key': randomUUID() };
    expect(await send(route, body, headers)).toMatch(/^400 .*1000/);
  });

  test('inventories that fit in bytes, but not in values, are refused, four at once', async () => {
    const body = `{"hosts":[${'{},'.repeat(2_790_000)}{}]}`;
    for (const answer of await Promise.all(times(4, () => send(`POST ${PLANS}`, body))))
      expect(answer).toMatch(/^413 .* at most \d+ values/);
  });

  const plan = `POST ${PLANS}`;
  const add = 'POST /v1/hosts';
  const prompt = { text: text(65_537), host: 'alpha' };
  test.each<[string, string, unknown, RegExp]>([
    ['hosts in an inventory', plan, { hosts: hosts(10_001) }, /^400 .*hosts .*10000/],
    ['changes in an import', plan, { hosts: hosts(2001) }, /^413 .*up to 2000/],
    ['keys in an inventory', plan, { hosts: [], keys: fields(10_001) }, /^400 .*keys/],
    ['unknown fields', plan, { hosts: [], ...fields(290_000) }, /^400 .*k0 is an unknown field/],
    ['wrong entries', plan, { hosts: times(590_000, () => 0) }, /^400 .*hosts/],
    ["a host's name", add, host({ name: text(256) }), /^400 .*name .*255/],
    ["a host's field", add, host({ user: text(4097) }), /^400 .*user .*4096/],
    ['roots', add, host({ roots: times(257, (index) => `/${index}`) }), /^400 .*roots .*256/],
    [
      'jump hosts',
      add,
      host({ jumps: times(9, () => ({ address: '127.0.0.1' })) }),
      /^400 .*jumps .*8/,
    ],
    ['a private key', add, host({ privateKey: text(64 * KIB + 1) }), /^400 .*privateKey .*long/],
    ['labels', add, host({ labels: fields(65) }), /^400 .*64 labels/],
    ["a label's key", add, host({ labels: { [text(64)]: 'v' } }), /^400 .*up to 63/],
    ["a label's value", add, host({ labels: { k: text(129) } }), /^400 .*up to 128/],
    ['an API key', 'PUT /v1/credentials/a', { value: text(16 * KIB + 1) }, /^400 .*16384/],
    ['a prompt', 'POST /v1/schedules', { inSec: 60, action: { prompt } }, /^400 .*65536/],
    ['a page', 'GET /v1/events?limit=1001', undefined, /^400 .*limit .*1000/],
    ['a wait', 'GET /v1/operations/1?waitSec=301', undefined, /^400 .*waitSec .*300/],
    ['lines of a log', 'GET /v1/hosts/alpha/logs?lines=10001', undefined, /^400 .*lines .*10000/],
    ['a search', `GET /v1/search?q=${text(1025)}`, undefined, /^400 .*q .*1024/],
  ])('past the limit on %s, the refusal names it', async (_what, route, body, refusal) => {
    expect(await send(route, body)).toMatch(refusal);
  });

  test('an Idempotency-Key over 255 characters is refused', async () => {
    expect(await send(add, host(), { 'idempotency-key': text(256) })).toMatch(/^400 .*255/);
  });

  test('a full vault takes no new key, and still replaces one', async () => {
    const api = await fleet.api.withToken(['admin']);
    for (let index = 0; index < 256; index++)
      await api.ok('PUT', `/v1/credentials/p${index}`, { value: 'key' });
    expect(await send('PUT /v1/credentials/another', { value: 'key' })).toMatch(/^400 .*256 keys/);
    await api.ok('PUT', '/v1/credentials/p0', { value: 'newer' });
  });
});

describe('AppWire', () => {
  test('a frame of 128 MiB passes, and one more byte closes its socket', async () => {
    const wire = await Wire.connect(fleet);
    const ping = (size: number) => Buffer.alloc(size, ' ').fill('{"id":1,"method":"ping"}', 0, 24);
    expect(await wire.exchange(ping(128 * MIB), '1')).toBe('{"id":1,"result":{}}');
    wire.socket.send(ping(128 * MIB + 1), { binary: false });
    expect(await wire.closed).toBe(1009);
  });

  test('a frame nests 1,000 levels and no more', async () => {
    const wire = await Wire.connect(fleet);
    const ping = (depth: number) => `{"id":1,"method":"ping","params":${nested(depth - 1)}}`;
    expect(await wire.exchange(ping(1000), '1')).toBe('{"id":1,"result":{}}');
    expect(await wire.exchange(ping(1001), 'null')).toMatch(/-32700.*1000/);
  });

  const ref = 'alpha:s';
  test.each<[string, string, object, RegExp]>([
    ['fields', 'turn/steer', { ref, ...fields(256) }, /256 fields/],
    ['a subscribing read', 'thread/read', { ref, subscribe: true, x: text(16 * KIB) }, /16384/],
    ['a call to all hosts', 'evener/daemon/list', { x: text(64 * KIB) }, /65536/],
    ['a method that Drover answers', 'thread/list', { x: text(256 * KIB) }, /262144/],
  ])('params past the limit for %s are refused', async (_what, method, params, why) => {
    expect((await bystander.refusal(method, params)).message).toMatch(why);
  });

  test('a connection follows 1,000 sessions and no more', async () => {
    const client = await fleet.rpc();
    const read = (index: number) => ({ ref: `alpha:s${index}`, subscribe: true });
    for (let from = 0; from < 1000; from += 100)
      await Promise.all(times(100, (index) => client.call('thread/read', read(from + index))));
    expect((await client.refusal('thread/read', read(1000))).message).toMatch(/1000 sessions/);
    client.client.close();
  });

  test.each([
    ['over 128 MiB', () => Buffer.from(`"${text(128 * MIB)}"`)],
    ['nested past 10,000 levels', () => Buffer.from(nested(10_000))],
  ])("a host's answer that is %s fails its call", async (_what, answer) => {
    hub.on('evener/jobs/output', answer);
    expect((await bystander.refusal('evener/jobs/output', { ref })).message).toMatch(/alpha/);
  });
});

describe('rates', () => {
  test.each([
    ['a token', RATE_LIMIT, 200, () => fleet.api.withToken(['read'])],
    ['a wrong token', LOGIN_LIMIT, 401, async () => new Rest(fleet.api.url, 'drv_wrong')],
  ])('%s is told to wait after %i requests', async (_who, limit, status, connect) => {
    const api = await connect();
    const ask = () => api.send('GET', '/v1/budgets');
    for (let sent = 0; sent < limit; sent++) expect((await ask()).status).toBe(status);
    const refused = await ask();
    expect(refused.body).toMatchObject({ status: 429, code: 'too_many_requests' });
    expect(refused.body.detail).toContain(`past ${limit} `);
    expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(0);
  });
});
