import { once } from 'node:events';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';
import manifest from '#package' with { type: 'json' };
import { Cli } from './command.ts';
import { stranger } from './stranger.ts';

const dir = await makeScratchDir('drover-cli');
afterAll(() => rm(dir, { recursive: true, force: true }));

function cliFor(url: string) {
  return new Cli(() => ({ HOME: dir, DROVER_DATA_DIR: join(dir, 'none'), DROVER_URL: url }));
}

test('a server that is not there is named, with the next step', async () => {
  const { server, url } = await stranger(() => {});
  await once(server.close(), 'close');
  for (const noun of ['host', 'session']) {
    const stderr = await cliFor(url).refusal(noun, 'list');
    expect(stderr).toContain(`No answer from Drover at ${url} (ECONNREFUSED)`);
    expect(stderr).toContain('drover serve');
  }
});

test('an answer from another program is not taken for a result', async () => {
  const { url } = await stranger((_request, response) => response.end('<h1>Hello</h1>'));
  expect(await cliFor(url).refusal('host', 'list')).toContain("is not Drover's");
});

test('the local token goes to the local server and to no other', async () => {
  const seen: (string | undefined)[] = [];
  const record: RequestListener = (request, response) => {
    seen.push(request.headers.authorization);
    response.end('{"hosts":[]}');
  };
  const [local, other] = [await stranger(record), await stranger(record)];
  const dataDir = join(dir, 'data');
  await mkdir(dataDir);
  await writeFile(join(dataDir, 'url'), local.url);
  await writeFile(join(dataDir, 'admin-token'), 'drv_local');

  for (const url of ['', `${local.url}/`, other.url]) {
    await cliFor(url).with({ DROVER_DATA_DIR: dataDir }).ok('host', 'list');
  }
  expect(seen).toEqual(['Bearer drv_local', 'Bearer drv_local', undefined]);
});

test('bad settings and arguments are refused before anything is sent', async () => {
  let requests = 0;
  const { url } = await stranger((_request, response) => response.end(String(++requests)));
  const cli = cliFor(url);
  expect(await cliFor('not a url').refusal('host', 'list')).toContain('DROVER_URL must be');
  expect(await cli.refusal('release', 'remove', '..')).toContain('not a name');
  expect(await cli.refusal('release', 'add', join(dir, 'x'))).toContain('Add --version');
  expect(await cli.refusal('release', 'add', dir, '--version', '1')).toContain('not a file');
  expect(await cli.refusal('session', 'tail', 'x\u001b[2J')).toMatch(/'x' .*HOST:ID/);
  expect(await cli.refusal('credential', 'set', 'openai', 'sk-secret')).not.toContain('sk-secret');
  const { stderr } = await cli.feed('k'.repeat(20_000), 'credential', 'set', 'openai');
  expect(stderr).toContain('more than 16 KiB');
  expect(await cli.ok('--version')).toBe(`${manifest.version}\n`);
  expect(requests).toBe(0);
});
