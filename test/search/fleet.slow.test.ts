// Search, usage, budgets and notices, with the bundled hub and two replicas.
import { appendFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { type Rest, Rpc } from '#test/support/clients';
import { hubRecord, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { agentTable, script, update } from '#test/support/scripted-agent';

const fleet = useFleet({ replicas: 2, env: { DROVER_LEASE_MS: '2000', DROVER_RATE_LIMIT: '0' } });
const cli = Cli.of(fleet);
let host: SshHost;
let proxy: Proxy;
let outsider: Rest;
let agent: any;

beforeAll(async () => {
  proxy = await Proxy.start(fleet.sshd.port);
  host = await fleet.attachHost('box', { address: proxy.address, labels: { team: 'ml' } });
  await appendFile(
    join(host.home, '.config/evener/hub.toml'),
    agentTable('scripted', host.home, ['models']),
  );
  outsider = await fleet.api.withToken(['read'], { selector: 'team=web' });
});
afterAll(() => proxy.close());

const search = (q: string, rest = fleet.api) => rest.get(`/v1/search?q=${encodeURIComponent(q)}`);
const mentions = async (q: string) => (await search(q)).inSessions.map(({ ref }: any) => ref);
const total = async () => (await fleet.api.get('/v1/usage')).total;
const budgetEvents = async () =>
  (await fleet.sql(`select type from events where type like 'budget.%' order by id`)).map(
    ({ type }) => type,
  );

/** `costSoFar` is the session's, as an agent reports it. */
function spending(tokens: number, costSoFar: number, ...steps: object[]) {
  const usage = { inputTokens: tokens - 10, outputTokens: 10, totalTokens: tokens };
  return script(
    ...steps,
    update('usage_update', { used: 1, size: 10, cost: { amount: costSoFar, currency: 'USD' } }),
    { end: { stopReason: 'end_turn', usage } },
  );
}

test('a finished turn is found on every replica, until it is cleared or deleted', async () => {
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host);
  const { ref } = thread.evener;
  await rpc.finishedCommand(thread, (await rpc.startTurn(thread, 'true first prompt')).turn.id);
  await rpc.startTurn(thread, 'true Größe src/walrus_tusk.ts');
  await expect.poll(() => mentions('walrus')).toEqual([ref]);

  const other = await fleet.rpc(fleet.live[1]);
  const found = await other.call('evener/search', { query: 'GRÖ tusk', scope: '' });
  expect(found).toMatchObject({ live: [], past: [], scope: 'all' });
  expect(found.inSessions).toMatchObject([{ ref, title: 'true first prompt', hitCount: 1 }]);
  expect(found.inSessions[0].hits[0].snippet).toEqual([
    { text: 'true ' },
    { text: 'Größe', match: true },
    { text: ' src/walrus_' },
    { text: 'tusk', match: true },
    { text: '.ts' },
  ]);
  for (const query of ['', 'First Pro', ref, ref.slice(4, 10)]) {
    expect((await search(query)).live, query).toMatchObject([{ ref }]);
  }
  expect(await search(`' & !(:*`)).toMatchObject({ live: [], inSessions: [] });
  expect(await search('true', outsider)).toMatchObject({ live: [], past: [], inSessions: [] });
  expect(await other.refusal('evener/search', { scope: 'old' })).toMatchObject({
    info: 'invalidParams',
  });
  expect((await cli.rows('session', 'search', 'walrus'))[0]).toEqual([
    ref,
    'idle',
    expect.any(String),
    'true first prompt',
    'true Größe src/walrus_tusk.ts',
  ]);

  const clear = { ref, clientMutationId: 'clear', expectedInstanceId: thread.evener.instanceId };
  await rpc.startTurn((await rpc.call('thread/clear', clear)).thread, 'true narwhal');
  await expect.poll(() => mentions('narwhal')).toEqual([ref]);
  expect(await mentions('walrus')).toEqual([]);

  await rpc.call('thread/shutdown', { ref });
  await expect
    .poll(async () => (await search('narwhal')).past)
    .toMatchObject([{ ref, state: 'ended' }]);
  await rpc.call('evener/session/delete', { ref });
  expect(await search('narwhal')).toMatchObject({ live: [], past: [], inSessions: [] });
  await expect.poll(() => fleet.sql('select from search_messages'), { timeout: 5000 }).toEqual([]);
});

test("an agent's usage is reported, and a budget warns once at each threshold", async () => {
  const rpc = await fleet.rpc(fleet.live[1]);
  const kinds = () =>
    rpc
      .received('evener/notices/changed')
      .at(-1)
      ?.notices.map(({ id }: any) => id);
  await cli.ok('budget', 'set', 'ml', '--cost', '0.7', '--selector', 'team=ml');
  await fleet.api.ok('PUT', '/v1/budgets/web', {
    period: 'day',
    limit: 1,
    unit: 'tokens',
    selector: 'team=web',
  });
  agent = await rpc.startSession(host, { harness: 'scripted' });
  await rpc.startTurn(agent, spending(100, 0.56));
  await expect.poll(kinds).toEqual(['budgetWarning:ml']);
  await rpc.startTurn(agent, spending(50, 0.75));
  await expect.poll(kinds).toEqual(['budgetExceeded:ml']);

  expect(await cli.rows('usage', '--by', 'host,project,model')).toEqual([
    ['box', host.home, 'scripted/small', '2', '130', '20', '0', '150', '0.75 USD'],
  ]);
  expect(await cli.ok('usage', '--by', 'host', '--csv')).toMatch(
    /^host,turns,.*,cost_usd\nbox,2,130,20,0,150,0,0.75\n$/,
  );
  expect(await budgetEvents()).toEqual([
    'budget.set',
    'budget.set',
    'budget.warning',
    'budget.exceeded',
  ]);

  expect((await outsider.get('/v1/usage')).rows).toEqual([]);
  expect((await outsider.send('GET', '/v1/usage?host=box')).status).toBe(404);
  expect((await outsider.get('/v1/budgets')).budgets).toMatchObject([{ name: 'web', spent: 0 }]);
  expect(await outsider.get('/v1/notices')).toEqual({ notices: [] });
  expect((await fleet.api.send('GET', '/v1/usage?from=2026-02-30')).body.detail).toContain(
    'is not a day',
  );

  // A new period starts with nothing announced.
  await fleet.sql(`update budgets set period_start = '2020-01-01'`);
  await expect.poll(budgetEvents).toHaveLength(6);
  await fleet.api.ok('PUT', '/v1/budgets/ml', { period: 'month', limit: 100, unit: 'USD' });
  await expect.poll(kinds).toEqual([]);
  await fleet.api.ok('DELETE', '/v1/budgets/ml');
  expect((await fleet.api.send('DELETE', '/v1/budgets/ml')).status).toBe(404);
});

test("the inbox says why an agent's turn failed, until the next turn", async () => {
  const rpc = await Rpc.connect(fleet.api.url, fleet.token);
  const thread = await rpc.startSession(host, { harness: 'scripted' });
  const inbox = async () => (await fleet.api.get('/v1/inbox')).items;
  await rpc.startTurn(thread, script({ fail: 'out of credit' }));
  await expect
    .poll(inbox)
    .toMatchObject([{ kind: 'error', text: expect.stringContaining('out of credit') }]);

  await rpc.startTurn(thread, 'hello');
  await expect.poll(inbox).toEqual([]);
  await rpc.call('thread/shutdown', { ref: thread.evener.ref });
  await expect
    .poll(async () => (await fleet.api.get(`/v1/sessions/${thread.evener.ref}`)).status)
    .toBe('notLoaded');
});

test('an offline host is a notice and stays searchable, and a new watcher catches up without counting twice', async () => {
  const { watcher } = await fleet.api.host('box');
  const doomed = fleet.live.find(({ name }) => name === watcher)!;
  const rpc = await fleet.rpc(fleet.live.find((replica) => replica !== doomed));
  const stranger = await Rpc.connect(
    fleet.live.find((replica) => replica !== doomed)!.url,
    outsider.token,
  );
  const go = join(host.home, 'go');
  await rpc.startTurn(agent, spending(1000, 1, { waitFor: go }, { say: 'ocelot' }));
  proxy.cut();
  await doomed.kill();
  await expect
    .poll(() => rpc.received('evener/notices/changed').at(-1)?.notices)
    .toMatchObject([
      { id: 'hostOffline:box', kind: 'hostOffline', subject: 'box', affectedSessions: 1 },
    ]);
  expect((await rpc.call('evener/notices/list')).notices).toHaveLength(1);
  expect((await search('USD')).inSessions).toMatchObject([
    { ref: agent.evener.ref, offline: true },
  ]);

  await appendFile(go, '');
  proxy.restore();
  await expect.poll(total).toMatchObject({ turns: 3, totalTokens: 1150, cost: { USD: 1 } });
  expect((await search('ocelot')).inSessions).toMatchObject([{ hitCount: 2 }]);
  await expect.poll(() => rpc.received('evener/notices/changed').at(-1)).toEqual({ notices: [] });
  expect(stranger.received('evener/notices/changed')).toEqual([]);
  stranger.client.close();
});

test('a budget counts a turn while it runs, and once when it has ended', async () => {
  const rpc = await fleet.rpc();
  const cwd = join(host.home, '.config');
  const thread = await rpc.startSession(host, { harness: 'scripted', cwd });
  await cli.ok('budget', 'set', 'tight', '--cost', '10', '--project', cwd);
  const budget = async () =>
    (await fleet.api.get('/v1/budgets')).budgets.find(({ name }: any) => name === 'tight');
  const [more, end] = [join(host.home, 'more'), join(host.home, 'end')];
  const costing = (amount: number) =>
    update('usage_update', { used: 1, size: 10, cost: { amount, currency: 'USD' } });
  const steps = [costing(2), { waitFor: more }, costing(90), { waitFor: end }];
  await rpc.startTurn(thread, spending(100, 91, ...steps));
  await expect.poll(budget).toMatchObject({ spent: 2, state: 'ok' });
  await appendFile(more, '');
  await expect.poll(budget).toMatchObject({ spent: 90, percent: 900, state: 'exceeded' });
  await expect.poll(async () => (await budgetEvents()).at(-1)).toBe('budget.exceeded');

  await appendFile(end, '');
  await expect.poll(total).toMatchObject({ turns: 4 });
  expect(await budget()).toMatchObject({ spent: 91 });
  expect(await fleet.sql('select from usage_open_turns')).toEqual([]);
});

test('a clear or a deletion first counts the turns that the watcher has not read', async () => {
  const rpc = await fleet.rpc();
  for (const method of ['thread/clear', 'evener/session/delete']) {
    await fleet.sql('truncate usage_days, usage_turns, usage_open_turns');
    const body = { host: 'box', harness: 'scripted', text: spending(70, 0.5) };
    const { ref } = await fleet.api.post('/v1/sessions', body);
    await expect.poll(total).toMatchObject({ turns: 1 });
    const { instanceId } = (await rpc.call('thread/read', { ref })).thread.evener;
    if (method !== 'thread/clear') await rpc.call('thread/shutdown', { ref });

    await fleet.sql('truncate usage_days, usage_turns, usage_open_turns');
    await fleet.sql('update search_sessions set through_entry = 0 where id = $1', [ref.slice(4)]);
    const clear = { clientMutationId: 'clear', expectedInstanceId: instanceId };
    await rpc.call(method, { ref, ...(method === 'thread/clear' && clear) });
    expect(await total(), method).toMatchObject({ turns: 1, totalTokens: 70 });
  }
});

test('a turn whose spending is partial or unknown never passes for a cheap one', async () => {
  const rpc = await fleet.rpc();
  const cwd = join(host.home, '.local');
  const thread = await rpc.startSession(host, { harness: 'scripted', cwd });
  const spent = async () => (await fleet.api.get(`/v1/usage?project=${cwd}`)).total;
  const usage = (...more: string[]) => ['usage', '--by', 'host', '--project', cwd, ...more];
  await cli.ok('budget', 'set', 'gaps', '--tokens', '1000', '--project', cwd);
  const budget = async () => (await cli.rows('budget', 'list')).find(([name]) => name === 'gaps');

  await rpc.startTurn(thread, 'hello');
  await expect.poll(spent).toMatchObject({ turns: 0, turnsWithoutTokens: 1, turnsWithoutCost: 1 });
  const [row] = await cli.rows(...usage());
  expect([row![5], row!.at(-1)]).toEqual(['unknown', '1 turn unknown']);
  expect(await cli.ok(...usage('--csv'))).toMatch(/,turns_without_tokens\nbox,0,,,,,1,,1\n$/);
  expect((await budget())![2]).toBe('unknown');

  const counts = { inputTokens: 5, outputTokens: 2, cachedWriteTokens: 90, thoughtTokens: 3 };
  const _meta = { usage: { ...counts, totalTokens: 100 } };
  const request = update('agent_message_chunk', { content: { type: 'text', text: '' }, _meta });
  await rpc.startTurn(thread, script(request, { fail: 'quota' }));
  await expect.poll(spent).toMatchObject({
    turns: 1,
    outputTokens: 5,
    cacheWriteTokens: 90,
    thoughtTokens: 3,
    totalTokens: 100,
    turnsWithPartialTokens: 1,
  });
  expect((await cli.rows(...usage()))[0]!.slice(-2)).toEqual([
    '90',
    '1 turn in part, 1 turn unknown',
  ]);
  expect(await budget()).toEqual(
    expect.arrayContaining(['100 tokens', '2 turns not counted in full']),
  );
});

test('a clear ends the links to that conversation, also when it is made on the host', async () => {
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host);
  const { ref, instanceId } = thread.evener;
  const share = async () => (await fleet.api.post(`/v1/sessions/${ref}/shares`, {})).id;
  const stateOf = async (id: string) => (await fleet.api.get(`/v1/shares/${id}`)).state;

  const first = await share();
  const clear = { ref, clientMutationId: 'one', expectedInstanceId: instanceId };
  const cleared = (await rpc.call('thread/clear', clear)).thread;
  expect(await stateOf(first)).toBe('revoked');

  const second = await share();
  await rpc.startTurn(cleared, 'true axolotl');
  await expect.poll(() => mentions('axolotl')).toEqual([ref]);
  expect(await stateOf(second)).toBe('active');
  const token = await readFile(join(host.home, '.local/state/evener/auth-token'), 'utf8');
  const direct = await Rpc.connect((await hubRecord(host)).loopback_url, token.trim());
  await direct.call('thread/clear', {
    ref: `local:${ref.slice(4)}`,
    clientMutationId: 'two',
    expectedInstanceId: cleared.evener.instanceId,
  });
  direct.client.close();
  await expect.poll(() => stateOf(second)).toBe('revoked');
});
