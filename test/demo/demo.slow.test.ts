import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { programsDir } from '#embedded/prefixes';
import { makeScratchDir } from '#embedded/scratch';
import { Cli } from '#test/cli/command';

const STORY_MS = 120_000;

async function sandbox() {
  const dir = await makeScratchDir('drover-cli');
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  await writeFile(join(dir, 'mine'), '');
  const cli = new Cli(() => ({
    HOME: dir,
    DROVER_DATA_DIR: join(dir, 'data'),
    DROVER_PROGRAMS_DIR: programsDir(),
  }));
  /** The files in the directory, and the processes whose command or environment names it. */
  const leftovers = async () => {
    const flags = process.platform === 'darwin' ? ['-AEww'] : ['axeww'];
    const processes = execFileSync('ps', flags, { encoding: 'utf8', maxBuffer: Infinity });
    const files = (await readdir(dir)).filter((name) => name !== 'mine');
    return [...files, ...processes.split('\n').filter((line) => line.includes(dir))];
  };
  return { dir, cli, leftovers };
}

test(
  'the story passes, and --keep leaves a whole fleet up until Ctrl-C',
  async () => {
    const { dir, cli, leftovers } = await sandbox();
    const demo = cli.start('demo', '--keep', '--dir', dir);
    await demo.shows('drover operation list', STORY_MS);
    const [, finisher, victim] =
      /(\S+) finished the deploy that (\S+) began/.exec(demo.stdout) ?? [];
    expect(new Set([finisher, victim])).toEqual(new Set(['replica-1', 'replica-2']));

    const [, token] = /DROVER_TOKEN=(\S+)/.exec(demo.stdout) ?? [];
    const [, session = ''] = /session send (\S+)/.exec(demo.stdout) ?? [];
    const urls = [...demo.stdout.matchAll(/(http\S+) \(pid/g)].map(([, url]) => url);
    expect(urls).toHaveLength(2);
    for (const url of urls) {
      const client = cli.with({ DROVER_URL: url, DROVER_TOKEN: token });
      expect(await client.ok('session', 'send', session, 'echo up')).toBe('up\n');
    }
    demo.child.kill('SIGINT');
    expect(await demo.ended).toMatchObject({ status: 0, stderr: '' });
    expect(await leftovers()).toEqual([]);
    expect(existsSync(join(dir, 'mine'))).toBe(true);
  },
  STORY_MS,
);

test('with one replica it skips the kill, and --json leaves stdout to the summary', async () => {
  const { dir, cli, leftovers } = await sandbox();
  const shape = ['--hosts', '1', '--replicas', '1'];
  const summary = await cli.json('demo', ...shape, '--dir', join(dir, 'new/deeper'));
  expect(summary).toMatchObject({ ok: true, operations: [{ version: '1.1.0' }, {}] });
  expect(summary).not.toHaveProperty('killedReplica');
  expect(await leftovers()).toEqual([]);
});

test('--keep --json prints one line, and nothing outlives a SIGKILL', async () => {
  const { dir, cli, leftovers } = await sandbox();
  const demo = cli.start(
    'demo',
    '--keep',
    '--json',
    '--hosts',
    '1',
    '--replicas',
    '1',
    '--dir',
    dir,
  );
  await expect.poll(() => demo.stdout, { timeout: 50_000 }).toMatch(/\n$/);
  const fleet = JSON.parse(demo.stdout);
  expect(Object.keys(fleet)).toEqual(['token', 'databaseUrl', 'redisUrl', 'replicas', 'hosts']);
  expect(Object.keys(fleet.hosts[0])).toEqual('name address user keyPath home hub'.split(' '));
  expect(existsSync(fleet.hosts[0].hub)).toBe(true);
  const [{ url, pid }] = fleet.replicas;
  const client = cli.with({ DROVER_URL: url, DROVER_TOKEN: fleet.token });
  expect((await client.json('host', 'list')).hosts).toMatchObject([{ state: 'online' }]);
  expect(await leftovers()).toContainEqual(expect.stringMatching(`^ *${pid} .*serve`));

  demo.child.kill('SIGKILL');
  await expect.poll(leftovers).toEqual([]);
});

test('Ctrl-C on a terminal, while it is setting up, leaves nothing', async () => {
  const { dir, cli, leftovers } = await sandbox();
  const demo = cli.onTerminal('demo', '--dir', dir);
  await expect.poll(leftovers).toContainEqual(expect.stringContaining('redis'));
  const { status, stdout } = await demo.answer('Start Postgres', '\u0003');
  expect(status).toBe(130);
  expect(stdout).not.toContain('drover:');
  expect(await leftovers()).toEqual([]);
});
