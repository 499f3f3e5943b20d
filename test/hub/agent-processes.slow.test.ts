import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from 'shlex';
import { expect } from 'vitest';
import { agentCommand, agentTable, script, update } from '#test/support/scripted-agent';
import { endedTurn, play, report, startAgent, textsOf } from './agent-fixture.ts';
import { isRunning, mutation, test, waitFor } from './fixture.ts';

const KEY = { provider: 'anthropic', value: 'sk-not-a-real-key' };
const NEW_CONTEXT = 'scripted has a new context: it remembers nothing of the earlier turns.';

test('agents on the PATH and in hub.toml are offered, the default first', async ({ host }) => {
  const bin = join(host.home, 'bin');
  mkdirSync(bin);
  const command = agentCommand(host.home).map(quote).join(' ');
  const gemini = `#!/bin/sh\n[ "$*" = --acp ] && exec ${command}`;
  writeFileSync(join(bin, 'gemini'), gemini, { mode: 0o755 });
  host.env.PATH = `${bin}:${host.env.PATH}`;
  await host.start();
  const client = await host.dial();
  host.configure(`default_harness = "gemini"\n${agentTable('mine', host.home)}`);

  const { data } = await client.call('evener/harnesses/list');
  expect(data.slice(0, 3)).toEqual([
    { id: 'gemini', label: 'Gemini CLI' },
    { id: 'shell', label: 'shell' },
    { id: 'mine', label: 'mine' },
  ]);
  const thread = await host.startThread(client, 'hello');
  expect(thread.modelProvider).toBe('gemini');
  expect((await client.outcome(thread)).text).toBe('You said hello');
});

test('an agent that cannot start says why, and leaves no session', async ({ host, client }) => {
  const table = '[harnesses.a]\n';
  for (const [toml, reason] of [
    ['', /no harness "a"; use one of shell/],
    [table, /harnesses\.a needs a command/],
    [`${table}command = "x --acp"`, /harnesses\.a\.command must be a list of strings/],
    [`${table}comand = ["x"]`, /harnesses\.a\.comand is none of command, env/],
    [`${table}command = ["no-such-agent"]`, /no-such-agent is not on the hub's PATH.*Install it/],
    [`${table}command = ["sh", "-c", "echo bad flag >&2; exit 2"]`, /status 2.*Check.*bad flag/s],
    [agentTable('a', host.home, ['future']), /does not speak version 1/],
    [agentTable('a', host.home, ['login']), /needs a login.*drover credential set/],
  ] as const) {
    host.configure(toml);
    const { message } = await client.refusal('thread/start', { cwd: host.home, harness: 'a' });
    expect(message).toMatch(reason);
  }
  expect((await client.call('thread/list')).data).toEqual([]);
  await expect.poll(() => host.pidsUsing(host.home)).toEqual([host.hub!.pid]);
});

test('a crash fails the turn with its stderr, without the key', async ({ host, client }) => {
  await client.call('evener/auth/apiKey/set', KEY);
  const settings = 'env = { COLOUR = "blue" }';
  const thread = await startAgent(host, client, { features: ['login', 'resume'], settings });
  expect(await report(client, thread)).toMatchObject({
    cwd: host.home,
    env: { ANTHROPIC_API_KEY: expect.stringContaining('[masked'), COLOUR: 'blue' },
  });
  const turn = await play(client, thread, { startJob: true }, { crash: 'Out of luck with' });
  expect(turn.status).toBe('failed');
  expect(turn.error?.message).toMatch(/exited with status 7.*Out of luck with \[masked.*$/s);
  expect(isRunning(Number(textsOf(turn, 'agentMessage')[0]))).toBe(false);
  expect((await report(client, thread)).prompts).toBe(3);
});

test('a key is masked where a long error is cut', async ({ host, client }) => {
  const value = `sk-${'secret'.repeat(100)}`;
  await client.call('evener/auth/apiKey/set', { ...KEY, value });
  const thread = await startAgent(host, client, { settings: 'env = { A_KEY = "sk-secret" }' });
  const turn = await play(client, thread, { fail: `${'x'.repeat(1800)} ${value}` });
  expect(turn.error?.message).toContain('x [masked anthropic key]');
  expect(turn.error?.message).not.toContain('secret');
});

test('an agent that is slow to start holds up no other call', async ({ host, client }) => {
  const command = [
    'sh',
    '-c',
    `${waitFor('go')}; exec "$@"`,
    'sh',
    ...agentCommand(host.home, ['models']),
  ];
  host.configure(`[harnesses.slow]\ncommand = ${JSON.stringify(command)}`);
  const starting = client.call('thread/start', { cwd: host.home, harness: 'slow' });
  const listing = client.call('model/list', { harness: 'slow' });
  const other = await host.startThread(client, 'echo meanwhile');
  expect((await client.outcome(other)).output).toBe('meanwhile\n');
  host.release('go');
  expect((await starting).thread.modelProvider).toBe('slow/small');
  expect((await listing).data).toHaveLength(2);
});

test('an agent that floods the hub can be interrupted', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const plans = ['pending', 'completed'].map(
    (status) => update('plan', { entries: [{ content: 'Go on', priority: 'low', status }] }).update,
  );
  await client.send(thread, script({ babble: plans }));
  await expect.poll(() => client.paramsOf('evener/task/updated').length).toBeGreaterThan(10);
  await client.call('turn/interrupt', mutation(thread));
  expect((await client.lastTurn(thread))?.status).toBe('interrupted');
});

test('a new hub takes over a turn in the middle of a message', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  await client.send(thread, script({ say: 'Before, ' }, { waitFor: 'go' }, { say: 'after.' }));
  await expect.poll(async () => (await client.read(thread)).overlay).toHaveLength(1);
  await host.stop();
  host.install('2.0.0');
  host.release('go');
  await host.start();
  const turn = await endedTurn(await host.dial(), thread);
  expect(turn).toMatchObject({ status: 'completed', items: [{}, { text: 'Before, after.' }] });
});

