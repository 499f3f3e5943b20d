import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import type { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import {
  ANSWERED,
  gate,
  hubError,
  type Peer,
  ScriptedHub,
  threadOf,
} from '#test/support/scripted-hub';
import { isDroversOwn, Wire } from './wire.ts';

const fleet = useFleet({ replicas: 2, release: null });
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
const selections = (id: string) =>
  hub
    .subscribersOf(`local:${id}`)
    .map((peer) => peer.subscriptions.get(`local:${id}`)!)
    .sort((a, b) => a - b);
const resyncs = (client: Rpc) => client.received('evener/thread/resync').map(({ ref }) => ref);

/**
 * A session that counts. A read cuts the stream when it arrives and is answered a moment later.
 * As in Evener, one that overlaps another on its connection loses the events between the two.
 */
function countingSession(ref: string) {
  const state = { text: '', count: 0 };
  const held = new Map<Peer, string[]>();
  hub.on('thread/read', async (request) => {
    const { peer, id } = request;
    const buffer: string[] = [];
    held.set(peer, buffer);
    const result = hub.read(request, { preview: state.text });
    await delay(15);
    peer.write(JSON.stringify({ id, result }));
    if (held.get(peer) !== buffer) return ANSWERED;
    held.delete(peer);
    for (const line of buffer) peer.write(line);
    return ANSWERED;
  });
  const timer = setInterval(() => {
    const delta = `${++state.count} `;
    const line = JSON.stringify({ method: 'overlay/delta', params: { ref, delta } });
    state.text += delta;
    for (const peer of hub.subscribersOf(ref)) if (!held.get(peer)?.push(line)) peer.write(line);
  }, 1);
  onTestFinished(() => clearInterval(timer));
  return { state, stop: () => clearInterval(timer) };
}

describe('sharing', () => {
  test('waves of joiners see no gap and no repeat, on one subscription per replica', async () => {
    const { state, stop } = countingSession('local:count');
    const clients = await Promise.all(
      Array.from({ length: 60 }, (_, i) => fleet.rpc(fleet.live[i % 2])),
    );
    const texts = clients.map(() => '');
    const join = ({ client }: Rpc, i: number) =>
      new Promise((resolve) => {
        const params = {
          ref: 'alpha:count',
          subscribe: true,
          includeTurns: true,
          requestGeneration: i + 1,
          itemLimit: i % 3,
        };
        client.call('thread/read', params, (outcome: any) => {
          texts[i] = outcome.result.thread.preview;
          resolve(outcome.result.requestGeneration);
        });
      });
    clients.forEach(({ client }, i) =>
      client.onNotification((_method, params: any) => (texts[i] += params.delta)),
    );

    // Each wave also has the last few of the wave before read again.
    for (const first of [0, 15, 30, 45]) {
      const wave = [...clients.entries()].slice(first, first + 20);
      expect(await Promise.all(wave.map(([i, client]) => join(client, i)))).toEqual(
        wave.map(([i]) => i + 1),
      );
      const target = state.count + 20;
      await expect.poll(() => state.count).toBeGreaterThan(target);
    }
    stop();
    await expect.poll(() => new Set(texts)).toEqual(new Set([state.text]));
    expect(selections('count')).toEqual([0, 0]);

    for (const { client } of clients) client.close();
    await expect.poll(() => selections('count')).toEqual([]);
  });

  test('a burst of deltas keeps its bytes and its order, whatever is mixed into it', async () => {
    const wire = await (await (await Wire.connect(fleet)).follow('alpha:one')).follow('alpha:two');
    const delta = (id: string, rest: string) =>
      `{"method":"overlay/delta","params":{"ref":"local:${id}","key":"k","delta":${rest}}}`;
    const texts = ['""', '"a"', '"é\\u00e9\\n\\"}}"', '"\\\\"', '"a","more":"b"', '7'];
    const sizes = [100, 200, 20_000, 70_000].map((size) => `"${'x'.repeat(size)}"`);
    const relayed = [...texts, ...sizes].flatMap((text) => [
      ...['one', 'one', 'two', 'one'].map((id) => delta(id, text)),
      '{"method":"overlay/end","params":{"ref":"local:one"}}',
    ]);
    const dropped = [delta('one', '"a","ref":"beta:one"'), delta('unfollowed', '"a"')];
    const [peer] = hub.subscribersOf('local:one');
    peer!.write([...relayed, ...dropped, ...relayed, delta('one', '"\\x"'), relayed[0]].join('\n'));
    // The line that is not JSON ends the bridge.
    await expect.poll(() => wire.notifications.at(-1)).toContain('evener/thread/resync');
    expect(wire.notifications.filter((frame) => !frame.includes('resync'))).toEqual(
      [...relayed, ...relayed].map((line) => line.replace('local:', 'alpha:')),
    );
  });

  test('joiners that wait with the same params share one read', async () => {
    const [first, ...others] = await Promise.all(Array.from({ length: 10 }, () => fleet.rpc()));
    const { open, opened } = gate();
    hub.on('thread/read', (request) => opened.then(() => hub.read(request)));
    const reads = [follow(first!, 'shared')];
    await expect.poll(() => hub.calls('thread/read')).toHaveLength(1);
    reads.push(...others.map((client, i) => follow(client, 'shared', { requestGeneration: i })));
    await Promise.all(others.map((client) => client.call('ping')));
    open();
    await Promise.all(reads);
    expect(hub.calls('thread/read')).toHaveLength(2);
  });

  test('each selection has its own feed, which a read without turns keeps', async () => {
    const [full, quiet] = await Promise.all([fleet.rpc(), fleet.rpc()]);
    await follow(full, 'select');
    await follow(quiet, 'select', { includeThinking: false });
    await follow(quiet, 'select', { includeTurns: false });
    expect(selections('select')).toEqual([0, 2]);
    for (const peer of hub.subscribersOf('local:select')) {
      const delta = `without ${peer.subscriptions.get('local:select')}`;
      peer.write(
        JSON.stringify({ method: 'overlay/delta', params: { ref: 'local:select', delta } }),
      );
    }
    await expect.poll(() => [deltas(full), deltas(quiet)]).toEqual([['without 0'], ['without 2']]);

    await follow(quiet, 'select');
    await expect.poll(() => selections('select')).toEqual([0]);
  });

  test("a replacement drops only its own client's earlier subscriptions, in the order asked", async () => {
    const [mover, stayer] = await Promise.all([fleet.rpc(), fleet.rpc()]);
    await Promise.all([follow(mover, 'old'), follow(stayer, 'old')]);
    const { open, opened } = gate();
    hub.on('thread/read', async (request) => {
      if (request.params.ref === 'local:overtaken') await opened;
      return hub.read(request);
    });
    const overtaken = follow(mover, 'overtaken', { replaceSubscription: true });
    await follow(mover, 'new', { replaceSubscription: true });
    open();
    await overtaken;

    for (const id of ['old', 'overtaken', 'new']) say(id, id);
    await expect.poll(() => [deltas(mover), deltas(stayer)]).toEqual([['new'], ['old']]);
    expect(hub.calls('thread/read').filter(({ line }) => /replace/i.test(line))).toEqual([]);
  });

  test('a start and a turn subscribe their callers through the feed, once', async () => {
    const [starter, turner] = await Promise.all([fleet.rpc(), fleet.rpc()]);
    hub.on('thread/start', ({ peer }) => {
      peer.subscriptions.set('local:made', 0);
      return { thread: threadOf('local:made') };
    });
    hub.on('turn/start', ({ peer }) => {
      peer.subscriptions.set('local:made', 0);
      say('made', 'before the answer');
    });
    await starter.call('thread/start', { source: 'alpha' });
    await turner.call('turn/start', { ref: 'alpha:made' });
    await turner.call('thread/read', { ref: 'alpha:made' });
    await expect.poll(() => selections('made')).toEqual([0]);
    say('made', 'after');
    for (const client of [starter, turner]) {
      await expect.poll(() => deltas(client)).toEqual(['before the answer', 'after']);
      expect(resyncs(client)).toEqual(['alpha:made']);
    }
  });

  test('a thread id that differs from its ref joins and leaves the feed of that ref', async () => {
    const [byRef, byId] = await Promise.all([fleet.rpc(), fleet.rpc()]);
    hub.on('thread/read', (request) =>
      hub.read({ ...request, params: { ref: 'local:kept' } }, { id: 'cleared' }),
    );
    await follow(byRef, 'kept');
    await byId.call('thread/read', { threadId: 'cleared', subscribe: true });
    await expect.poll(() => selections('kept')).toEqual([0]);
    hub.notify('local:kept', 'overlay/delta', { threadId: 'cleared', delta: 'one' });
    await expect.poll(() => deltas(byId)).toEqual(['one']);
    await byId.call('thread/unsubscribe', { threadId: 'cleared' });
    say('kept', 'two');
    await expect.poll(() => deltas(byRef)).toEqual(['one', 'two']);
    await byId.call('ping');
    expect(deltas(byId)).toEqual(['one']);
  });

  test('a slow start, resume or waking turn delays no other call', async () => {
    const [slow, quick] = await Promise.all([fleet.rpc(), fleet.rpc()]);
    const { open, opened } = gate();
    const stuck = () => opened.then(() => ({ thread: threadOf('local:late') }));
    hub.on('thread/read', (request) =>
      hub.read(
        request,
        request.params.ref === 'local:asleep' ? { status: { type: 'notLoaded' } } : {},
      ),
    );
    hub.on('thread/start', ({ params }) =>
      params.cwd ? { thread: threadOf('local:prompt') } : stuck(),
    );
    hub.on('thread/resume', stuck);
    hub.on('turn/start', ({ params }) => (params.ref === 'local:asleep' ? stuck() : {}));
    hub.on('evener/thread/forceStop', () => ({}));
    const waiting = [
      slow.call('thread/start'),
      slow.call('thread/resume', { ref: 'alpha:late' }),
      slow.call('turn/start', { ref: 'alpha:asleep' }),
    ];
    await expect
      .poll(() =>
        ['thread/start', 'thread/resume', 'turn/start'].flatMap((method) => hub.calls(method)),
      )
      .toHaveLength(3);

    await quick.call('thread/start', { cwd: '/' });
    await quick.call('turn/start', { ref: 'alpha:prompt' });
    await slow.call('evener/thread/forceStop', { ref: 'alpha:late' });
    open();
    await Promise.all(waiting);
  });

  test('a bridge barred by a force stop that Drover did not see is replaced, and a true refusal passes', async () => {
    const client = await fleet.rpc();
    hub.on('goal/set', () => ({}));
    await client.call('goal/set', { ref: 'alpha:barred' });
    const older = new Set(hub.peers);
    hub.on('goal/set', ({ peer, params }) => {
      if (older.has(peer) || !params.objective) throw hubError(-32014, 'actionUnavailable');
      return { started: true };
    });
    expect(await client.call('goal/set', { ref: 'alpha:barred', objective: 'x' })).toEqual({
      started: true,
    });
    expect(await client.refusal('goal/set', { ref: 'alpha:barred' })).toMatchObject({
      message: 'scripted actionUnavailable',
    });
  });
});

describe('loss', () => {
  test('a lost link gives each call its error, and each feed a resync with its own selection', async () => {
    const client = await fleet.rpc();
    await follow(client, 'lost', { includeToolCalls: false });
    const calls = {
      'turn/steer': { ref: 'alpha:a', clientMutationId: 'm1' },
      'thread/start': {},
      'evener/tasks/list': { ref: 'alpha:b' },
      'evener/plugin/install': {},
    };
    const refusals = Object.entries(calls).map(([method, params]) => {
      hub.on(method, () => ANSWERED);
      return client.refusal(method, params);
    });
    await expect
      .poll(() => Object.keys(calls).flatMap((method) => hub.calls(method)))
      .toHaveLength(4);
    hub.dropBridges();

    const [steer, start, read, install] = await Promise.all(refusals);
    const unknown = { code: -32603, info: 'mutationOutcomeUnknown', mutationOutcome: 'unknown' };
    expect(steer).toMatchObject({
      ...unknown,
      retryDisposition: 'automatic',
      clientMutationId: 'm1',
    });
    expect(install).toMatchObject({ ...unknown, retryDisposition: 'blocked' });
    for (const refusal of [start, read]) {
      expect(refusal).toMatchObject({ code: -32014, info: 'sessionUnavailable' });
      expect(refusal).not.toHaveProperty('mutationOutcome');
    }
    await expect.poll(() => resyncs(client)).toEqual(['alpha:lost']);
    expect(selections('lost')).toEqual([4]);
    say('lost', 'again');
    await expect.poll(() => deltas(client)).toEqual(['again']);
    expect(Object.keys(calls).flatMap((method) => hub.calls(method))).toHaveLength(4);
  });

  test('starts pass over a frozen hub, and its calls end on every replica when it goes offline', async () => {
    const frozen = await ScriptedHub.attach(fleet, 'aaa-frozen');
    const [first, second] = [fleet.rest(fleet.live[0]!), await fleet.rpc(fleet.live[1])];
    for (const method of ['thread/start', 'turn/steer']) frozen.on(method, () => ANSWERED);
    const steer = (clientMutationId: string) => ({ ref: 'aaa-frozen:a', clientMutationId });
    const start = first.send('POST', '/v1/sessions', { host: frozen.name, cwd: '/' });
    const sent = second.refusal('turn/steer', steer('sent'));
    await expect
      .poll(() => [...frozen.calls('thread/start'), ...frozen.calls('turn/steer')])
      .toHaveLength(2);
    const queued = (await fleet.rpc(fleet.live[1])).refusal('turn/steer', steer('queued'));
    frozen.on('initialize', () => ANSWERED);
    const unopened = second.refusal('goal/set', { ref: 'aaa-frozen:b' });

    frozen.on('ping', () => ANSWERED);
    hub.on('thread/start', () => ({ thread: threadOf('local:healthy') }));
    // Hosts with the same load are tried in the order of their names.
    await fleet.sql(`delete from sessions where host = 'alpha'`);
    const placed = await first.post('/v1/sessions', { selector: '*', cwd: '/' });
    expect(placed.ref).toBe('alpha:healthy');

    frozen.on('initialize', () => Promise.reject(hubError(-32603, 'internal')));
    frozen.tellWatcher('not JSON, so that the watcher need not wait for its ping');
    expect((await start).body).toMatchObject({ code: 'outcome_unknown' });
    expect(await sent).toMatchObject({ mutationOutcome: 'unknown' });
    for (const unsent of await Promise.all([queued, unopened])) {
      expect(unsent).toMatchObject({ info: 'sessionUnavailable' });
      expect(unsent.message).toContain('aaa-frozen went offline');
    }
    expect(frozen.calls('thread/start')).toHaveLength(1);
  });

  test('a line that is not JSON ends the bridge and reaches no client', async () => {
    const client = await fleet.rpc();
    await follow(client, 'garbled');
    for (const peer of hub.subscribersOf('local:garbled'))
      peer.write('{"method":"warning","params":{"ref":"local:garbled",}}');
    await expect
      .poll(() =>
        client.notifications
          .filter((each) => !isDroversOwn(JSON.stringify(each)))
          .map(({ method }) => method),
      )
      .toEqual(['evener/thread/resync']);
  });

  test('a mutation for a detached host is refused with nothing sent', async () => {
    await fleet.addHost('idle');
    const refusal = await (
      await fleet.rpc()
    ).refusal('turn/start', { ref: 'idle:a', clientMutationId: 'm1' });
    expect(refusal).toMatchObject({ code: -32014, info: 'sessionUnavailable' });
    expect(refusal).not.toHaveProperty('clientMutationId');
  });

  test('a draining replica asks its clients to reconnect, a few at a time', async () => {
    const replica = await fleet.startReplica({}, 'relay');
    const wires = await Promise.all(
      Array.from({ length: 20 }, () => Wire.connect(fleet, {}, replica)),
    );
    const stopped = replica.stop();
    await Promise.race(wires.map((wire) => wire.closed));
    expect(wires.some(({ socket }) => socket.readyState === socket.OPEN)).toBe(true);
    expect(new Set(await Promise.all(wires.map((wire) => wire.closed)))).toEqual(new Set([1012]));
    expect(await stopped).toBe(0);
  });
});

test("a hub's own notification reaches every replica whole and in order, up to 2 MiB", async () => {
  const wires = await Promise.all(fleet.live.map((replica) => Wire.connect(fleet, {}, replica)));
  await expect.poll(() => hub.isWatched).toBe(true);
  const method = 'evener/settings/agentsDoc/changed';
  const large = 'é "quoted"\n'.repeat(120_000);
  for (const content of [large, 'x'.repeat(2 * 1024 * 1024), 'small'])
    hub.tellWatcher(JSON.stringify({ method, params: { content } }));

  for (const wire of wires) {
    await expect.poll(() => wire.notifications.at(-1)?.endsWith('"small"}}')).toBe(true);
    const heard = wire.notifications
      .map((text) => JSON.parse(text).params)
      .map((params) => (params.params ?? params).content)
      .map((content) => (content === large ? 'large' : content.slice(0, 10)));
    expect(heard).toEqual(['large', 'large', 'small', 'small']);
  }
});
