// What agents send outside a prompt, or in another order than the protocol's.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Thread, Turn } from '#appwire/threads';
import { script, toolText, update } from '#test/support/scripted-agent';
import { endedTurn, play, report, startAgent, textsOf } from './agent-fixture.ts';
import { type Client, mutation, says, test } from './fixture.ts';

const BEGAN = { type: 'systemMessage', text: 'scripted began this turn without a prompt.' };
const claudeResult = (amount: number) =>
  update('usage_update', {
    used: 1,
    size: 10,
    cost: { amount, currency: 'USD' },
    _meta: { '_claude/origin': { kind: 'task-notification' } },
  });
const callUpdate = (toolCallId: string, fields: object) =>
  update('tool_call_update', { toolCallId, ...fields });
const piece = (data: string) => callUpdate('job', { _meta: { terminal_output_delta: { data } } });

async function turnsOf(client: Client, thread: Thread, count: number): Promise<Turn[]> {
  const read = async () => (await client.read(thread)).thread.turns ?? [];
  await expect.poll(read, { interval: 10 }).toHaveLength(count);
  return read();
}

test('what an agent does after its turn is a turn that it began', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const call = { toolCallId: 'asked', title: 'Deploy', rawInput: { command: 'make deploy' } };
  const later = [
    { waitFor: 'go' },
    { say: 'The build is done.' },
    update('tool_call', call),
    { ask: {} },
    callUpdate('asked', { status: 'completed', content: toolText('ok') }),
    claudeResult(0.75),
  ];
  await play(client, thread, { say: 'Started.' }, claudeResult(0.25), { later });
  host.release('go');
  const requests = () => client.paramsOf('evener/sandbox/escalation/requested');
  await expect.poll(requests).toMatchObject([{ command: 'make deploy' }]);
  const refusal = await client.refusal('turn/start', { ...mutation(thread), input: says('hi') });
  expect(refusal.evenerErrorInfo).toBe('conflict');
  const [{ ref, escalationId }] = requests();
  await client.call('evener/sandbox/escalation/resolve', { ref, escalationId, approve: true });

  expect(await endedTurn(client, thread)).toMatchObject({
    status: 'completed',
    cost: '~$0.50',
    items: [
      BEGAN,
      { text: 'The build is done.' },
      { description: 'Deploy', output: 'ok', status: 'completed' },
      { text: 'Approved: make deploy' },
      { text: 'the-allow_once' },
    ],
  });
  const [first] = await turnsOf(client, thread, 2);
  expect(textsOf(first!, 'agentMessage')).toEqual(['Started.']);
});

test('such a turn ends by silence, a prompt, an interrupt or a crash', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const running = update('tool_call', { toolCallId: 'a', title: 'Wait', status: 'in_progress' });
  let count = 0;
  async function begin(...steps: object[]) {
    const file = `go-${count}`;
    await play(client, thread, { say: 'Soon.' }, { later: [{ waitFor: file }, ...steps] });
    host.release(file);
    await turnsOf(client, thread, (count += 2));
  }

  await begin({ say: 'Done.' });
  expect(await endedTurn(client, thread)).toMatchObject({ status: 'completed' });
  await begin(running);
  await client.call('turn/interrupt', mutation(thread));
  expect(await endedTurn(client, thread)).toMatchObject({ status: 'interrupted' });
  await begin(running, { crash: 'Out of memory' });
  expect((await endedTurn(client, thread)).error?.message).toContain('Out of memory');
  await begin(running);
  expect((await client.run(thread, 'hello')).text).toBe('You said hello');
});

test("Qwen Code's marks bound its turn, and its news comes once", async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const news = (source: string) =>
    update('agent_message_chunk', {
      content: { type: 'text', text: 'The job ended.' },
      _meta: { source, backgroundTask: { taskId: 'j' } },
    });
  const later = [
    { notify: ['_qwencode/start_turn', {}] },
    news('background_task_completed'),
    news('background_notification'),
    { say: 'Good.' },
    { notify: ['_qwencode/end_turn', { reason: 'cancelled' }] },
  ];
  await client.send(thread, script({ say: 'Started.' }, { later }));
  await turnsOf(client, thread, 2);
  expect(await endedTurn(client, thread)).toMatchObject({
    status: 'interrupted',
    items: [BEGAN, { type: 'systemMessage', text: 'The job ended.' }, { text: 'Good.' }],
  });
});

