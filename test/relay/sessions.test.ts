import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Rpc } from '#test/support/clients';
import { hubRecord, sessionPid, useFleet } from '#test/support/fleet';
import { saveSession } from '#test/support/saved-session';
import { Follower } from './follower.ts';

const fleet = useFleet();
let host: SshHost;
let here: Rpc;
/** On a second replica, which only relays. */
let there: Rpc;
let saved: { long: string; all: string[] };

const stateRoot = () => join(host.home, '.local/state/evener');
const touch = (name: string) => writeFile(join(host.home, name), '');
const waitFor = (name: string) => `until [ -e ${name} ]; do sleep 0.05; done`;
const follow = (client: Rpc, ref: string) =>
  client.call('thread/read', { ref, includeTurns: true, subscribe: true });
const about = (client: Rpc, method: string, ref: string) =>
  client.received(method).filter((params) => params.ref === ref);
const outputsSeen = (client: Rpc, ref: string) =>
  about(client, 'history/updated', ref).flatMap(({ items = [] }) =>
    items.flatMap((item: any) => item.output ?? []),
  );

async function listed(ref: string) {
  const { data } = await there.call('thread/list', { limit: 1000 });
  return data.find((thread: any) => thread.evener.ref === ref);
}

/** A client of the host's own hub, with no Drover in between. */
async function direct() {
  const token = (await readFile(join(stateRoot(), 'auth-token'), 'utf8')).trim();
  const client = await Rpc.connect((await hubRecord(host)).loopback_url, token);
  onTestFinished(() => client.client.close());
  return client;
}

/** Waits for the resync that `act` must cause, and reads again as a client would. */
async function resynced(client: Rpc, ref: string, act: () => Promise<unknown>) {
  const before = about(client, 'evener/thread/resync', ref).length;
  await act();
  await expect
    .poll(() => about(client, 'evener/thread/resync', ref).length)
    .toBeGreaterThan(before);
  return follow(client, ref);
}

beforeAll(async () => {
  host = await fleet.addHost('alpha');
  const files = { home: host.home, stateRoot: stateRoot() };
  const all = Array.from({ length: 500 }, (_, i) =>
    saveSession(files, i === 0 ? 5000 : 1, i * 1000, '/saved'),
  );
  saved = { long: all[0]!, all };
  const [second] = await Promise.all([
    fleet.startReplica({}, 'relay'),
    fleet.api.post('/v1/hosts/alpha/attach'),
  ]);
  [here, there] = await Promise.all([fleet.rpc(), fleet.rpc(second)]);
});

test("20 late joiners on two replicas, one killed in mid-stream, end with the host's exact transcript", async () => {
  const doomed = await fleet.startReplica({}, 'relay');
  const thread = await here.startSession(host);
  const { ref } = thread.evener;
  const count = `n=0; until [ -e enough ]; do echo $((n += 1)); sleep 0.01; done`;
  const command = `${count}; echo end; ${waitFor('finish')}`;
  const sender = await fleet.rpc(doomed);
  const { turn } = await sender.startTurn(thread, command, 'only-once');

  const followers = Array.from(
    { length: 20 },
    (_, i) =>
      new Follower(ref, () =>
        fleet.rpc(i % 2 && doomed.isRunning ? doomed : fleet.live[0]).catch(() => fleet.rpc()),
      ),
  );
  onTestFinished(() => followers.forEach((follower) => follower.stop()));
  const streamOn = async () => {
    const length = followers[0]!.runningOutput.length;
    await expect.poll(() => followers[0]!.runningOutput.length).toBeGreaterThan(length + 20);
  };
  for (let first = 0; first < 20; first += 5) {
    await Promise.all(followers.slice(first, first + 5).map((follower) => follower.join()));
    await streamOn();
  }
  await doomed.kill();
  await expect
    .poll(() => followers.map(({ reads }) => reads))
    .toEqual(followers.map((_, i) => 1 + (i % 2)));
  const retried = await there.startTurn(thread, command, 'only-once');
  expect(retried).toMatchObject({ turn: { id: turn.id }, receipt: { disposition: 'replayed' } });
  await streamOn();

  await touch('enough');
  await expect
    .poll(() => followers.every(({ runningOutput }) => runningOutput.endsWith('end\n')))
    .toBe(true);
  const streamed = followers.map(({ runningOutput }) => runningOutput);
  await touch('finish');
  const { output } = await here.finishedCommand(thread, turn.id);
  expect(streamed).toEqual(followers.map(() => output));

  const own = await (
    await direct()
  ).call('thread/read', { ref: `local:${thread.id}`, includeTurns: true });
  expect(own.thread.turns).toHaveLength(1);
  await expect
    .poll(() => followers.map(({ items }) => items))
    .toEqual(followers.map(() => own.thread.turns[0].items));
});

