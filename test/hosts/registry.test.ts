import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import type { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ replicas: 2, release: null });
let rpc: Rpc;
let other: Rpc;

beforeAll(async () => {
  [rpc, other] = (await Promise.all(fleet.replicas.map((replica) => fleet.rpc(replica)))) as [
    Rpc,
    Rpc,
  ];
});

/** Nothing here dials, so no address needs to exist. */
const address = 'host.invalid';
const guard = ({ name, generation, incarnationId }: any, mutationId: string = randomUUID()) => ({
  name,
  mutationId,
  expectedGeneration: generation,
  expectedIncarnationId: incarnationId,
});
const add = async (name: string, mutationId?: string) =>
  (await rpc.call('evener/host/add', { entry: { name, address }, mutationId })).host;
const row = async (name: string) =>
  (await other.call('evener/host/list')).hosts.find((host: any) => host.name === name);

test('an added host is trimmed, unattached, and the same on every replica', async () => {
  const entry = {
    name: ' web-1 ',
    address: ` ${address} `,
    user: 'deploy',
    roots: [' /srv '],
    configPath: null,
  };

  const added = await rpc.call('evener/host/add', { entry });

  expect(added).toEqual({
    outcome: 'committed',
    host: {
      name: 'web-1',
      address,
      user: 'deploy',
      roots: ['/srv'],
      origin: 'hub.toml',
      generation: expect.any(Number),
      incarnationId: expect.stringMatching(/^[\da-f-]{36}$/),
      attached: false,
      midAttach: false,
      removed: false,
    },
  });
  expect(await other.call('evener/host/status', { name: 'web-1 ' })).toEqual({ host: added.host });
  expect(await fleet.events('web-1')).toEqual(['host.added']);
});

test.each([
  ['name', { name: 'local', address: '' }],
  ['name', { name: 'a..b' }],
  ['name', { name: '.' }],
  ['name', { name: 'a b' }],
  ['name', { name: 'x'.repeat(256) }],
  ['address', { address: ' ', roots: [''] }],
  ['address', { address: 'host:99999' }],
  ['user', { address: 'me@host', user: 'you', roots: [''] }],
  ['roots', { roots: ['/a', ' '], keyPath: 'relative' }],
  ['keyPath', { keyPath: '~/.ssh/id', addr: 'x' }],
  ['keyPath', { keyPath: '/no/such/key' }],
  ['addr', { configPath: '/hub.toml', addr: '192.0.2.1:9180' }],
  ['addr', { configPath: '/hub.toml', addr: 'localhost' }],
  ['evenerPath', { evenerPath: '/bin/\u0000evener' }],
])('the first bad field is named: %s in %j', async (field, fields) => {
  const refusal = await rpc.refusal('evener/host/add', {
    entry: { name: 'checked', address, ...fields },
  });

  expect(refusal).toMatchObject({ code: -32602, info: 'invalidHostField', field });
  expect(await row('checked')).toBeUndefined();
});

test('configPath and addr go together', async () => {
  const entry = { name: 'checked', address, addr: ':9180' };
  expect(await rpc.refusal('evener/host/add', { entry })).toMatchObject({ info: 'invalidParams' });
});

test('a repeated add is ambiguous without an id, a replay with one, and otherwise a duplicate', async () => {
  const host = await add('twice', 'add-twice');

  expect(await other.call('evener/host/add', { entry: { name: 'twice', address } })).toEqual({
    outcome: 'ambiguous',
    observedRow: host,
  });
  expect(
    await other.call('evener/host/add', { entry: { name: 'twice' }, mutationId: 'add-twice' }),
  ).toEqual({ outcome: 'committed', host });
  expect(
    await other.refusal('evener/host/add', {
      entry: { name: 'twice', address },
      mutationId: 'new',
    }),
  ).toMatchObject({ code: -32602, info: 'invalidParams' });
  expect(
    await other.refusal('evener/host/add', {
      entry: { name: 'thrice', address },
      mutationId: 'add-twice',
    }),
  ).toMatchObject({ code: -32013, info: 'conflicting-mutation-id' });
});

