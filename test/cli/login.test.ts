import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { Cli } from './command.ts';
import { stranger } from './stranger.ts';

const fleet = useFleet();
const admin = Cli.of(fleet);

/** Somebody with a home and no settings. */
async function newcomer() {
  const home = await mkdtemp(join(fleet.dir, 'user-'));
  return { cli: new Cli(() => ({ HOME: home })), file: join(home, '.config/drover/login.json') };
}

describe('login', () => {
  test('a token is checked, kept privately, sent to its own server only, and forgotten', async () => {
    const { cli, file } = await newcomer();
    const { url } = fleet.api;
    expect((await cli.feed('drv_wrong', 'login', url)).status).toBe(3);
    expect(existsSync(file)).toBe(false);

    const { status, stdout } = await cli.feed(`\uFEFF${fleet.token}\r\n`, 'login', `${url}/`);
    expect([status, stdout.includes(fleet.token)]).toEqual([0, false]);
    expect((await stat(file)).mode & 0o777).toBe(0o600);
    expect(await cli.json('status')).toMatchObject({ url, source: 'drover login' });

    const sent: unknown[] = [];
    const other = await stranger((request, response) => {
      sent.push(request.headers.authorization);
      response.end('{"hosts":[]}');
    });
    await cli.with({ DROVER_URL: other.url }).ok('host', 'list');
    expect(sent).toEqual([undefined]);

    expect(await cli.json('logout')).toEqual({ forgotten: true });
    expect(existsSync(file)).toBe(false);
  });

  test('a damaged file is named but not quoted, and a login at the prompt replaces it', async () => {
    const { cli, file } = await newcomer();
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, 'drv_secret');
    const refusal = await cli.with({ DROVER_URL: fleet.api.url }).refusal('status');
    expect(refusal).toContain(`${file} is damaged`);
    expect(refusal).not.toContain('drv_secret');

    const prompt = cli.onTerminal('login', fleet.api.url);
    const { stdout: screen } = await prompt.answer('Token for', `${fleet.token}\r`);
    expect(screen).toContain('Logged in');
    expect(screen).not.toContain(fleet.token);
    expect(JSON.parse(await readFile(file, 'utf8')).token).toBe(fleet.token);
  });
});

test.each([
  ['token rotate self --overlap 9999d', /^drover: --overlap must be at most \d+ s\./],
  ['token create late --scope read --expires 0', /^drover: --expires must be at least 1 s\./],
  ['host add a b:1 --addr :9180', /^drover: --config-path and --addr go together\./],
  ['host add a b:1 --jump c:d:e', /^drover: --jump must look like/],
  ['host add a..b b:1', /^drover: <name> takes 1 to/],
  ['schedule create restart --in 1h --soak 9999d', /^drover: --soak must be at most/],
])('a refused field is named as it was typed: %s', async (line, words) => {
  expect(await admin.refusal(...line.split(' '))).toMatch(words);
});

test('status shows as much of the fleet as the token may see', async () => {
  await fleet.addRelease('1.0.0');
  await fleet.addHost('dev', { labels: { env: 'dev' } });
  await fleet.addHost('prod');
  expect(Object.fromEntries(await admin.rows('status'))).toMatchObject({
    Server: fleet.api.url,
    'Found by': 'DROVER_URL',
    Health: 'ready',
    Scopes: 'admin',
    Hosts: '2 new',
    'Target release': '1.0.0',
  });

  const statusWith = async (...rights: string[]) => {
    const token = (await admin.ok('token', 'create', 'ci', ...rights)).trim();
    return admin.with({ DROVER_TOKEN: token }).json('status');
  };
  const limited = await statusWith('--scope', 'read', '--selector', 'env=dev');
  expect([limited.token.selector, limited.fleet.hosts]).toEqual(['env=dev', { new: 1 }]);
  const blind = await statusWith('--scope', 'hosts:operate');
  expect([blind.token.name, blind.fleet]).toEqual(['ci', undefined]);
});

describe('rpc', () => {
  test('a write that is run again with its key happens once', async () => {
    const { address, user } = await fleet.newMachine('by-rpc');
    const params = JSON.stringify({ entry: { name: 'by-rpc', address, user } }, null, 2);
    const add = (...key: string[]) => admin.feed(params, 'rpc', 'evener/host/add', '-', ...key);
    const first = await add('--idempotency-key', 'job-1');
    expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining('"by-rpc"') });
    expect(await add('--idempotency-key', 'job-1')).toEqual(first);
    expect(await add()).toMatchObject({ status: 1, stderr: expect.stringContaining('by-rpc') });
  });

  test('an unknown method and params that are no object are refused', async () => {
    expect((await admin.run('rpc', 'no/such')).status).toBe(4);
    expect(await admin.refusal('rpc', 'ping', '{},"method":"x"')).toContain('not JSON');
    expect(await admin.refusal('rpc', 'ping', '[]')).toContain('not an object');
  });

  test('64-bit integers pass both ways, and no control character comes out', async () => {
    const echo = await stranger((request, response) => request.pipe(response));
    const params = '{\r\n"n":9007199254740993,"s":"\u009b2J"}';
    expect(await admin.with({ DROVER_URL: echo.url }).ok('rpc', 'm', params)).toBe(
      '{"method":"m","params":{"n":9007199254740993,"s":"\\u009b2J"}}\n',
    );
  });
});