test('500 saved sessions are listed, and 10,000 items page in order across replicas', async () => {
  const ids = async () =>
    (await there.call('thread/list', { searchTerm: '/saved' })).data.map(({ id }: any) => id);
  await expect.poll(ids).toEqual(saved.all.toReversed());

  const ref = `alpha:${saved.long}`;
  const latest = await follow(here, ref);
  const turns = latest.thread.turns;
  for (let cursor = latest.olderCursor, pages = 0; cursor; pages++) {
    const page = await (pages % 2 ? here : there).call('thread/turns/list', { ref, cursor });
    turns.unshift(...page.data);
    cursor = page.nextCursor;
  }
  expect(
    turns.flatMap(({ items }: any) => items.map(({ text, output }: any) => text ?? output)),
  ).toEqual(Array.from({ length: 5000 }, (_, i) => [`echo ${i}`, `${i}\n`]).flat());
});

test('a session is followed from another replica through a clear, a force stop, a resume and its deletion', async () => {
  let thread = await here.startSession(host);
  const { ref } = thread.evener;
  const run = async (word: string) => {
    const { turn } = await there.startTurn(thread, `echo ${word}`);
    await there.finishedCommand(thread, turn.id);
    for (const client of [here, there])
      await expect.poll(() => outputsSeen(client, ref)).toContain(`${word}\n`);
  };
  await follow(there, ref);
  await run('first');

  const clear = { ref, clientMutationId: 'clear', expectedInstanceId: thread.evener.instanceId };
  const cleared = await resynced(there, ref, () => here.call('thread/clear', clear));
  expect(cleared.thread.id).not.toBe(thread.id);
  thread = cleared.thread;
  expect(await listed(ref)).toMatchObject({ id: thread.id });
  await run('cleared');

  await resynced(there, ref, () => here.call('evener/thread/forceStop', { ref }));
  await resynced(there, ref, () => here.call('thread/resume', { ref }));
  expect(await listed(ref)).toMatchObject({ status: { type: 'idle' } });
  await run('resumed');

  // Drover does not see this one, and learns of it from the hub's refusal.
  await (await direct()).call('evener/thread/forceStop', { ref: ref.replace('alpha', 'local') });
  await expect.poll(() => about(here, 'thread/closed', ref)).toHaveLength(2);
  await resynced(here, ref, () => there.call('thread/resume', { ref }));
  await run('unbarred');

  const fork = (await here.call('thread/fork', { ref, aside: true })).thread.evener.ref;
  expect(await listed(fork)).toMatchObject({ source: 'alpha' });
  await here.call('thread/shutdown', { ref });
  expect(await here.call('evener/session/delete', { ref })).toMatchObject({
    deleted: [expect.any(String)],
  });
  expect(await listed(ref)).toBeUndefined();
});

test("a cleared session's new id follows it, and leaving under that id cuts nobody off", async () => {
  const { ref, instanceId } = (await here.startSession(host)).evener;
  const clear = { ref, clientMutationId: 'clear', expectedInstanceId: instanceId };
  const { thread } = await here.call('thread/clear', clear);
  const alias = `alpha:${thread.id}`;
  const [reader, sender] = await Promise.all([fleet.rpc(), fleet.rpc()]);
  const heardBy = (clients: Rpc[], word: string) =>
    Promise.all(
      clients.map((client) => expect.poll(() => outputsSeen(client, ref)).toContain(`${word}\n`)),
    );
  const say = async (word: string) => {
    const { turn } = await sender.call('turn/start', {
      threadId: thread.id,
      clientMutationId: word,
      expectedInstanceId: thread.evener.instanceId,
      input: [{ type: 'text', text: `echo ${word}` }],
    });
    await there.finishedCommand(thread, turn.id);
  };

  await reader.refusal('thread/read', { ref: alias, subscribe: true, itemLimit: 99 });
  await here
    .startTurn(thread, 'echo zero')
    .then(({ turn }) => there.finishedCommand(thread, turn.id));
  await heardBy([here], 'zero');

  await follow(reader, alias);
  await say('one');
  await heardBy([here, reader, sender], 'one');

  await reader.call('thread/unsubscribe', { ref: alias });
  await say('two');
  await heardBy([here, sender], 'two');
  await reader.call('ping');
  expect(outputsSeen(reader, ref)).toEqual(['one\n']);
});

