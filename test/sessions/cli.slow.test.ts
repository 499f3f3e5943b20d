import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { useFleet } from '#test/support/fleet';
import { Cli } from '#test/cli/command';
import { startLossyProxy } from '#test/cli/lossy-proxy';

const fleet = useFleet();
const cli = Cli.of(fleet);
let host: SshHost;

beforeAll(async () => {
  const { home } = await fleet.newMachine('box');
  host = await fleet.attachHost('box', { roots: [home] });
});

async function newSession() {
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host);
  const run = async (text: string) =>
    rpc.finishedCommand(thread, (await rpc.startTurn(thread, text)).turn.id);
  return { ref: thread.evener.ref as string, rpc, thread, run };
}

function numbers(last: number) {
  return Array.from({ length: last }, (_, index) => `${index + 1}\n`).join('');
}

describe('sessions', () => {
  test('send prints the output alone and exits with the status of the command', async () => {
    const ref = (await cli.ok('session', 'start')).trim();
    expect(ref).toMatch(/^box:/);
    expect(await cli.run('session', 'send', ref, 'pwd; printf é; exit 3')).toEqual({
      status: 3,
      stdout: `${host.home}\né`,
      stderr: '',
    });
    await cli.ok('session', 'stop', ref);
    expect(await cli.feed('echo resumed', 'session', 'send', ref)).toMatchObject({
      status: 0,
      stdout: 'resumed\n',
    });
    expect(await cli.ok('session', 'tail', ref, '--no-follow')).toBe(
      `> pwd; printf é; exit 3\n${host.home}\né\n[exit status 3]\n> echo resumed\nresumed\n`,
    );
    expect(await cli.refusal('session', 'tail', 'box:none')).toContain('drover session list');
  });

  test('control sequences are stripped on a terminal and in rows, and exact in a pipe', async () => {
    const name = 'tab\there\nand \u001b[31mred';
    const { ref } = await cli.json('session', 'start', 'box', '--name', name);
    const command = String.raw`printf '\033]0;title\007\302\233xok\b\r\n'`;
    expect((await cli.onTerminal('session', 'send', ref, command).ended).stdout).toBe(
      'ok\\u0008\r\n',
    );
    expect(await cli.ok('session', 'send', ref, command)).toBe(
      '\u001b]0;title\u0007\u009bxok\b\r\n',
    );

    const lines = await cli.ok('session', 'send', ref, command, '--json');
    expect(lines.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
    expect(lines.split('\n', 2).map((line) => JSON.parse(line))).toMatchObject([
      { type: 'output', text: '\u001b]0;title\u0007\u009bxok\b\r\n' },
      { type: 'end', status: 'completed', exitCode: 0 },
    ]);

    const list = () => cli.rows('session', 'list', '--search', 'red', '--status', 'idle');
    await expect
      .poll(list)
      .toEqual([
        [
          ref,
          'idle',
          expect.any(String),
          host.home,
          'tab\\there\\nand red',
          'completed',
          'bootstrap',
        ],
      ]);
  });

  test('each byte arrives once across a lost answer, a hub restart and a reconnect', async () => {
    const { ref } = await newSession();
    const proxy = await startLossyProxy(new URL(fleet.live[0]!.url).port);
    const proxied = cli.with({ DROVER_URL: proxy.url });
    proxy.loseAnswerWith('"receipt"');
    const command =
      'echo ran >>runs; n=0; until [ -e enough ]; do echo $((n += 1)); sleep 0.01; done; echo $n >total';
    const tail = proxied.start('session', 'tail', ref);
    const send = proxied.start('session', 'send', ref, command);
    const goesOn = async () => {
      const lengths = [send, tail].map(({ stdout }) => stdout.length + 20);
      await expect.poll(() => send.stdout.length).toBeGreaterThan(lengths[0]!);
      await expect.poll(() => tail.stdout.length).toBeGreaterThan(lengths[1]!);
    };
    await goesOn();
    await fleet.api.finished(await fleet.api.post('/v1/hosts/box/restart', {}));
    await goesOn();
    proxy.goDown();
    proxy.isDown = false;
    await goesOn();
    await writeFile(join(host.home, 'enough'), '');

    const { status, stdout } = await send.ended;
    const expected = numbers(Number(await readFile(join(host.home, 'total'), 'utf8')));
    expect({ status, stdout, lost: proxy.lost }).toEqual({ status: 0, stdout: expected, lost: 1 });
    await expect.poll(() => tail.stdout).toBe(`> ${command}\n${expected}`);
    expect(await readFile(join(host.home, 'runs'), 'utf8')).toBe('ran\n');
  });

  test('tail fetches the pages that it missed, and wakes with a stopped session', async () => {
    const { ref, rpc, run } = await newSession();
    const proxy = await startLossyProxy(new URL(fleet.live[0]!.url).port);
    await run('echo 0');
    const tail = cli.with({ DROVER_URL: proxy.url }).start('session', 'tail', ref);
    await tail.shows('0\n0\n');
    proxy.goDown();
    for (let turn = 1; turn < 25; turn++) await run(`echo ${turn}`);
    await rpc.call('thread/shutdown', { ref });
    proxy.isDown = false;
    await tail.shows('24\n24\n');
    await run('echo 25');

    const turns = Array.from({ length: 26 }, (_, turn) => `> echo ${turn}\n${turn}\n`);
    await expect.poll(() => tail.stdout).toBe(turns.join(''));
  });

  test('interrupt ends the turn, and its sender exits 130', async () => {
    const { ref } = await newSession();
    const send = cli.start('session', 'send', ref, 'echo begun; sleep 60');
    await send.shows('begun');
    expect(await cli.refusal('session', 'send', ref, 'true')).toContain('a turn is running');
    await cli.ok('session', 'interrupt', ref);
    expect(await send.ended).toMatchObject({ status: 130, stderr: 'Turn interrupted\n' });
  });

  test('a closed pipe ends the command quietly, and its turn too', async () => {
    const { ref } = await newSession();
    const send = cli.start('session', 'send', ref, 'while echo more; do sleep 0.02; done');
    await send.shows('more');
    send.child.stdout.destroy();
    expect(await send.ended).toMatchObject({ status: 141, stderr: '' });
    expect((await fleet.api.get(`/v1/sessions/${ref}`)).lastTurn.outcome).toBe('interrupted');

    const run = cli.start('session', 'run', 'box', 'while echo more; do sleep 0.02; done');
    await run.shows('more');
    run.child.stdout.destroy();
    const { status, stderr } = await run.ended;
    expect(status).toBe(141);
    const session = await fleet.api.get(`/v1/sessions/${/box:\S+/.exec(stderr)![0]}`);
    expect(session.status).toBe('notLoaded');
  });

  test('tail and REST say that a line of the transcript is damaged', async () => {
    const { ref, rpc, run } = await newSession();
    await run('echo one');
    await rpc.call('thread/shutdown', { ref });
    const id = ref.slice('box:'.length);
    const path = join(host.home, '.local/state/evener/sessions', id, 'transcript.jsonl');
    await writeFile(path, (await readFile(path, 'utf8')).replace('\n{', '\n?'));

    const notice = expect.stringContaining('Line 2 of transcript.jsonl');
    expect(await cli.run('session', 'tail', ref, '--no-follow')).toMatchObject({ stderr: notice });
    expect((await fleet.api.get(`/v1/sessions/${ref}`)).turns[0].warnings).toEqual([notice]);
  });
});

describe('credentials', () => {
  test('keys come from a prompt, stdin or a file, reach sessions and are revoked', async () => {
    const prompt = cli.onTerminal('credential', 'set', 'anthropic');
    const typed = await prompt.answer('Key for anthropic', 'sk-typed\r');
    expect(typed.stdout).toContain('Stored');
    expect(typed.stdout).not.toContain('sk-typed');
    await cli.feed('sk-piped\n', 'credential', 'set', 'openai');
    await writeFile(join(fleet.dir, 'key'), 'sk-filed\n');
    await cli.ok('credential', 'set', 'google', '--file', join(fleet.dir, 'key'));
    expect(await cli.rows('credential', 'status')).toContainEqual([
      ...'box openai missing yes'.split(' '),
      '',
    ]);

    expect(await cli.rows('credential', 'push')).toContainEqual(['box', 'google', 'added', '']);
    const { ref, run, rpc, thread } = await newSession();
    // A key as it is would come back masked.
    const { output } = await run(
      'echo $ANTHROPIC_API_KEY $OPENAI_API_KEY $GEMINI_API_KEY | tr a-z A-Z',
    );
    expect(output).toBe('SK-TYPED SK-PIPED SK-FILED\n');

    expect(await cli.refusal('credential', 'revoke', 'openai')).toContain('Add --yes');
    await rpc.startTurn(thread, 'sleep 600');
    const revoked = await cli.run('credential', 'revoke', 'openai', '--yes');
    expect(revoked).toMatchObject({ status: 0, stdout: 'box\topenai\tcleared\t\n' });
    expect(revoked.stderr).toContain(ref);
    await cli.ok('session', 'stop', ref);
    await cli.ok('credential', 'clear', 'openai');
    const stored = await cli.rows('credential', 'list');
    expect(stored.map(([provider]) => provider)).toEqual(['anthropic', 'google']);
  });

  test('a push that fails on one host exits 1 and still reports the others', async () => {
    await fleet.api.ok('PUT', '/v1/credentials/openrouter', { value: 'sk-router' });
    await fleet.addHost('away');
    const hosts = ['--host', 'away', '--host', 'box'];
    const { status, stdout } = await cli.run(
      'credential',
      'push',
      'openrouter',
      ...hosts,
      '--json',
    );
    expect(status).toBe(1);
    expect(JSON.parse(stdout).hosts).toMatchObject([
      { host: 'away', results: [{ action: 'failed' }] },
      { host: 'box', results: [{ action: 'added' }] },
    ]);
  });
});
