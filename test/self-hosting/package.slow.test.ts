import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type Command, run } from '#embedded/run';
import { makeScratchDir } from '#embedded/scratch';
import { startServerProcess } from '#embedded/server-process';
import { stopBySignal } from '#embedded/watchdog';
import { copyCheckout, REPOSITORY } from '#test/support/checkout';

const TIMEOUT_MS = 900_000;
let dir = '';
let gitUrl = '';

const runIn = (cwd: string, ...command: Command) =>
  run(command, {
    cwd,
    env: {
      ...process.env,
      npm_config_cache: join(dir, 'npm-cache'),
      npm_config_prefer_offline: 'true',
      npm_config_audit: 'false',
      // As on a server with no compiler, where the optional native addons are left out.
      CC: 'false',
      CXX: 'false',
    },
    timeoutMs: TIMEOUT_MS,
  });

beforeAll(async () => {
  dir = await makeScratchDir('drover-package');
  const source = join(dir, 'source');
  gitUrl = `git+file://${source}`;
  await copyCheckout(source);
  await runIn(source, 'git', 'init', '-q');
  await runIn(source, 'git', 'add', '.');
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  await runIn(source, 'git', ...author, 'commit', '-q', '--no-gpg-sign', '-m', 'Everything');
});
afterAll(() => rm(dir, { recursive: true, force: true }));

async function expectToWork(drover: string, ...demoOptions: string[]) {
  const home = await makeScratchDir('drover-home');
  onTestFinished(() => rm(home, { recursive: true, force: true }));
  const { PATH, DROVER_PROGRAMS_DIR } = process.env;
  const env = { PATH, DROVER_PROGRAMS_DIR, HOME: home, DROVER_LISTEN: '127.0.0.1:0' };
  const options = { cwd: home, env };
  const command = (...args: string[]) =>
    run([drover, ...args], { ...options, timeoutMs: TIMEOUT_MS });

  expect(await command('demo', '--dir', home, ...demoOptions)).toContain('Every check passed');

  const server = await startServerProcess({
    name: 'Drover',
    command: [drover, 'serve'],
    options,
    logFile: join(home, 'drover.log'),
    readyLine: /"listening"/,
    stopScript: stopBySignal('TERM'),
  });
  try {
    await command('release', 'add', '--bundled', '--version', '7.7.7');
    expect(await command('release', 'list')).toContain('7.7.7');
  } finally {
    await server.stop();
  }
}

test(
  'packed and installed globally, it runs the demo and serves',
  async () => {
    const tarball = (await runIn(dir, 'npm', 'pack', '--silent', gitUrl)).trim();

    await runIn(dir, 'npm', 'install', '--global', '--prefix', join(dir, 'packed'), `./${tarball}`);

    await expectToWork(join(dir, 'packed/bin/drover'));
  },
  TIMEOUT_MS,
);

test(
  'installed from a git URL, it runs the demo and serves',
  async () => {
    await runIn(dir, 'npm', 'install', '--prefix', join(dir, 'project'), gitUrl);

    // The same package as above, which has told the story with the whole fleet.
    const smallest = ['--hosts', '1', '--replicas', '1'];
    await expectToWork(join(dir, 'project/node_modules/.bin/drover'), ...smallest);
  },
  TIMEOUT_MS,
);

test(
  'a global install from a git URL, which npm cannot build, names the way round',
  async () => {
    await expect(
      runIn(dir, 'npm', 'install', '--global', '--prefix', join(dir, 'global'), gitUrl),
    ).rejects.toThrow('npm pack --silent GIT_URL');
  },
  TIMEOUT_MS,
);

test("a clone's package has no chunk of an earlier build, and no source", async () => {
  const clone = join(dir, 'clone');
  await copyCheckout(clone);
  await symlink(join(REPOSITORY, 'node_modules'), join(clone, 'node_modules'));
  await mkdir(join(clone, 'dist'));
  await writeFile(join(clone, 'dist/chunk-EARLIER.js'), '');

  const tarball = (await runIn(clone, 'npm', 'pack', '--silent')).trim();

  const files = (await runIn(clone, 'tar', '-tzf', tarball)).trim().split('\n');
  expect(files).toEqual(expect.arrayContaining(['package/dist/drover.js', 'package/dist/hub.cjs']));
  expect(files.filter((file) => /EARLIER|\.ts$/.test(file))).toEqual([]);
});
