import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shlex';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';
import { condaPrograms } from '#test/support/conda';
import { DROVER } from '#test/support/replica';
import { Cli, Running } from './command.ts';
import { stranger } from './stranger.ts';

const INSTALL_TIMEOUT_MS = 15 * 60_000;
const SHELLS = [
  ['bash', '--norc -i', 'eval "$(drover completion bash)"'],
  ['zsh', '-f -i', 'eval "$(drover completion zsh)"'],
  ['fish', '--no-config -i', 'drover completion fish | source'],
];

const dir = await makeScratchDir('drover-completion');
afterAll(() => rm(dir, { recursive: true, force: true }));
let path: string;

beforeAll(async () => {
  const bin = join(dir, 'bin');
  await mkdir(bin);
  await symlink(DROVER, join(bin, 'drover'));
  path = [bin, await condaPrograms('zsh', 'fish'), process.env.PATH].join(':');
  await writeFile(join(dir, 'key-file'), '');
}, INSTALL_TIMEOUT_MS);

test.each(SHELLS)('Tab completes in %s', async (shell, flags, setup) => {
  // Completion gives up on a slow server, which a real one on a busy machine can be.
  const lists = {
    hosts: [{ name: 'zebra', state: 'new' }],
    releases: [{ version: '7.1.4', family: 'drover' }],
  };
  const { url } = await stranger((_request, response) => response.end(JSON.stringify(lists)));
  const command = `cd ${quote(dir)} && exec ${shell} ${flags}`;
  const terminal = new Running(['script', '-qec', command, '/dev/null'], {
    PATH: path,
    HOME: dir,
    TERM: 'dumb',
    LANG: 'C.UTF-8',
    DROVER_URL: url,
  });
  const type = (keys: string) => terminal.child.stdin.write(keys);
  type(`${setup}; echo ready | tr a-z A-Z\n`);
  await terminal.shows('READY', 60_000);

  type('drover ho\tdepl\tze\t--vers\t7\t--help >/dev/null; echo one | tr a-z A-Z\n');
  await terminal.shows('ONE', 90_000);
  expect(terminal.stdout).toMatch(/bra[^]*\.1\.4/);

  type('drover host add --key key-\t--help | tr a-z A-Z\n');
  await terminal.shows('USAGE: DROVER HOST ADD', 60_000);
  expect(terminal.stdout).toMatch(/key-\S*file/);
  type('exit\n');
  await terminal.ended;
});

test('a server that is silent, or names a host oddly, puts nothing on the command line', async () => {
  const complete = (url: string) =>
    new Cli(() => ({ HOME: dir, DROVER_URL: url })).run('__complete', '--', 'host', 'status', '');
  const silent = await stranger(() => {});
  expect(await complete(silent.url)).toEqual({ status: 1, stdout: '', stderr: '' });
  const hosts = ['two words', 'a;b', 'plain'].map((name) => ({ name, state: 'new' }));
  const odd = await stranger((_request, response) => response.end(JSON.stringify({ hosts })));
  expect((await complete(odd.url)).stdout).toBe('plain\tnew\n');
});
