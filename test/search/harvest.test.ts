// Histories that only Evener, or a broken hub, would have.
import { parse } from 'csv-parse/sync';
import { beforeAll, describe, expect, test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { hubError, ScriptedHub, threadOf } from '#test/support/scripted-hub';
import { History, serveHistories } from './history.ts';

const fleet = useFleet({ release: null, env: { DROVER_LEASE_MS: '2000', DROVER_RATE_LIMIT: '0' } });
const histories = new Map<string, History>();
const DAY_MS = 86_400_000;
let hub: ScriptedHub;

beforeAll(async () => {
  hub = await ScriptedHub.attach(fleet, 'far');
  serveHistories(hub, histories);
});

/** A session in a project of its own, so that its usage can be told from the others'. */
function session(id: string, fields: object = {}) {
  return new History(id, { cwd: `/${id}`, ...fields });
}

function tell({ id }: History, method = 'thread/status/changed', params: object = {}) {
  hub.tellWatcher(JSON.stringify({ method, params: { ref: `local:${id}`, ...params } }));
}

function show(...shown: History[]) {
  for (const history of shown) {
    histories.set(history.id, history);
    tell(history);
  }
}

const search = (q: string, more = '') =>
  fleet.api.get(`/v1/search?q=${encodeURIComponent(q)}${more}`);
const mentions = async (q: string) => (await search(q)).inSessions.map(({ id }: any) => id).sort();
const spent = async (project: string, more = '') =>
  (await fleet.api.get(`/v1/usage?project=/${project}${more}`)).total;
const using = (totalTokens: number, cost?: string) => ({ usage: { totalTokens }, cost });

function reconnect() {
  for (const { socket } of hub.peers) socket.destroy();
}

test("a fork's copied turns are found in both and counted once, whichever is read first", async () => {
  const parent = session('parent');
  parent.add(['shared albatross'], using(100, '~$1.00'));
  parent.add(['no times'], { ...using(10), startedAt: undefined, completedAt: undefined });
  const fork = parent.fork('fork');
  // A hub prices a turn anew each time, and the prices may have changed.
  fork.turns[0].cost = '~$1.10';
  fork.add(['only here'], using(20, '~$0.25'));
  parent.add(['only there'], using(3, '~0.5 EUR'));

  show(fork);
  await expect.poll(() => mentions('albatross')).toEqual(['fork']);
  show(parent);
  await expect.poll(() => mentions('albatross')).toEqual(['fork', 'parent']);
  expect(await spent('parent')).toMatchObject({
    turns: 4,
    totalTokens: 133,
    cost: { USD: 1.35, EUR: 0.5 },
    turnsWithoutCost: 1,
  });
});

test('a long history is read to its start once, keeps its newest messages, and then costs a page', async () => {
  const long = session('long');
  for (let turn = 1; turn <= 550; turn++) long.add([`question q${turn}x`, 'badger'], using(1));
  show(long);
  await expect.poll(async () => (await spent('long')).totalTokens).toBe(550);
  expect(await mentions('q50x')).toEqual([]);
  expect(await mentions('q51x')).toEqual(['long']);

  long.pagesRead = 0;
  long.add(['newest', 'badger'], using(1));
  tell(long);
  await expect.poll(() => mentions('newest')).toEqual(['long']);
  expect(long.pagesRead).toBe(1);
  expect(await mentions('q51x')).toEqual([]);
  const [{ hits, hitCount }] = (await search('badger')).inSessions;
  expect(hitCount).toBe(500);
  expect(hits.map(({ position }: any) => position.entry)).toEqual([1102, 1100, 1098]);
});

test("a turn is taken when its history ends, however far that lags behind the session's status", async () => {
  const slow = session('slow');
  slow.add(['early capybara'], using(1));
  const turn = slow.add(['late dugong'], { status: 'inProgress', ...using(2) });
  show(slow);
  await expect.poll(() => mentions('capybara')).toEqual(['slow']);
  expect(await mentions('dugong')).toEqual([]);
  // A session that waits for a person can stay like this for days, and is not read meanwhile.
  for (const word of ['emu', 'fossa', 'gibbon']) {
    const bystander = session(word);
    bystander.add([word]);
    show(bystander);
    await expect.poll(() => mentions(word)).toEqual([word]);
  }
  expect(slow.pagesRead).toBeLessThanOrEqual(2);

  Object.assign(turn, { status: 'completed', ...using(40) });
  tell(slow, 'history/updated', { turns: [{ id: turn.id, status: 'completed' }] });
  await expect.poll(() => mentions('dugong')).toEqual(['slow']);
  expect((await spent('slow')).totalTokens).toBe(41);
  // The watcher is back to a subscription without content.
  const selections = () =>
    [...hub.peers].flatMap((peer) => peer.subscriptions.get('local:slow') ?? []);
  await expect.poll(selections).toEqual([63]);
});

test("a running turn counts by the growth of its session's totals, until its own figures replace that", async () => {
  const busy = session('busy', { evener: { activeTurnId: 'turn_m2', ...using(100, '~$1.00') } });
  busy.status = 'active';
  busy.add(['done'], using(100, '~$1.00'));
  const turn = busy.add(['iguana'], { status: 'inProgress' });
  show(busy);
  await expect.poll(() => spent('busy')).toMatchObject({ turns: 1, totalTokens: 100 });
  Object.assign(busy.fields.evener, using(150, '~$3.00'));
  await expect
    .poll(() => spent('busy'))
    .toMatchObject({ turns: 1, totalTokens: 150, cost: { USD: 3 } });

  Object.assign(turn, { status: 'completed', ...using(60, '~$2.50') });
  busy.status = 'idle';
  busy.fields.evener = using(160, '~$3.50');
  tell(busy);
  await expect
    .poll(() => spent('busy'))
    .toMatchObject({ turns: 2, totalTokens: 160, cost: { USD: 3.5 } });
});

test('a history that is rebuilt is indexed anew, and not counted again', async () => {
  const rebuilt = session('rebuilt');
  const turn = rebuilt.add(['echidna'], using(7));
  show(rebuilt);
  await expect.poll(() => mentions('echidna')).toEqual(['rebuilt']);
  rebuilt.incarnation = 'second';
  turn.items[0].text = 'ferret';
  turn.completedAt += 5;
  rebuilt.add(['more'], using(1));
  tell(rebuilt);
  await expect.poll(() => mentions('ferret')).toEqual(['rebuilt']);
  expect(await mentions('echidna')).toEqual([]);
  expect((await spent('rebuilt')).totalTokens).toBe(8);
});

test('a read that fails is tried again', async () => {
  const flaky = session('flaky');
  flaky.add(['gecko']);
  const page = flaky.page.bind(flaky);
  flaky.page = () => {
    flaky.page = page;
    throw { code: -32603, message: 'the index is being rebuilt' };
  };
  show(flaky);
  await expect.poll(() => mentions('gecko')).toEqual(['flaky']);
});

test('a page too large to read does not hold up the turns after it', async () => {
  const huge = session('huge');
  huge.add(['x'.repeat(17 * 1024 * 1024)]);
  huge.add(
    Array.from({ length: 40 }, () => 'hyena'),
    using(6),
  );
  show(huge);
  await expect.poll(() => mentions('hyena')).toEqual(['huge']);
  expect((await spent('huge')).totalTokens).toBe(6);
  histories.delete('huge');
});

test('a subagent names its top-level session, and has usage of its own', async () => {
  const under = (parent: string) => ({
    cwd: '/root',
    evener: { kind: 'subagent', parentRef: `local:${parent}` },
  });
  const [root, child, grandchild] = [
    session('root', { name: 'The plan' }),
    session('child', under('root')),
    session('grandchild', under('child')),
  ] as [History, History, History];
  root.add(['delegating'], using(1));
  child.add([{ type: 'steering', text: 'not from a person' }], using(10));
  grandchild.add(['heron'], using(100));
  show(root, child, grandchild);
  await expect.poll(async () => (await spent('root')).totalTokens).toBe(111);
  expect((await search('heron')).inSessions).toMatchObject([
    { ref: 'far:grandchild', topLevel: { ref: 'far:root', title: 'The plan' } },
  ]);
  expect(await mentions('person')).toEqual([]);
});

test('nonsense from a host spoils nothing else, and stays text in a spreadsheet', async () => {
  const odd = session('odd', { cwd: '=cmd|calc;@SUM(1)\n+1', modelProvider: '-\u001b[2J\0' });
  odd.add(
    [
      { type: 'agentMessage', text: 7 },
      { type: 'userMessage', text: 'x', position: 'no' },
    ],
    {
      usage: { inputTokens: -5, outputTokens: 1e300, totalTokens: '9' },
      cost: { amount: 1 },
    },
  );
  odd.add([`ibis \0\ud800 ${'é'.repeat(100_000)} toofar`], {
    usage: { inputTokens: 2, outputTokens: 3 },
    completedAt: Number.MAX_SAFE_INTEGER,
  });
  show(odd);
  await expect.poll(() => mentions('ibis')).toEqual(['odd']);
  expect(await mentions('toofar')).toEqual([]);

  const headers = { authorization: `Bearer ${fleet.token}` };
  const response = await fetch(`${fleet.api.url}/v1/usage?groupBy=project,model&format=csv`, {
    headers,
  });
  expect(response.headers.get('content-type')).toBe('text/csv; charset=utf-8');
  expect(parse(await response.text(), { columns: true })).toContainEqual(
    expect.objectContaining({
      project: "'=cmd|calc;'@SUM(1) +1",
      model: "'- [2J\uFFFD",
      turns: '1',
      total_tokens: '5',
      cost_usd: '',
    }),
  );
});

test('ended sessions are read after an outage, each turn on its own day, and deleted ones are forgotten', async () => {
  const at = (daysAgo: number) => ({ completedAt: Date.now() - daysAgo * DAY_MS });
  const [old, gone] = [session('old', { updatedAt: 1000 }), session('gone')];
  old.status = gone.status = 'notLoaded';
  old.add(['before the retention'], { ...using(1), ...at(500) });
  old.add(['jackal'], { ...using(20), ...at(40) });
  old.add(['lately'], { ...using(300), ...at(2) });
  gone.add(['jackal'], using(5));
  histories.set('old', old).set('gone', gone);
  reconnect();
  await expect.poll(() => mentions('jackal')).toEqual(['gone', 'old']);
  expect((await spent('old')).totalTokens).toBe(300);
  const { rows } = await fleet.api.get('/v1/usage?project=/old&from=1970-01-01');
  expect(rows.map(({ totalTokens }: any) => totalTokens)).toEqual([20, 300]);
  expect((await search('jackal', '&scope=archived')).inSessions).toMatchObject([
    { id: 'old', archived: true, state: 'ended' },
  ]);

  histories.delete('gone');
  reconnect();
  await expect.poll(() => mentions('jackal')).toEqual(['old']);
  expect(await fleet.sql(`select from search_messages where id = 'gone'`)).toEqual([]);
  expect((await spent('gone')).totalTokens).toBe(5);
});

test('turning messages off deletes them and keeps usage, and turning them on brings them back', async () => {
  const before = (await fleet.api.get('/v1/usage')).total.totalTokens;
  await fleet.live[0]!.stop();
  await fleet.startReplica({ DROVER_INDEX_MESSAGES: 'false' });
  const quiet = session('quiet', { name: 'Kestrel' });
  quiet.add(['lemur'], using(9));
  histories.set('quiet', quiet);
  reconnect();
  await expect.poll(async () => (await spent('quiet')).totalTokens).toBe(9);
  await expect.poll(() => fleet.sql('select from search_messages')).toEqual([]);
  const found = await search('kestrel');
  expect(found.live).toMatchObject([{ id: 'quiet' }]);
  expect(found).not.toHaveProperty('inSessions');

  await fleet.live[0]!.stop();
  await fleet.startReplica();
  await expect.poll(() => mentions('lemur')).toEqual(['quiet']);
  await expect.poll(() => mentions('albatross')).toEqual(['fork', 'parent']);
  await expect.poll(() => mentions('q60x')).toEqual(['long']);
  expect((await fleet.api.get('/v1/usage')).total.totalTokens).toBe(before + 9);
});

describe('a hub that lists and reads as Evener does', () => {
  const threads = new Map<string, any>();
  const subagents = { running: 1, failed: 0, done: 2 };
  let big: ScriptedHub;
  let most = Infinity;
  const put = (id: string, type: string, updatedAt: number, fields: object = {}) =>
    threads.set(id, threadOf(`local:${id}`, { status: { type }, updatedAt, ...fields }));
  const rows = async () => {
    const params = { sourceIds: ['big'], limit: 1000 };
    const { data } = await fleet.api.post('/v1/rpc', { method: 'thread/list', params });
    return new Map<string, any>(data.map((thread: any) => [thread.id, thread]));
  };
  const touch = (id: string) =>
    big.tellWatcher(`{"method":"thread/status/changed","params":{"ref":"local:${id}"}}`);
  const relist = () => big.peers.forEach(({ socket }) => socket.destroy());

  beforeAll(async () => {
    big = await ScriptedHub.attach(fleet, 'big');
    big.on('thread/list', ({ params: { limit = 100, searchTerm = '' } }) => ({
      data: [...threads.values()]
        .filter(({ id }) => id.includes(searchTerm))
        .sort((a, b) => b.updatedAt - a.updatedAt)
        .filter(({ status }, index) => index < Math.min(limit, most) || status.type === 'idle')
        .map((thread) => ({
          ...thread,
          ...(thread.cwd && { projectId: 'app', projectPath: '/src/app' }),
          evener: { ...thread.evener, subagents },
        })),
    }));
    big.on('thread/read', ({ params }) => {
      const id = params.ref.split(':')[1];
      if (id === 'flaky') throw hubError(-32014, 'sessionUnavailable');
      if (threads.has(id)) return { thread: threads.get(id) };
      throw { ...hubError(-32014, 'sessionUnavailable'), message: `thread not found: ${id}` };
    });
  });

  test('what only a list says of a session is fetched at once, and outlasts a read', async () => {
    for (const name of ['First', 'Second']) {
      put('fresh', 'idle', 9000, { cwd: '/src/app/sub', name });
      touch('fresh');
      await expect
        .poll(async () => (await rows()).get('fresh'))
        .toMatchObject({ name, projectId: 'app', projectPath: '/src/app', evener: { subagents } });
    }
  });

  test('a list that is cut short loses no session, and a deleted one still goes', async () => {
    for (let age = 1; age <= 110; age++) put(`saved${age}`, 'notLoaded', 5000 - age);
    put('ancient', 'idle', 1);
    put('flaky', 'notLoaded', 2);
    put('busy', 'idle', 9000);
    relist();
    await expect.poll(async () => (await rows()).size).toBe(threads.size);

    most = 100;
    put('ancient', 'notLoaded', 1);
    for (const id of ['saved3', 'saved109']) threads.delete(id);
    relist();
    await expect.poll(async () => (await rows()).has('saved3')).toBe(false);
    await expect
      .poll(async () => [...(await rows()).keys()].sort())
      .toEqual([...threads.keys()].sort());
    await expect.poll(async () => (await rows()).get('ancient').status.type).toBe('notLoaded');
  });
});