test('a turn that wakes a saved session reaches its followers on another replica', async () => {
  const ref = `alpha:${saveSession({ home: host.home, stateRoot: stateRoot() }, 1, 1)}`;
  const { thread } = await follow(there, ref);
  await resynced(there, ref, () => here.startTurn(thread, `${waitFor('wake')}; echo awake`));
  await touch('wake');
  await expect.poll(() => outputsSeen(there, ref)).toEqual(['awake\n']);
});

test('the host filters each selection, and a restart of its hub is ridden out', async () => {
  const thread = await here.startSession(host);
  const { ref } = thread.evener;
  const quiet = await fleet.rpc();
  await quiet.call('thread/read', {
    ref,
    includeTurns: true,
    subscribe: true,
    includeToolCalls: false,
  });
  await resynced(here, ref, async () => {
    expect(await fleet.api.finished(await fleet.api.post('/v1/hosts/alpha/restart'))).toMatchObject(
      { state: 'complete' },
    );
  });
  await expect.poll(() => about(quiet, 'evener/thread/resync', ref)).not.toEqual([]);

  await here.startTurn(thread, 'echo loud');
  await expect.poll(() => outputsSeen(here, ref)).toEqual(['loud\n']);
  await expect
    .poll(() => about(quiet, 'history/updated', ref).at(-1)?.turns)
    .toMatchObject([{ status: 'completed' }]);
  expect(outputsSeen(quiet, ref)).toEqual([]);
});

test('a frozen session with many callers holds up no read or turn of its neighbour', async () => {
  const [frozen, neighbour] = [await here.startSession(host), await here.startSession(host)];
  const { ref } = frozen.evener;
  const callers = await Promise.all([1, 2, 3].map(() => fleet.rpc()));
  await Promise.all(callers.map((client) => follow(client, ref)));
  const pid = await sessionPid(host, ref);
  process.kill(pid, 'SIGSTOP');
  let ended = 0;
  const stuck = callers.flatMap((client, i) => [
    ...Array.from({ length: 10 }, () => client.call('thread/read', { ref })),
    client.call('notes/human/set', {
      ref,
      clientMutationId: `n${i}`,
      expectedInstanceId: frozen.id,
    }),
  ]);
  const settled = Promise.allSettled(stuck.map((call) => call.finally(() => ended++)));
  try {
    await Promise.all(callers.map((client) => client.call('ping')));
    await here.call('thread/read', { ref: neighbour.evener.ref });
    await here.startTurn(neighbour, 'true');
    expect(ended).toBe(0);
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  expect((await settled).filter(({ status }) => status === 'rejected')).toEqual([]);
});

test("a session's files are served, and none outside its directory", async () => {
  const session = encodeURIComponent((await here.startSession(host)).evener.ref);
  const get = (path: string) =>
    fetch(fleet.live[0]!.url + path, { headers: { authorization: `Bearer ${fleet.token}` } });
  await writeFile(join(host.home, 'page.html'), '<b>é</b>');
  await writeFile(join(host.home, 'dot.gif'), 'GIF89a');
  expect(await (await get(`/doc/file?session=${session}&path=page.html&format=raw`)).text()).toBe(
    '<b>é</b>',
  );
  expect(
    (await get(`/doc/image?session=${session}&path=dot.gif`)).headers.get('content-type'),
  ).toBe('image/gif');
  expect((await get(`/doc/file?session=${session}&path=../outside&format=raw`)).status).toBe(403);
});

test('the example client runs a command', async () => {
  const example = fileURLToPath(new URL('../../examples/run-command.mjs', import.meta.url));
  const env = { DROVER_URL: fleet.live[0]!.url, DROVER_TOKEN: fleet.token };
  const run = promisify(execFile)(process.execPath, [example, 'alpha', host.home, 'echo hello'], {
    env,
    timeout: 50_000,
  });
  expect((await run).stdout).toBe('hello\n');
});