test('words that trail the answer or share a line stay in the turn', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const turn = await play(
    client,
    thread,
    callUpdate('a', { status: 'completed', content: toolText('ok') }),
    update('tool_call', { toolCallId: 'a', title: 'Test', status: 'pending', content: [] }),
    { write: '\x1b]0;app: ready\x07' },
    { later: [{ write: 'Loading...' }, { say: 'All of ' }, { say: 'the reply.' }] },
  );
  expect(turn.items).toMatchObject([
    { type: 'userMessage' },
    { description: 'Test', output: 'ok', status: 'completed' },
    { text: 'All of the reply.' },
  ]);
  const failed = await play(client, thread, { later: [{ say: 'Sorry.' }] }, { fail: 'quota' });
  expect(failed).toMatchObject({ status: 'failed', items: [{}, { text: 'Sorry.' }] });
});

test('a call that outlives its turn goes on, with only its new output', async ({
  host,
  client,
}) => {
  const thread = await startAgent(host, client);
  const later = [
    { waitFor: 'go' },
    callUpdate('done', { status: 'completed', content: toolText('old') }),
    piece('two\n'),
    callUpdate('log', { content: toolText('first\nsecond\n') }),
    piece('three\n'),
    callUpdate('job', { status: 'completed' }),
    callUpdate('log', { status: 'failed' }),
    claudeResult(0),
  ];
  await play(
    client,
    thread,
    update('tool_call', { toolCallId: 'done', title: 'List', status: 'completed' }),
    update('tool_call', { toolCallId: 'job', title: 'Build' }),
    update('tool_call', { toolCallId: 'log', title: 'Watch', content: toolText('first\n') }),
    piece('one\n'),
    { say: 'Started.' },
    { later },
  );
  host.release('go');
  await turnsOf(client, thread, 2);
  expect((await endedTurn(client, thread)).items).toMatchObject([
    BEGAN,
    { description: 'Build (continued)', output: 'two\nthree\n', status: 'completed' },
    { description: 'Watch (continued)', output: 'second\n', status: 'failed' },
  ]);
});

test('history that is replayed late is not shown again', async ({ host, client }) => {
  const thread = await startAgent(host, client, { features: ['load'] });
  await client.run(thread, 'one');
  await client.run(thread, 'two');
  await client.call('thread/shutdown', { ref: thread.evener.ref });
  const asked = (text: string) => update('user_message_chunk', { content: { type: 'text', text } });
  const replay = [
    asked('one'),
    { say: 'You said one' },
    { waitFor: 'go' },
    asked('two'),
    update('tool_call', { toolCallId: 'old', title: 'Shell', status: 'completed' }),
    { say: 'You said two' },
    { say: 'You said two' },
  ];
  writeFileSync(join(host.home, 'after-load'), JSON.stringify(replay));
  await client.send(thread, script({ say: 'Again: ' }, { waitFor: 'end' }));
  await expect.poll(async () => (await client.read(thread)).overlay).toHaveLength(1);
  host.release('go');
  await expect.poll(() => client.streamed).toContain('You said two');
  host.release('end');
  expect((await endedTurn(client, thread)).items).toMatchObject([
    { type: 'userMessage' },
    { text: 'Again: You said two' },
  ]);
});

test('a reply is not taken for history that the replay left out', async ({ host, client }) => {
  const thread = await startAgent(host, client, { features: ['load'] });
  const replies = async (...texts: string[]) =>
    textsOf(await play(client, thread, ...texts.map((say) => ({ say }))), 'agentMessage');
  for (const text of ['replayed', 'late', 'Done.', 'Done.']) await replies(text);
  await client.call('thread/shutdown', { ref: thread.evener.ref });
  expect(await replies('Done.', ' Bye.')).toEqual(['Done. Bye.']);

  await client.call('thread/shutdown', { ref: thread.evener.ref });
  writeFileSync(join(host.home, 'after-load'), JSON.stringify([{ say: 'late' }]));
  expect(await replies('Done.')).toEqual(['Done.']);
  expect(await replies('Done.', ' Bye.')).toEqual(['Done. Bye.']);
});

