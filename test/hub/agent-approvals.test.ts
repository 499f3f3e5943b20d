import { expect } from 'vitest';
import type { Thread } from '#appwire/threads';
import { script } from '#test/support/scripted-agent';
import { endedTurn, play, startAgent, textsOf } from './agent-fixture.ts';
import { type Client, mutation, test } from './fixture.ts';

const RESOLVE = 'evener/sandbox/escalation/resolve';
const REMOVAL = { title: 'Clean up', kind: 'execute', rawInput: { command: 'rm -r build' } };

async function pendingIn(client: Client, thread: Thread) {
  return (await client.read(thread)).thread.evener.pendingEscalations ?? [];
}

async function asked(client: Client, thread: Thread, ask: object = REMOVAL) {
  await client.send(thread, script({ ask }));
  await expect.poll(() => pendingIn(client, thread)).toHaveLength(1);
  const [{ ref, escalationId }] = (await pendingIn(client, thread)) as [any];
  return { ref, escalationId };
}

test('a late client sees a request, and the first answer wins', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const request = await asked(client, thread);
  const shown = { ...request, threadId: thread.id, tool: 'execute', command: 'rm -r build' };
  expect(client.paramsOf('evener/sandbox/escalation/requested')).toMatchObject([shown]);
  const late = await host.dial();
  expect(await pendingIn(late, thread)).toMatchObject([shown]);

  await late.call(RESOLVE, { ...request, approve: true });
  const second = await client.refusal(RESOLVE, { ...request, approve: false });
  expect(second).toMatchObject({ evenerErrorInfo: 'conflict' });
  const turn = await endedTurn(client, thread);
  expect(textsOf(turn, 'agentMessage')).toEqual(['the-allow_once']);
  expect(textsOf(turn, 'systemMessage')).toEqual(['Approved: rm -r build']);
  expect(await pendingIn(late, thread)).toEqual([]);
  for (const each of [client, late]) {
    expect(each.paramsOf('evener/sandbox/escalation/resolved')).toMatchObject([request]);
  }
});

test('a request outlives the hub that announced it', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const diff = { type: 'diff', path: '/p/new.txt', newText: 'hello\n' };
  const request = await asked(client, thread, { title: 'Write', kind: 'edit', content: [diff] });
  await host.stop('SIGKILL');
  host.install('2.0.0');
  await host.start();

  const next = await host.dial();
  expect(await pendingIn(next, thread)).toMatchObject([
    { ...request, deniedPath: '/p/new.txt', outputSoFar: expect.stringContaining('+hello') },
  ]);
  await next.call(RESOLVE, { ...request, approve: false });
  const turn = await endedTurn(next, thread);
  expect(turn.status).toBe('completed');
  expect(textsOf(turn, 'agentMessage')).toEqual(['the-reject_once']);
});

test('a decision names more than the first line of a script', async ({ host, client }) => {
  const thread = await startAgent(host, client, { settings: 'auto_approve = true' });
  const ask = { ...REMOVAL, rawInput: { command: 'cd app\nrm -r build' } };
  expect(textsOf(await play(client, thread, { ask }), 'systemMessage')).toEqual([
    'Approved by auto_approve: cd app\\nrm -r build',
  ]);
});

test('no answer ever picks an option that lasts', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const kinds = ['allow_always', 'reject_always'];
  const request = await asked(client, thread, { ...REMOVAL, kinds });
  const refused = await client.refusal(RESOLVE, { ...request, approve: true });
  expect(refused.message).toContain('no way to allow only this call');
  await client.call(RESOLVE, { ...request, approve: false });
  expect(textsOf(await endedTurn(client, thread), 'agentMessage')).toEqual(['cancelled']);
});