test.for([
  ['resume', 2, []],
  ['load', 2, []],
  ['nothing', 1, [NEW_CONTEXT]],
] as const)('resuming an agent that can %s', async ([can, prompts, notices], { host, client }) => {
  const thread = await startAgent(host, client, { features: [can] });
  await client.run(thread, 'first');
  await client.call('thread/shutdown', { ref: thread.evener.ref });
  const after = await report(client, thread);
  expect(after.prompts).toBe(prompts);
  expect(textsOf(after.turn, 'systemMessage')).toEqual(notices);
});

test('a lost conversation is announced, and a cleared one is not', async ({ host, client }) => {
  const thread = await startAgent(host, client, { features: ['load'] });
  const { ref } = thread.evener;
  await client.run(thread, 'first');
  await client.call('thread/shutdown', { ref });
  for (const name of readdirSync(host.home)) {
    if (name.startsWith('conversation-')) rmSync(join(host.home, name));
  }
  await client.call('thread/resume', { ref });
  expect(textsOf((await client.lastTurn(thread))!, 'systemMessage')).toEqual([NEW_CONTEXT]);
  expect((await report(client, thread)).prompts).toBe(1);

  await client.call('thread/clear', mutation(thread));
  const after = await report(client, (await client.read(thread)).thread);
  expect(after.prompts).toBe(1);
  expect(textsOf(after.turn, 'systemMessage')).toEqual([]);
});

test('an agent that ignores an interrupt is stopped', async ({ host, client }) => {
  const thread = await startAgent(host, client, { features: ['deaf'] });
  const { pid } = await report(client, thread);
  await client.send(thread, script({ say: 'No' }, { waitFor: 'never' }));
  await expect.poll(async () => (await client.read(thread)).overlay).toHaveLength(1);
  await client.call('turn/interrupt', mutation(thread));
  expect((await client.lastTurn(thread))?.status).toBe('interrupted');
  expect(isRunning(pid)).toBe(false);
});

test('however a session ends, its agent and its jobs go too', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const retire = async () => {
    const [{ identity }] = (await client.call('evener/daemon/list')).daemons;
    await client.call('evener/daemon/retire', { identity });
  };
  for (const end of [retire, () => process.kill(host.sessionPid(thread), 'SIGKILL')]) {
    const { pid } = await report(client, thread);
    const job = Number(textsOf(await play(client, thread, { startJob: true }), 'agentMessage')[0]);
    const pids = [pid, job, host.sessionPid(thread)];
    expect(pids.filter(isRunning)).toEqual(pids);
    await end();
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  }
});

test('an idle agent retires, but not one that waits for an answer', async ({ host }) => {
  host.configure('session_idle_seconds = 2');
  await host.start();
  const client = await host.dial();
  const waiting = await startAgent(host, client);
  await client.send(waiting, script({ ask: { title: 'May I?' } }));
  await expect.poll(() => client.paramsOf('evener/sandbox/escalation/requested')).toHaveLength(1);
  const { pid } = await report(client, await startAgent(host, client));
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect((await client.read(waiting)).thread.evener.pendingEscalations).toHaveLength(1);
});