test('update replaces the entry under the expected pair', async () => {
  const { host } = await rpc.call('evener/host/add', {
    entry: { name: 'edited', address, user: 'old' },
  });
  const entry = { name: 'ignored', address: 'other.invalid' };

  const { host: updated } = await other.call('evener/host/update', { ...guard(host), entry });

  expect(updated).toMatchObject({
    name: 'edited',
    address: 'other.invalid',
    incarnationId: host.incarnationId,
  });
  expect(updated).not.toHaveProperty('user');
  expect(updated.generation).toBeGreaterThan(host.generation);
  // The pair is checked before the entry.
  expect(await rpc.refusal('evener/host/update', { ...guard(host), entry: {} })).toMatchObject({
    code: -32013,
    info: 'stale-entry',
    binding: 'generation',
  });
  expect(
    await rpc.refusal('evener/host/update', { ...guard({ ...host, name: 'nobody' }), entry }),
  ).toMatchObject({ info: 'invalidParams' });
});

test.each(['mutationId', 'expectedGeneration', 'expectedIncarnationId'])(
  'update and remove require %s',
  async (field) => {
    const params = {
      ...guard({ name: 'nobody', generation: 1, incarnationId: 'x' }),
      [field]: undefined,
    };
    for (const method of ['evener/host/update', 'evener/host/remove']) {
      expect(await rpc.refusal(method, params)).toMatchObject({ info: 'invalidHostField', field });
    }
  },
);

test('a removed host leaves a tombstone until it is added again', async () => {
  const host = await add('gone');

  const removed = await rpc.call('evener/host/remove', guard(host, 'remove-gone'));

  const { midAttach: _midAttach, ...kept } = host;
  expect(removed).toEqual({
    outcome: 'committed',
    host: { ...kept, removed: true, midEnsure: false },
  });
  expect(await row('gone')).toEqual({ ...host, removed: true, retainedRows: 0 });
  expect(await other.refusal('evener/host/status', { name: 'gone' })).toMatchObject({
    info: 'invalidParams',
  });

  const again = await add('gone');
  expect(again.incarnationId).not.toBe(host.incarnationId);
  expect(await other.call('evener/host/remove', guard(host, 'remove-gone'))).toEqual(removed);
  expect(await row('gone')).toEqual(again);
});

test('an old result is pruned, and its id is still not applied again', async () => {
  let host = await add('busy');
  const requests = [];
  for (let edit = 0; edit < 10; edit++) {
    requests.push({ ...guard(host), entry: { address } });
    ({ host } = await rpc.call('evener/host/update', requests.at(-1)));
  }

  expect(await other.refusal('evener/host/update', requests[0])).toMatchObject({
    info: 'stale-entry',
    binding: 'pruned-generation',
  });
  expect((await other.call('evener/host/update', requests[1])).host.generation).toBeLessThan(
    host.generation,
  );
  expect(await row('busy')).toEqual(host);
});

test("another hub's bridge may not manage hosts, and nobody may ask Drover what it runs", async () => {
  const bridge = await fleet.rpc(fleet.replicas[0], { 'x-evener-bridge': '1' });
  const fencingEpoch = { bootId: 'a', opSeq: 1 };

  expect(await bridge.refusal('evener/host/list')).toMatchObject({
    code: -32602,
    info: 'invalidParams',
  });
  expect(await bridge.refusal('evener/host/running', { fencingEpoch })).toMatchObject({
    code: -32014,
  });
  expect(await rpc.refusal('evener/host/running', { fencingEpoch })).toMatchObject({
    code: -32014,
  });
});