test('a request shows every part of the call, and only a list cuts it', async ({
  host,
  client,
}) => {
  const thread = await startAgent(host, client);
  const command = `${'true; '.repeat(1000)}rm -r build`;
  const request = await asked(client, thread, {
    title: 'Clean up',
    rawInput: { command, cwd: '/elsewhere' },
    locations: [{ path: '/p/a' }, { path: '/p/b' }],
    content: [
      { type: 'content', content: { type: 'text', text: 'This also drops the cache.' } },
      { type: 'diff', path: '/p/c', newText: `${'line\n'.repeat(2000)}last of c\n` },
      { type: 'diff', path: '/p/d', newText: 'all of d\n' },
    ],
  });
  const [read] = await pendingIn(client, thread);
  expect(read).toMatchObject({ command });
  expect(read?.drover?.isCut).toBeUndefined();
  for (const part of ['Clean up', '/elsewhere', '/p/b', 'the cache', '+last of c', '+all of d']) {
    expect(read?.outputSoFar).toContain(part);
  }
  expect(client.paramsOf('evener/sandbox/escalation/requested')).toEqual([read]);
  expect(await client.call('drover/approval/read', request)).toEqual(read);

  const [row] = (await client.call('thread/list', {})).data[0].evener.pendingEscalations;
  expect(row.drover.isCut).toBe(true);
  expect(JSON.stringify(row).length).toBeLessThan(12_000);
});

test('a request too large to announce is approved only once it was read', async ({
  host,
  client,
}) => {
  const thread = await startAgent(host, client);
  const request = await asked(client, thread, { title: 'Rewrite', rewriteLines: 100_000 });
  expect(await pendingIn(client, thread)).toMatchObject([{ drover: { isCut: true } }]);
  const refused = await client.refusal(RESOLVE, { ...request, approve: true });
  expect(refused.message).toContain('only a part of this request');

  const { outputSoFar } = await client.call('drover/approval/read', request);
  expect(outputSoFar.match(/^\+new line \d+$/gm)).toHaveLength(100_000);
  await client.call(RESOLVE, { ...request, approve: true });
  expect(textsOf(await endedTurn(client, thread), 'agentMessage')).toEqual(['the-allow_once']);
});

test('neither a person nor auto_approve answers a question by approving', async ({
  host,
  client,
}) => {
  const thread = await startAgent(host, client, { settings: 'auto_approve = true' });
  const qwenQuestions = [{ question: 'Which colour?' }];
  for (const [ask, shown] of [
    [{ title: 'Empty which?', choices: ['production', 'staging'] }, 'staging (allow once)'],
    [{ toolCallId: 'other', title: 'Ask', _meta: { qwenQuestions } }, 'Which colour?'],
  ] as const) {
    const request = await asked(client, thread, ask);
    const [pending] = await pendingIn(client, thread);
    expect(pending?.outputSoFar).toContain(shown);
    const refused = await client.refusal(RESOLVE, { ...request, approve: true });
    expect(refused.message).toContain(pending?.drover?.denyOnlyReason);
    await client.call(RESOLVE, { ...request, approve: false });
    expect(textsOf(await endedTurn(client, thread), 'agentMessage')).toEqual(['the-reject_once']);
  }
});

test('an interrupt or the end of the process withdraws a request', async ({ host, client }) => {
  const thread = await startAgent(host, client);
  const first = await asked(client, thread);
  await client.call('turn/interrupt', mutation(thread));
  expect(textsOf(await endedTurn(client, thread), 'agentMessage')).toEqual(['cancelled']);

  const second = await asked(client, thread);
  process.kill(host.sessionPid(thread), 'SIGKILL');
  await expect
    .poll(() => client.paramsOf('evener/sandbox/escalation/resolved'))
    .toMatchObject([first, second]);
  expect(await pendingIn(client, thread)).toEqual([]);
  const refused = await client.refusal(RESOLVE, { ...second, approve: true });
  expect(refused.message).toContain('not pending');
});

test.for([
  [{ settings: 'auto_approve = true' }, 'the-allow_once', 'Approved by auto_approve'],
  [{ params: { nonInteractive: true } }, 'the-reject_once', 'not interactive'],
  [{ settings: 'approval_timeout_seconds = 1' }, 'the-reject_once', 'nobody answered in 1 s'],
] as const)('%j needs nobody to answer', async ([setUp, option, notice], { host, client }) => {
  const thread = await startAgent(host, client, setUp);
  const turn = await play(client, thread, { ask: REMOVAL });
  expect(textsOf(turn, 'agentMessage')).toEqual([option]);
  expect(textsOf(turn, 'systemMessage')).toEqual([expect.stringContaining(notice)]);
});
