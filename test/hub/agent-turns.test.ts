import { expect } from 'vitest';
import { script, toolText, update } from '#test/support/scripted-agent';
import { endedTurn, play, report, startAgent, textsOf } from './agent-fixture.ts';
import { mutation, says, test } from './fixture.ts';

const PNG = Buffer.from('89504e470d0a1a0a0000', 'hex').toString('base64');

test('thoughts, messages and tools stream, and then become history', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const call = { toolCallId: 'a', title: 'Run the tests', kind: 'execute' };
  const diff = { type: 'diff', path: '/p/a.txt', oldText: 'one\ntwo\n', newText: 'one\n2\n' };
  const prompt = script(
    update('agent_thought_chunk', { content: { type: 'text', text: 'Hmm.' } }),
    update('tool_call', { ...call, rawInput: { command: 'make' }, content: toolText('ok 1\n') }),
    { say: 'Half ' },
    { waitFor: 'go' },
    { say: 'and half.' },
    update('tool_call_update', {
      toolCallId: 'a',
      status: 'failed',
      content: toolText('ok 1\nno'),
    }),
    update('tool_call', { toolCallId: 'b', title: 'Edit', kind: 'edit', content: [diff] }),
    update('tool_call_update', { toolCallId: 'b', status: 'completed', content: toolText('Done') }),
  );
  await client.send(thread, prompt);
  const late = await host.dial();
  await expect
    .poll(async () => (await late.read(thread)).overlay)
    .toMatchObject([
      { kind: 'tool', item: { status: 'inProgress', output: 'ok 1\n' } },
      { kind: 'stream', item: { type: 'agentMessage', text: 'Half ' } },
    ]);
  host.release('go');

  const turn = await endedTurn(late, thread);
  expect(late.streamed).toContain('and half.');
  expect(turn.status).toBe('completed');
  expect(turn.items).toMatchObject([
    { type: 'userMessage', text: prompt },
    { type: 'reasoning', text: 'Hmm.' },
    {
      type: 'commandExecution',
      toolName: 'execute',
      description: 'Run the tests',
      argumentsJson: '{"command":"make"}',
      output: 'ok 1\nno',
      status: 'failed',
    },
    { type: 'agentMessage', text: 'Half and half.', status: 'completed' },
    {
      status: 'completed',
      output: '--- /p/a.txt\n+++ /p/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\nDone',
    },
  ]);
  expect((await late.read(thread)).overlay).toEqual([]);
});

test('plans, commands, usage and cost are kept with the session', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const { ref } = thread.evener;
  const entries = ['completed', 'in_progress', 'pending'].map((status, index) => ({
    content: `Step ${index + 1}`,
    priority: 'low',
    status,
  }));
  const usage = { inputTokens: 7, outputTokens: 3, totalTokens: 10 };
  const spend = (amount: number) => [
    update('usage_update', { used: 250, size: 1000, cost: { amount, currency: 'USD' } }),
    { end: { stopReason: 'end_turn', usage } },
  ];
  const availableCommands = [{ name: 'review', description: 'Review', input: { hint: 'file' } }];
  await play(
    client,
    thread,
    update('plan', { entries }),
    update('available_commands_update', { availableCommands }),
    ...spend(0.25),
  );
  expect(await play(client, thread, ...spend(0.75))).toMatchObject({ usage, cost: '~$0.50' });
  expect(client.paramsOf('evener/task/updated')).toMatchObject([{ total: 3, done: 1 }]);

  await client.call('thread/shutdown', { ref });
  expect((await client.read(thread)).thread.evener).toMatchObject({
    usage: { inputTokens: 14, outputTokens: 6, totalTokens: 20 },
    cost: '~$0.75',
    contextPressure: 0.25,
    tasks: { current: { id: 2, description: 'Step 2' } },
    diagnostics: { commands: [{ name: 'review', argumentHint: 'file' }] },
  });
  expect((await client.call('evener/tasks/list', { ref })).data).toMatchObject([
    { description: 'Step 1', status: 'done' },
    { description: 'Step 2', status: 'in_progress' },
    { description: 'Step 3', status: 'open' },
  ]);
});

