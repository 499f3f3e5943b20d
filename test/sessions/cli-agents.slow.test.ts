import { appendFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { useFleet } from '#test/support/fleet';
import { agentTable, script, update } from '#test/support/scripted-agent';
import { Cli } from '#test/cli/command';

const fleet = useFleet();
const cli = Cli.of(fleet);
const QUESTION = 'Allow it? [y/n]';
let host: SshHost;

beforeAll(async () => {
  host = await fleet.attachHost('box');
  const table = agentTable('scripted', host.home, ['models']);
  await appendFile(join(host.home, '.config/evener/hub.toml'), table);
});

async function newSession() {
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host, { harness: 'scripted' });
  const ref: string = thread.evener.ref;
  const turns = async () =>
    (await rpc.call('thread/read', { ref, includeTurns: true })).thread.turns;
  return { rpc, thread, ref, turns };
}

function asking(command: string) {
  return { ask: { toolCallId: command, title: 'Tidy', kind: 'execute', rawInput: { command } } };
}

test('a script lists, approves and denies requests while send waits', async () => {
  const { ref } = await newSession();
  expect(await cli.refusal('session', 'approve', ref)).toContain('no request waiting');
  const sending = cli.start(
    'session',
    'send',
    ref,
    script(asking('rm a'), asking('rm\u001b[2J b')),
  );
  await sending.shows('Waiting for approval of execute: rm a');
  const [[id = '', ...row] = []] = await cli.rows('session', 'approvals', ref);
  expect(row).toEqual(['execute', 'rm a', '', 'Tidy\\n', '']);
  expect(await cli.ok('session', 'approve', ref, id)).toBe('Approved execute: rm a\n');

  await sending.shows('rm\\x1b[2J b');
  expect(await cli.refusal('session', 'approve', ref, id)).toContain(`no request ${id}`);
  expect(await cli.json('session', 'deny', ref)).toMatchObject({ ref, approved: false });
  const { status, stdout } = await sending.ended;
  expect(status).toBe(0);
  expect(stdout).toMatch(/^the-allow_once\s*the-reject_once$/);
});

test('a turn that the agent began is in the inbox and in tail', async () => {
  const { ref } = await newSession();
  const go = join(host.home, 'job-ended');
  const later = [{ waitFor: go }, { say: 'The job ended.' }, asking('rm log')];
  expect(await cli.ok('session', 'send', ref, script({ say: 'Soon.' }, { later }))).toBe('Soon.');
  await writeFile(go, '');
  await expect.poll(() => cli.ok('inbox')).toContain('rm log');
  await cli.ok('session', 'approve', ref);
  const { stdout, stderr } = await cli.run('session', 'tail', ref, '--no-follow');
  expect(stdout + stderr).toContain('scripted began this turn without a prompt.');
  expect(stdout).toMatch(/Soon\.\n[^]*The job ended\./);
});

test('run picks a model, and denies requests when it is not interactive', async () => {
  const run = ['session', 'run', 'box', '--harness', 'scripted', '--non-interactive', '--model'];
  const denied = await cli.run(...run, 'large', script(asking('rm a'), { report: true }));
  expect(denied.stdout).toMatch(/^the-reject_once.*"model":"large"/s);
  expect(denied).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('1 request was denied'),
  });
  const ref = /box:\S+/.exec(denied.stderr)![0];
  expect(await fleet.api.get(`/v1/sessions/${ref}/turns/turn_m1`)).toMatchObject({
    deniedRequests: 1,
  });
  expect(await cli.ok('session', 'send', ref, 'hello')).toBe('You said hello');
  expect(await cli.refusal(...run, 'huge', 'hello')).toContain('it has small, large');
});

test('every door shows all of a long request, and approves it only then', async () => {
  const { ref } = await newSession();
  const rewrite = (toolCallId: string) => ({ ask: { toolCallId, rewriteLines: 45_000 } });
  const sending = cli.start('session', 'send', ref, script(...['a', 'b', 'c'].map(rewrite)));
  await sending.shows('That is only a part of it.');
  expect(await cli.refusal('session', 'approve', ref)).toContain('only a part of this request');
  expect(await cli.ok('session', 'approvals', ref)).toContain('+new line 44999');
  await cli.ok('session', 'approve', ref);

  const path = `/v1/sessions/${ref}/approvals`;
  await expect.poll(() => fleet.api.get(path)).toMatchObject({ approvals: [{ isCut: true }] });
  const one = `${path}/${(await fleet.api.get(path)).approvals[0].escalationId}`;
  await expect(fleet.api.post(one, { approve: true })).rejects.toThrow('only a part');
  expect((await fleet.api.get(one)).details).toMatch(/\+new line 44999\n$/);
  await fleet.api.post(one, { approve: true });
  await expect(fleet.api.get(one)).rejects.toThrow('no such request');

  const view = cli.onTerminal('session', 'attach', ref);
  await view.shows(QUESTION);
  expect(view.stdout).toContain('| +new line 44999');
  view.child.stdin.write('y\r');
  expect((await sending.ended).stdout.match(/the-allow_once/g)).toHaveLength(3);
});

