// The frames here have the shapes that the published agents sent to `npm run agents`.
import { expect } from 'vitest';
import type { Thread } from '#appwire/threads';
import { Transcript } from '#sessions/transcript';
import { agentTable, script, toolText, update } from '#test/support/scripted-agent';
import { endedTurn, play, report, startAgent, textsOf } from './agent-fixture.ts';
import { type Client, type Host, test } from './fixture.ts';

const usage = { inputTokens: 7, outputTokens: 3, totalTokens: 10 };
const ending = { end: { stopReason: 'end_turn', usage } };
const codexIs = (type: string) =>
  update('session_info_update', { _meta: { codex: { threadStatus: { type } } } });
const call = (toolCallId: string, fields: object) =>
  update('tool_call', { toolCallId, title: toolCallId, kind: 'execute', ...fields });
const request = update('agent_message_chunk', {
  content: { type: 'text', text: '' },
  _meta: { usage },
});

async function startAs(host: Host, client: Client, harness: string) {
  host.configure(agentTable(harness, host.home, ['modes']));
  return (await client.call('thread/start', { cwd: host.home, harness })).thread as Thread;
}

test('a failure that ends in end_turn fails the turn, with its reason', async ({
  host,
  client,
}) => {
  const thread = await startAs(host, client, 'gemini');
  const [broken, words] = [codexIs('systemError'), { say: '429 Too Many Requests.\n\n' }];
  const text = '[Retry 3/4] SAFETY_BLOCKED. Retrying in 4s...';
  const retry = update('agent_thought_chunk', { content: { type: 'text', text } });
  for (const [steps, reason] of [
    [[words, broken], 'gemini failed: 429 Too Many Requests. Send'],
    [[{ say: 'Let me see.' }, broken, words], 'gemini failed: 429 Too Many Requests. Send'],
    [[broken], 'it gave no reason'],
    [[{ say: 'Let me see.' }, retry], 'no answer from its model: SAFETY_BLOCKED.'],
    [[], 'no answer from its model'],
  ] as const) {
    const turn = await play(client, thread, ...steps, ending);
    expect(turn).toMatchObject({ status: 'failed', usage });
    expect(turn.error?.message).toContain(reason);
  }
  const recovered = await play(client, thread, broken, codexIs('active'), retry, { say: 'Done.' });
  expect(recovered.status).toBe('completed');
});

test('a command has its exit code, wherever the agent puts it', async ({ host, client }) => {
  const meta = (_meta: object, status?: string) =>
    update('tool_call_update', { toolCallId: 'codex', status, _meta });
  const { items, status } = await play(
    client,
    await startAgent(host, client),
    call('codex', { content: [{ type: 'terminal', terminalId: 't' }] }),
    meta({ terminal_output_delta: { data: 'one\n', terminal_id: 't' } }),
    meta({ terminal_output: { data: 'two\n' }, terminal_exit: { exit_code: 3 } }),
    meta({}, 'failed'),
    call('opencode', { status: 'completed', rawOutput: { output: 'no', metadata: { exit: 4 } } }),
    call('qwen', { status: 'completed', content: toolText('yes'), rawOutput: { exitCode: 0 } }),
    call('claude', { status: 'failed', rawOutput: 'Exit code 5\nno' }),
    call('denied', { status: 'failed', _meta: { terminal_exit: { exit_code: null } } }),
    call('fetched', { kind: 'fetch', status: 'completed', rawOutput: { exitCode: 9 } }),
  );
  expect(status).toBe('completed');
  expect(items![1]!.output).toBe('one\ntwo\n');
  expect(items!.slice(1).map((item) => [item.status, item.exitCode])).toEqual([
    ['failed', 3],
    ['failed', 4],
    ['completed', 0],
    ['failed', 5],
    ['failed', undefined],
    ['completed', undefined],
  ]);
});

test("the exit code of an agent's last command is not its turn's", async ({ host, client }) => {
  const grep = call('grep', { name: 'shell', status: 'completed', rawOutput: { exit_code: 1 } });
  const turn = await play(client, await startAgent(host, client), grep);
  expect(turn.items!.at(-1)).toMatchObject({ status: 'failed', exitCode: 1 });
  const end = [...new Transcript().applyTurns([turn])].at(-1);
  expect(end).toEqual({ type: 'end', turnId: turn.id, status: 'completed' });
});

test('usage that is partial or unknown says so, also after a crash', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const spent = async (...steps: object[]) => {
    const turn = await play(client, thread, ...steps);
    return [turn.usage?.totalTokens, turn.usage?.isPartial, turn.drover?.isUsageUnknown];
  };
  expect(await spent(request, request, { say: 'Hi' })).toEqual([20, undefined, undefined]);
  expect(await spent(request, { say: 'Hi' }, ending)).toEqual([10, undefined, undefined]);
  expect(await spent(request, { fail: '429' })).toEqual([10, true, undefined]);
  const cancelled = { end: { stopReason: 'cancelled', usage: null } };
  expect(await spent({ say: 'Hi' }, cancelled)).toEqual([undefined, undefined, true]);
  const totals = (await client.read(thread)).thread.evener;
  expect(totals).toMatchObject({ usage: { totalTokens: 40, isPartial: true } });

  const { pid } = await report(client, thread);
  await client.send(thread, script(request, call('long', {}), { waitFor: 'never' }));
  await expect.poll(async () => (await client.read(thread)).overlay).toHaveLength(1);
  process.kill(pid, 'SIGKILL');
  expect((await endedTurn(client, thread)).usage).toMatchObject({ ...usage, isPartial: true });
});

test("a figure that covers only some of a turn's requests is partial", async ({ host, client }) => {
  const [tool, say] = [call('a', { status: 'completed' }), { say: 'Done.' }];
  const openCode = await startAs(host, client, 'opencode');
  expect((await play(client, openCode, say, ending)).usage?.isPartial).toBeUndefined();
  expect((await play(client, openCode, tool, say, ending)).usage?.isPartial).toBe(true);

  const gemini = await startAs(host, client, 'gemini');
  const used = update('usage_update', { used: 10, size: 100 });
  expect((await play(client, gemini, used, say, ending)).usage?.isPartial).toBeUndefined();
  const retried = await play(client, gemini, used, used, say, ending);
  expect(retried.usage).toMatchObject({ totalTokens: 20, isPartial: true });
});

test('the history says when an agent ends its turn at a denial', async ({ host, client }) => {
  const thread = await startAgent(host, client, { params: { nonInteractive: true } });
  const ask = { ask: { title: 'Delete' } };
  const ended = await play(client, thread, ask, { end: { stopReason: 'cancelled' } });
  expect(ended.status).toBe('interrupted');
  expect(textsOf(ended, 'systemMessage').at(-1)).toContain(
    'ended the turn because a request was denied',
  );
  expect(textsOf(await play(client, thread, ask), 'systemMessage')).toHaveLength(1);
});