test('a chosen model and images reach an agent that takes them', async ({ host, client }) => {
  const features = ['models', 'images'];
  const thread = await startAgent(host, client, { features, params: { model: 'large' } });
  const { ref } = thread.evener;
  expect(thread).toMatchObject({
    modelProvider: 'scripted/large',
    evener: { capabilities: { changeModel: true, steer: false, forkFromTurn: false } },
  });
  expect((await client.call('model/list', { harness: 'scripted' })).data).toEqual([
    { provider: 'scripted', model: 'small', displayName: 'The small one' },
    { provider: 'scripted', model: 'large', displayName: 'The large one' },
  ]);
  const refused = await client.refusal('thread/model/set', { ref, model: 'huge' });
  expect(refused.message).toContain('it has small, large');

  await client.call('thread/shutdown', { ref });
  const input = [...says(script({ report: true })), { type: 'image', data: PNG }];
  await client.call('turn/start', { ...mutation(thread), input });
  const turn = await endedTurn(client, thread);
  expect(JSON.parse(textsOf(turn, 'agentMessage').join(''))).toMatchObject({
    model: 'large',
    attached: [{ type: 'image', mimeType: 'image/png', data: PNG }],
  });
  const sha = turn.items![0]!.images![0]!.url!.split('/').at(-1);
  const image = await client.call('evener/session/image', { sessionId: thread.id, sha });
  expect(image.data).toBe(PNG);

  await client.call('thread/model/set', { ref, model: 'scripted/small' });
  expect((await report(client, thread)).model).toBe('small');
  expect(client.paramsOf('thread/model/changed').at(-1)).toMatchObject({ model: 'small' });
});

test('what an agent lacks, or is not offered, is refused', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const { ref, capabilities } = thread.evener;
  expect(capabilities.changeModel).toBe(false);
  const input = [{ type: 'image', data: PNG }];
  for (const [method, params, reason] of [
    ['turn/start', { ...mutation(thread), input }, 'takes no images'],
    ['thread/model/set', { ref, model: 'large' }, 'offers no choice'],
    ['thread/fork', { ref, aside: true }, 'cannot be forked'],
  ] as const) {
    expect((await client.refusal(method, params)).message).toContain(reason);
  }
  const turn = await play(
    client,
    thread,
    { call: ['fs/read_text_file', { path: host.executable }] },
    { call: ['fs/write_text_file', { path: `${host.home}/new`, content: '' }] },
    { call: ['terminal/create', { command: 'true' }] },
  );
  expect(textsOf(turn, 'agentMessage')).toEqual(['-32601'.repeat(3)]);
});

test('each stop reason ends the turn, and nothing unknown is fatal', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  for (const [stopReason, status, message] of [
    ['max_tokens', 'failed', 'limit of tokens'],
    ['max_turn_requests', 'failed', 'limit of model requests'],
    ['refusal', 'failed', 'refused to go on'],
    ['cancelled', 'interrupted', ''],
  ] as const) {
    const turn = await play(client, thread, { end: { stopReason } });
    expect(turn.status).toBe(status);
    expect(turn.error?.message ?? '').toContain(message);
  }
  expect((await play(client, thread, { fail: 'quota' })).error?.message).toContain('quota');

  const turn = await play(
    client,
    thread,
    update('from_the_future', { shape: [1] }),
    update('agent_message_chunk', { content: 5 }),
    { print: 'A banner' },
    { print: '{"jsonrpc":"2.0","method":"_vendor/news"}' },
    { print: '{"jsonrpc":"2.0","id":987,"result":{}}' },
    { print: '{"jsonrpc":' },
    { say: 'Still here.' },
    { end: { stopReason: 'bored' } },
  );
  expect(turn.status).toBe('completed');
  expect(textsOf(turn, 'agentMessage')).toEqual(['Still here.']);
  expect(textsOf(turn, 'systemMessage')).toEqual(['scripted stopped with the reason "bored".']);
});

test('an interrupt cancels the prompt, and the queue goes on', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const { pid } = await report(client, thread);
  await client.send(thread, script({ say: 'Working' }, { waitFor: 'never' }));
  await expect.poll(async () => (await client.read(thread)).overlay).toHaveLength(1);
  await client.call('turn/queue', { ...mutation(thread), input: says('next') });
  await client.call('turn/interrupt', mutation(thread));

  expect((await client.outcome(thread)).text).toBe('You said next');
  expect((await client.read(thread)).thread.turns![1]).toMatchObject({
    status: 'interrupted',
    items: [{}, { text: 'Working', status: 'interrupted' }],
  });
  expect(await report(client, thread)).toMatchObject({ pid, prompts: 4 });
});

test('too much output fails the turn and leaves the session usable', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const MIB = 1024 * 1024;
  const tools = Array.from({ length: 129 }, (_, id) =>
    update('tool_call', { toolCallId: String(id), title: 'Wait' }),
  );
  for (const [steps, reason] of [
    [tools, 'over 128 tool calls'],
    [[{ flood: { times: 1, bytes: 17 * MIB } }], 'a message of over 16 MiB'],
    [[{ flood: { times: 1000, bytes: MIB } }], 'produced over 32 MiB'],
  ] as const) {
    await client.send(thread, script(...steps, { waitFor: 'never' }));
    await client.call('thread/unsubscribe', { ref: thread.evener.ref });
    const status = async () => (await client.call('thread/list')).data[0].status.type;
    await expect.poll(status, { timeout: 60_000 }).toBe('systemError');
    expect((await client.lastTurn(thread))?.error?.message).toContain(reason);
  }
  expect((await client.run(thread, 'hello')).text).toBe('You said hello');
});