describe('replay under concurrent callers on two replicas', () => {
  const call = fc.record({
    method: fc.constantFrom('add', 'update', 'remove'),
    host: fc.constantFrom('a', 'b'),
    id: fc.nat(4),
    replica: fc.nat(1),
  });
  type Call = typeof call extends fc.Arbitrary<infer Value> ? Value : never;

  /** The rules, for one call at a time. A pair is a number that grows with each add and update. */
  function step(state: any, { method, host, id }: Call, expectedPair: number | undefined) {
    const isCurrent = (receipt: any) => state.hosts[receipt.host]?.pair === receipt.pair;
    const own = state.receipts.find(
      (r: any) => r.id === id && r.host === host && r.method === method,
    );
    const clash = state.receipts.some((r: any) => r.id === id && r !== own && isCurrent(r));
    if (own && (isCurrent(own) || !clash)) return { state, outcome: 'committed' };
    if (clash) return { state, outcome: 'conflicting-mutation-id' };
    const current = state.hosts[host];
    if (Boolean(current?.live) === (method === 'add')) return { state, outcome: 'invalidParams' };
    if (method !== 'add' && current.pair !== expectedPair) return { state, outcome: 'stale-entry' };
    const pair = method === 'remove' ? current.pair : state.receipts.length + 1;
    const hosts = { ...state.hosts, [host]: { pair, live: method !== 'remove' } };
    return {
      state: { hosts, receipts: [...state.receipts, { id, host, method, pair }] },
      outcome: 'committed',
    };
  }

  /** Every state that some serial order of these calls reaches while giving the observed outcomes. */
  function explanations(
    state: any,
    before: any,
    pending: { call: Call; outcome: string }[],
  ): any[] {
    if (pending.length === 0) return [state];
    return pending.flatMap((first) => {
      const next = step(state, first.call, before.hosts[first.call.host]?.pair);
      const rest = pending.filter((entry) => entry !== first);
      return next.outcome === first.outcome ? explanations(next.state, before, rest) : [];
    });
  }

  test('every outcome is that of some serial order, and a replay repeats its first result', async () => {
    const bursts = fc.array(fc.array(call, { minLength: 2, maxLength: 4 }), {
      minLength: 3,
      maxLength: 5,
    });
    let run = 0;
    const property = fc.asyncProperty(bursts, async (history) => {
      const prefix = `run${++run}`;
      const firstResults = new Map<string, unknown>();
      let states: any[] = [{ hosts: {}, receipts: [] }];
      for (const burst of history) {
        const rows: any = { a: await row(`${prefix}a`), b: await row(`${prefix}b`) };
        const observed = await Promise.all(
          burst.map(async (made) => {
            const name = prefix + made.host;
            const seen = rows[made.host] ?? { name, generation: 1, incarnationId: 'none' };
            const params = { ...guard(seen, prefix + made.id), entry: { name, address } };
            const result = await [rpc, other]
              [made.replica]!.call(`evener/host/${made.method}`, params)
              .catch((error) => error);
            if (result instanceof Error) return { call: made, outcome: (result as any).info };
            const key = `${made.method} ${name} ${made.id}`;
            expect(result).toEqual(firstResults.get(key) ?? result);
            firstResults.set(key, result);
            return { call: made, outcome: result.outcome };
          }),
        );
        const reached = states.flatMap((state) => explanations(state, state, observed));
        states = [...new Map(reached.map((state) => [JSON.stringify(state), state])).values()];
        expect(states, JSON.stringify(observed)).not.toEqual([]);
      }
      const events = [...(await fleet.events(`${prefix}a`)), ...(await fleet.events(`${prefix}b`))];
      expect(events).toHaveLength(firstResults.size);
    });
    await fc.assert(property, { seed: 20_261_225, numRuns: 25 });
  });
});

test('the oldest tombstone makes room for the 65th', async () => {
  for (let index = 0; index < 65; index++)
    await rpc.call('evener/host/remove', guard(await add(`short-lived-${index}`)));

  const tombstones = (await rpc.call('evener/host/list')).hosts.filter((host: any) => host.removed);
  expect(tombstones).toHaveLength(64);
  expect(await row('short-lived-0')).toBeUndefined();
});
