import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { script, toolText, update } from '#test/support/scripted-agent';
import { play, startAgent } from './agent-fixture.ts';
import { mutation, test } from './fixture.ts';

const numbered = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, n) => `line ${from + n}\n`).join('');

test('binary output is read back by offset, from a saved session and from its fork', async ({
  host,
  client,
}) => {
  const bytes = randomBytes(2_500_000);
  writeFileSync(join(host.home, 'data'), bytes);
  const thread = await host.startThread(client, 'cat data');
  const item = await client.outcome(thread);
  expect(item.drover?.output).toMatchObject({ start: 0, end: bytes.length, isExact: false });

  const fork = (await client.call('thread/fork', { ref: thread.evener.ref, aside: true })).thread;
  await client.call('thread/shutdown', { ref: thread.evener.ref });
  expect((await client.wholeOutput(thread, item)).equals(bytes)).toBe(true);
  const outside = { ref: thread.evener.ref, outputId: '../session.json' };
  expect(await client.refusal('drover/output/read', outside)).toMatchObject({ code: -32602 });

  await client.call('thread/clear', mutation(thread));
  expect(existsSync(join(host.sessionDirectory(thread), 'output'))).toBe(false);
  expect((await client.wholeOutput(fork, item)).equals(bytes)).toBe(true);
});

test('a turn that prints past the limit fails, and keeps what came before', async ({ host }) => {
  host.install('1.0.0', (source) => source.replace('OUTPUT_MIB = 1024', 'OUTPUT_MIB = 2'));
  await host.start();
  const client = await host.dial();
  const thread = await host.startThread(client, 'yes');
  const item = await client.outcome(thread);
  expect(await client.lastTurn(thread)).toMatchObject({
    status: 'failed',
    error: { message: expect.stringContaining('output reached 2 MiB') },
  });
  expect((await client.wholeOutput(thread, item)).equals(Buffer.alloc(2 << 20, 'y\n'))).toBe(true);
  expect((await client.run(thread, 'echo next')).output).toBe('next\n');
});

test("an agent's tool output is kept whole, however the agent restates it", async ({
  host,
  client,
}) => {
  const thread = await startAgent(host, client);
  const says = (text: string, status?: string) =>
    update('tool_call_update', { toolCallId: 'a', content: toolText(text), status });
  // Each update is a later window on the output, so no single one holds it all.
  const windows = [says(numbered(0, 900)), says(numbered(800, 1700)), says(numbered(1600, 2500))];
  const turn = await play(client, thread, ...windows, says('', 'completed'));
  expect(turn.items!.at(-1)).toMatchObject({ status: 'completed', output: numbered(0, 2500) });

  const adds = (data: string, fields = {}) =>
    update('tool_call_update', {
      toolCallId: 'b',
      _meta: { terminal_output_delta: { data } },
      ...fields,
    });
  const ending = { status: 'completed', rawOutput: { exit_code: 0 } };
  const pieces = await play(client, thread, adds('same\n'), adds('same\n'), adds('end', ending));
  expect(pieces.items!.at(-1)).toMatchObject({ status: 'completed', output: 'same\nsame\nend' });

  const long = await play(client, thread, { toolOutput: { lines: 100_000 } });
  const whole = await client.wholeOutput(thread, long.items!.at(-1)!);
  expect(whole.toString() === numbered(0, 100_000)).toBe(true);
});

test('what an agent had said and printed outlasts its killed session', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const steps = script(
    update('tool_call', { toolCallId: 'a', title: 'Build', content: toolText('half built') }),
    update('agent_message_chunk', { content: { type: 'text', text: 'So far, ' } }),
    update('agent_message_chunk', { content: { type: 'text', text: 'so good' } }),
    { waitFor: 'never' },
  );
  await client.send(thread, steps);
  await expect.poll(() => client.streamed).toContain('so good');
  process.kill(host.sessionPid(thread), 'SIGKILL');
  await expect.poll(() => client.paramsOf('thread/closed')).toHaveLength(1);

  const kept = {
    status: 'interrupted',
    items: [{}, { output: 'half built' }, { type: 'agentMessage', text: 'So far, so good' }],
  };
  expect(await client.lastTurn(thread)).toMatchObject(kept);
  await client.run(thread, 'hello');
  expect((await client.read(thread)).thread.turns![0]).toMatchObject(kept);
});

test('a damaged line of a transcript costs that line, whichever it is', async ({
  host,
  client,
}) => {
  const thread = await host.startThread(client, 'echo one');
  await client.outcome(thread);
  await client.run(thread, 'echo two');
  await client.call('thread/shutdown', { ref: thread.evener.ref });
  const path = join(host.sessionDirectory(thread), 'transcript.jsonl');
  const lines = readFileSync(path, 'utf8').split('\n');
  const items = async () => (await client.read(thread)).thread.turns!.flatMap((t) => t.items!);

  for (const index of [7, 6, 5, 4, 3, 2, 1, 0]) {
    writeFileSync(path, lines.with(index, `\0\0${lines[index]!.slice(9)}`).join('\n'));
    const read = await items();
    expect(read.filter(({ eventKind }) => eventKind === 'warning')).toMatchObject([
      { text: expect.stringContaining(`Line ${index + 1} of transcript.jsonl`) },
    ]);
    expect(read.flatMap(({ output }) => output ?? [])).toEqual(['one\n', 'two\n']);
  }
  await client.run(thread, 'echo three');
  expect((await items()).flatMap(({ output }) => output ?? []).join('')).toBe('one\ntwo\nthree\n');
});
