// What Drover does about keys in the answers of a hub that masks nothing.
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { History, serveHistories } from '#test/search/history';
import { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { ScriptedHub } from '#test/support/scripted-hub';

const fleet = useFleet({ release: null, env: { DROVER_LEASE_MS: '2000', DROVER_RATE_LIMIT: '0' } });
const cli = Cli.of(fleet);
const histories = new Map<string, History>();
const KEY = 'sk-ant-api03-Zq81mXw4TtLk09bbYcE7uu52RfA';
const MASK = '[masked anthropic key]'.padEnd(KEY.length, '*');
let hub: ScriptedHub;

const setKey = (provider: string, value: string) =>
  fleet.api.ok('PUT', `/v1/credentials/${provider}`, { value });
const search = (q: string) => fleet.api.get(`/v1/search?q=${q}`);

beforeAll(async () => {
  hub = await ScriptedHub.attach(fleet, 'far');
  serveHistories(hub, histories);
  await setKey('anthropic', KEY);
});

async function show(id: string, word: string, key: string) {
  const history = new History(id, { preview: `use ${key.slice(0, 30)}…` });
  history.add([`${word} ${key}`, { type: 'commandExecution', output: `KEY=${key}\n` }]);
  histories.set(id, history);
  hub.tellWatcher(JSON.stringify({ method: 'thread/started', params: { ref: `local:${id}` } }));
  await expect.poll(async () => (await search(word)).inSessions).toHaveLength(1);
}

/** Search keeps words in lower case. */
async function tablesWith(text: string) {
  const tables = await fleet.sql(`select tablename from pg_tables where schemaname = 'public'`);
  const found = [];
  for (const { tablename } of tables) {
    const rows = await fleet.sql(`select from ${tablename} t where t::text ilike '%${text}%'`);
    if (rows.length > 0) found.push(tablename);
  }
  return found;
}

test('a key is in no table, export or share link, also after it has been replaced', async () => {
  await show('told', 'albatross', KEY);
  expect(await tablesWith('Zq81mXw4')).toEqual([]);
  expect(JSON.stringify(await search('albatross'))).toContain('masked');

  await setKey('anthropic', 'sk-ant-api03-another-key-of-the-same-kind');
  const { url } = await fleet.api.post('/v1/sessions/far:told/shares', {});
  for (const session of ['far:told', url]) {
    const exported = await cli.ok('session', 'export', session, '--format', 'json');
    expect(exported).toContain(`KEY=${MASK}`);
    expect(exported).not.toContain('Zq81mXw4');
  }
});

test('a key that is streamed in pieces is masked, and a word that only begins like one is not held', async () => {
  await show('live', 'badger', KEY);
  const { secret } = await fleet.api.post('/v1/sessions/far:live/shares', {});
  const rpc = await Rpc.connect(fleet.api.url, secret);
  onTestFinished(() => rpc.client.close());
  await rpc.call('thread/read', { ref: 'far:live', includeTurns: true, subscribe: true });
  const heard = () =>
    rpc.notifications.map(({ params }) => params.delta ?? params.item?.item.text ?? '').join('');
  const say = (delta: string) =>
    hub.notify('local:live', 'overlay/delta', { key: 'said', field: 'text', delta });

  const item = { type: 'agentMessage', status: 'inProgress', text: `It is ${KEY.slice(0, 20)}` };
  hub.notify('local:live', 'overlay/upserted', { item: { key: 'said', item } });
  for (const character of `${KEY.slice(20)}. Progress`) say(character);
  await expect.poll(heard).toBe(`It is ${MASK}. Progress`);

  // After plain deltas, the next ones are relayed with fewer steps.
  const pieces = ['. ', '1 ', KEY, ' 2 ', '3 ', KEY.slice(0, 12), KEY.slice(12), ' 4'];
  for (const piece of pieces) say(piece);
  await expect.poll(heard).toBe(`It is ${MASK}. Progress. 1 ${MASK} 2 3 ${MASK} 4`);
});

test('a key in a stored output is masked, wherever its pages and its deltas begin and end', async () => {
  await show('paged', 'bison', KEY);
  const filler = 'x'.repeat(1024 * 1024 - 20);
  const file = Buffer.from(`${filler}${KEY}.`);
  hub.on('drover/output/read', ({ params: { offset, maxBytes } }) => {
    if (maxBytes > 1024 * 1024) throw { code: -32602, message: 'maxBytes is too large' };
    return { data: file.toString('base64', offset, offset + maxBytes), totalBytes: file.length };
  });
  const { secret } = await fleet.api.post('/v1/sessions/far:paged/shares', {});
  const rpc = await Rpc.connect(fleet.api.url, secret);
  onTestFinished(() => rpc.client.close());
  async function readFrom(start: number, maxBytes?: number) {
    let text = '';
    while (start + text.length < file.length) {
      const params = { ref: 'far:paged', outputId: 'o', offset: start + text.length, maxBytes };
      text += atob((await rpc.call('drover/output/read', params)).data);
    }
    return text;
  }
  expect((await readFrom(0)).slice(filler.length)).toBe(`${MASK}.`);
  expect(await readFrom(filler.length, 3)).toBe(`${MASK}.`);

  await rpc.call('thread/read', { ref: 'far:paged', includeTurns: true, subscribe: true });
  for (const delta of [KEY.slice(0, 10), KEY.slice(10, 30), `${KEY.slice(30)}.`]) {
    const drover = { output: { id: 'o' } };
    hub.notify('local:paged', 'overlay/delta', { key: 'tool', field: 'output', delta, drover });
  }
  await expect
    .poll(() => rpc.notifications.map(({ params }) => params.delta ?? '').join(''))
    .toBe(`${KEY.slice(0, 10)}${'[masked]'.padEnd(KEY.length - 10, '*')}.`);
});

test('what was stored before a key entered the vault is masked then', async () => {
  const late = 'sk-proj-Hh73kkQp0aZx55LmWv1c9NdEe4Tt';
  await show('early', 'capybara', late);
  expect(await tablesWith('Hh73kkQp')).toContain('search_messages');
  await setKey('openai', late);
  await expect.poll(() => tablesWith('Hh73kkQp')).toEqual([]);
  expect((await search('capybara')).inSessions).toHaveLength(1);
});

test("a key in a hub's error is masked in the host's status and its events", async () => {
  hub.on('initialize', () => {
    throw { code: -32603, message: `the provider refused ${KEY}` };
  });
  for (const { socket } of hub.peers) socket.destroy();
  await expect.poll(async () => JSON.stringify(await fleet.api.host('far'))).toContain(MASK);
  expect(await tablesWith('Zq81mXw4')).toEqual([]);
});
