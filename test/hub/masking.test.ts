import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Thread } from '#appwire/threads';
import { toolText, update } from '#test/support/scripted-agent';
import { play, startAgent, textsOf } from './agent-fixture.ts';
import { type Client, type Host, mutation, says, test, waitFor } from './fixture.ts';

const KEY = 'sk-ant-api03-Zq81mXw4TtLk09bbYcE7uu52RfA';
const MASK = '[masked anthropic key]'.padEnd(KEY.length, '*');
const PIECES = /Zq81|bbYcE7|52RfA/;

const setKey = (client: Client, value: string) =>
  client.call('evener/auth/apiKey/set', { provider: 'anthropic', value });

function expectNoKey(host: Host, client: Client) {
  const root = join(host.stateRoot, 'sessions');
  const files = readdirSync(root, { recursive: true }).map((name) => join(root, String(name)));
  const holders = files.filter(
    (path) => statSync(path).isFile() && PIECES.test(readFileSync(path, 'latin1')),
  );
  expect(holders).toEqual([]);
  expect(JSON.stringify(client.heard) + host.log).not.toMatch(PIECES);
}

function queue(client: Client, thread: Thread, command: string) {
  return client.call('turn/queue', { ...mutation(thread), input: says(command) });
}

test('a key that a command prints in pieces is masked, also once it has been replaced', async ({
  host,
  client,
}) => {
  await setKey(client, KEY);
  const thread = await host.startThread(client);
  const part = (range: string) => `printf %s $(echo $ANTHROPIC_API_KEY | cut -c${range})`;
  await client.send(
    thread,
    `printf Progress; ${waitFor('a')}; echo; ${part('-20')}; ${waitFor('b')}; ${part('21-')}; ` +
      'echo " $ANTHROPIC_API_KEY" | tee kept',
  );
  // Its last letter could begin a key.
  await expect.poll(() => client.streamed).toBe('Progress');
  host.release('a');
  await expect.poll(() => client.streamed).toBe('Progress\n');
  await setKey(client, 'sk-another-1');
  host.release('b');
  expect((await client.outcome(thread)).output).toBe(`Progress\n${MASK} ${MASK}\n`);
  expect((await client.run(thread, 'echo ${ANTHROPIC_API_KEY#sk-}')).output).toBe('another-1\n');

  // A process that never held the key knows it by its fingerprint.
  const later = await host.startThread(client, 'cat kept; head -c 35 kept');
  expect((await client.outcome(later)).output).toBe(` ${MASK}\n ${MASK.slice(0, 34)}`);
  const { data } = await client.call('evener/session/document', {
    sessionId: later.id,
    path: 'kept',
  });
  expect(atob(data)).toBe(` ${MASK}\n`);
  expect(host.readState('api-keys.json')).not.toMatch(PIECES);
  expectNoKey(host, client);
});

test('a prompt with a key in it runs as it was sent, or not at all', async ({ host, client }) => {
  await setKey(client, KEY);
  const thread = await host.startThread(client);
  const { ref } = thread.evener;
  await client.call('evener/thread/name/set', { ref, name: KEY });
  await client.call('notes/human/set', { ...mutation(thread), note: KEY });
  await client.send(thread, `${' :;'.repeat(30)} echo ${KEY} > out; ${waitFor('a')}`);
  await queue(client, thread, `echo ${KEY} >> out; ${waitFor('never')}`);
  await queue(client, thread, `echo ${KEY} >> out`);
  writeFileSync(join(host.home, 'a'), '');
  await expect.poll(() => readFileSync(join(host.home, 'out'), 'utf8')).toBe(`${KEY}\n${KEY}\n`);

  process.kill(host.sessionPid(thread), 'SIGKILL');
  await expect.poll(() => client.paramsOf('thread/closed')).toHaveLength(1);
  await client.call('thread/resume', { ref });
  await expect
    .poll(() => client.lastTurn(thread))
    .toMatchObject({ status: 'failed', error: { message: expect.stringContaining('API key') } });
  expectNoKey(host, client);
});

test('a key is masked in all that an agent reports', async ({ host, client }) => {
  await setKey(client, KEY);
  const thread = await startAgent(host, client, { settings: 'auto_approve = true' });
  const cutInside = `${'x'.repeat(98)} ${KEY}`;
  const output = (text: string, status = 'in_progress') =>
    update('tool_call_update', { toolCallId: 't', status, content: toolText(text) });
  const turn = await play(
    client,
    thread,
    ...`It is ${KEY}, yes😀s`.split('').map((say) => ({ say })),
    update('tool_call', { toolCallId: 't', title: cutInside, rawInput: { key: KEY } }),
    output(`KEY=${KEY.slice(0, 16)}`),
    output(`KEY=${KEY}\n`, 'completed'),
    update('plan', { entries: [{ content: KEY, priority: 'low', status: 'pending' }] }),
    { ask: { title: cutInside, content: [{ type: 'diff', path: '/p/.env', newText: KEY }] } },
    { print: JSON.stringify({ jsonrpc: '2.0', id: KEY, result: {} }) },
    { fail: KEY },
  );
  expect(textsOf(turn, 'agentMessage')[0]).toBe(`It is ${MASK}, yes😀s`);
  expect(turn.items!.find(({ output }) => output)?.output).toBe(`KEY=${MASK}\n`);
  expect(turn.error?.message).toContain(MASK);
  expect(host.readState(`sessions/${thread.id}/session.log`)).toContain(MASK);
  expectNoKey(host, client);
});

test('a request for permission shows a mask in place of a key', async ({ host, client }) => {
  await setKey(client, KEY);
  const thread = await startAgent(host, client);
  await client.send(thread, JSON.stringify([{ ask: { rawInput: { command: `use ${KEY}` } } }]));
  await expect
    .poll(() => client.paramsOf('evener/sandbox/escalation/requested'))
    .toMatchObject([{ command: `use ${MASK}` }]);
  expectNoKey(host, client);
});