test('a turn that the agent began can fail as a prompted one does', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const is = (type: string) =>
    update('session_info_update', { _meta: { codex: { threadStatus: { type } } } });
  const [words, broken] = [{ say: '429 Too Many Requests' }, is('systemError')];
  let count = 0;
  for (const [steps, error] of [
    [[words, broken], 'scripted failed: 429 Too Many Requests.'],
    [[broken, words, broken], 'scripted failed: 429 Too Many Requests.'],
    [[{ say: 'Done.' }, is('idle')], undefined],
  ] as const) {
    const later = [{ waitFor: `go-${count}` }, is('active'), ...steps];
    await play(client, thread, { say: 'Started.' }, { later });
    host.release(`go-${count}`);
    await turnsOf(client, thread, (count += 2));
    const turn = await endedTurn(client, thread);
    expect(turn.status).toBe(error ? 'failed' : 'completed');
    expect(turn.error?.message.slice(0, error?.length)).toBe(error);
  }
});

test("output and an exit code that trail a call's end are kept", async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const start = (toolCallId: string) =>
    update('tool_call', { toolCallId, title: toolCallId, kind: 'execute' });
  const exit = (id: string, code: number) =>
    callUpdate(id, { _meta: { terminal_exit: { exit_code: code } } });
  const end = callUpdate('job', {
    status: 'completed',
    _meta: { terminal_output_delta: { data: 'one\n' } },
  });
  const turn = await play(
    client,
    thread,
    start('job'),
    end,
    end,
    piece('two\n'),
    exit('job', 3),
    exit('job', 3),
    start('quiet'),
    callUpdate('quiet', { status: 'completed' }),
    { say: 'Ran.' },
    callUpdate('quiet', { rawOutput: { output: 'no', exit_code: 4 } }),
    {
      later: [
        { waitFor: 'go' },
        piece('three\n'),
        piece('four\n'),
        exit('job', 5),
        claudeResult(0),
      ],
    },
  );
  expect(turn.items!.slice(1)).toMatchObject([
    { description: 'job', output: 'one\ntwo\n', status: 'failed', exitCode: 3 },
    { description: 'quiet', status: 'completed' },
    { text: 'Ran.' },
    { description: 'quiet (continued)', output: 'no', status: 'failed', exitCode: 4 },
  ]);
  host.release('go');
  await turnsOf(client, thread, 2);
  expect((await endedTurn(client, thread)).items).toMatchObject([
    BEGAN,
    { description: 'job (continued)', output: 'three\nfour\n', exitCode: 5 },
  ]);
});

test('tokens that trail the answer are counted', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const spent = (inputTokens: number) =>
    update('agent_message_chunk', {
      content: { type: 'text', text: '' },
      _meta: { usage: { inputTokens, outputTokens: 0 } },
    });
  const later = [spent(20), { waitFor: 'go' }, spent(300), claudeResult(0)];
  const { usage } = await play(client, thread, spent(1), { later });
  expect([usage?.totalTokens, usage?.isPartial]).toEqual([21, undefined]);
  host.release('go');
  await turnsOf(client, thread, 2);
  expect((await endedTurn(client, thread)).usage?.totalTokens).toBe(300);
});

test('an agent that cannot restore its context loses it only to a refusal', async ({
  host,
  client,
}) => {
  const thread = await startAgent(host, client);
  await play(client, thread, { fail: `Unexpected token '<', "<!DOCTYPE "... is not valid JSON` });
  const talk = await play(client, thread, { say: 'API Error: 401 means that the key is wrong.' });
  expect(talk.status).toBe('completed');
  expect((await report(client, thread)).prompts).toBe(3);

  const useLogin = { code: -32603, message: '403 Forbidden' };
  expect((await play(client, thread, { useLogin })).status).toBe('failed');
  host.release('login');
  expect(textsOf(await play(client, thread, { useLogin }), 'agentMessage')).toEqual(['Signed in.']);
});

test.for([
  { code: -32603, message: 'Internal error: 401 OAuth token has expired' },
  { code: -32603, message: 'Internal error: Ihre Sitzung ist abgelaufen' },
  { message: 'API Error: 401 · Please run /login' },
])('a renewed login is taken up after $message', async (useLogin, { host, client }) => {
  const thread = await startAgent(host, client, { features: ['resume'] });
  const refused = await play(client, thread, { useLogin });
  expect(refused.status).toBe('failed');
  expect(refused.error?.message).toContain(useLogin.message);
  host.release('login');
  expect(textsOf(await play(client, thread, { useLogin }), 'agentMessage')).toEqual(['Signed in.']);
  expect((await report(client, thread)).prompts).toBe(3);
});

test("a provider's rate limit leaves the agent and its jobs running", async ({ host, client }) => {
  const thread = await startAgent(host, client, { features: ['resume'] });
  const { pid } = await report(client, thread);
  await play(client, thread, { fail: '429 Slow down' });
  expect((await report(client, thread)).pid).toBe(pid);
});