test('a question is shown with its choices, and can only be denied', async () => {
  const { ref } = await newSession();
  const ask = { title: 'Empty wh\u200bich?', choices: ['production', 'staging'] };
  const sending = cli.start('session', 'send', ref, script({ ask }));
  await sending.shows('It can only be denied.');
  const { stdout } = await cli.onTerminal('session', 'approvals', ref).ended;
  expect(stdout).toMatch(/Empty wh\\u\{200b}ich.*production.*staging.*can only be denied/s);
  await expect.poll(() => cli.ok('inbox')).toContain('(can only be denied)');
  expect(await cli.refusal('session', 'approve', ref)).toContain('would not say which');
  await cli.ok('session', 'deny', ref);
  expect((await sending.ended).stdout).toBe('the-reject_once');
});

test.for([
  [['run', 'box', '--harness', 'scripted'], 'notLoaded'],
  [['run', 'box', '--harness', 'scripted', '--keep'], 'idle'],
  [['send'], 'idle'],
] as const)('SIGTERM to %j ends its turn', async ([words, status]) => {
  const sentTo = words[0] === 'send' ? [(await newSession()).ref] : [];
  const prompt = script({ say: 'Begun' }, { waitFor: 'never' });
  const running = cli.start('session', ...words, ...sentTo, prompt);
  await running.shows('Begun');
  running.child.kill('SIGTERM');
  const ended = await running.ended;
  expect(ended.status).toBe(143);
  const session = await fleet.api.get(`/v1/sessions/${/box:[\w-]+/.exec(ended.stderr)![0]}`);
  expect(session).toMatchObject({ status, turns: [{ status: 'interrupted' }] });
});

test('a run whose prompt is refused leaves no live session', async () => {
  const { status, stderr } = await cli.feed('x'.repeat(70_000), 'session', 'run', 'box', '--keep');
  expect({ status, stderr }).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('64 KiB'),
  });
  const session = await fleet.api.get(`/v1/sessions/${/box:\S+/.exec(stderr)![0]}`);
  expect(session.status).toBe('notLoaded');
});

test('send says on stderr that the context is new', async () => {
  const { ref } = await newSession();
  await cli.ok('session', 'send', ref, 'one');
  await cli.ok('session', 'stop', ref);
  const resumed = await cli.start('session', 'send', ref, 'two').ended;
  expect(resumed.stdout).toBe('You said two');
  expect(resumed.stderr).toContain('scripted has a new context');
  expect((await cli.start('session', 'send', ref, 'three').ended).stderr).toBe('');
});

test('attach shows history, and answers a request that outlives a restart', async () => {
  const { rpc, thread, ref } = await newSession();
  const thought = update('agent_thought_chunk', { content: { type: 'text', text: 'Careful' } });
  await rpc.startTurn(thread, script(thought, asking('rm a'), asking('rm b'), asking('rm c')));
  const view = cli.onTerminal('session', 'attach', ref);
  await view.shows(QUESTION);
  expect(view.stdout).toMatch(/\[thinking: Careful].*\* Tidy.*\? execute: rm a/s);
  view.child.stdin.write('perhaps\r');
  await view.shows('Answer y or n first');

  await cli.ok('host', 'restart', 'box', '--yes');
  view.child.stdin.write('y\r');
  await view.shows('? execute: rm b');
  expect(view.stdout).toContain('[Approved: rm a]');

  // Someone else answers first, and the "y" that was meant for that request is dropped.
  view.child.stdin.write('y');
  await expect.poll(() => view.stdout).toMatch(/y$/);
  await cli.ok('session', 'deny', ref);
  await view.shows('? execute: rm c');
  view.child.stdin.write('\rn\r');
  await view.shows('[done]');
  expect(view.stdout).toMatch(/\[Denied: rm b].*\[Denied: rm c]/s);
  view.child.stdin.write('\u0004');
  expect((await view.ended).status).toBe(0);
});

test('attach sends, queues and interrupts, and a paste is one prompt', async () => {
  const { ref, turns } = await newSession();
  const view = cli.onTerminal('session', 'attach', ref);
  await view.shows('Attached to');
  const waiting = script({ say: '\u001b[2Jwork' }, { waitFor: 'never' });
  view.child.stdin.write(`${waiting}\r`);
  await expect.poll(async () => (await turns()).length).toBe(1);
  view.child.stdin.write('\u001b[200~one\rtwo\u001b[201~\\\rthree\r');
  await view.shows('[queued until this turn ends]');
  view.child.stdin.write('\u0003');
  await view.shows('[done]');
  expect(view.stdout).not.toContain('\u001b[2J');
  expect(await turns()).toMatchObject([
    { status: 'interrupted' },
    { status: 'completed', items: [{ text: 'one\ntwo\nthree' }, {}] },
  ]);

  view.child.stdin.write(`${waiting}\r\u0004`);
  expect((await view.ended).status).toBe(0);
  expect((await turns()).at(-1).status).toBe('inProgress');
  expect(await cli.refusal('session', 'attach', ref)).toContain('for a person at a terminal');
});
