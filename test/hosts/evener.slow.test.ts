import { createHash } from 'node:crypto';
import {
  appendFile,
  mkdir,
  readdir,
  readFile,
  readlink,
  rm,
  stat,
  symlink,
  writeFile,
} from 'node:fs/promises';
import { join } from 'node:path';
import { create } from 'tar';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '#embedded/ports';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { hubPath, useFleet } from '#test/support/fleet';
import {
  type EvenerBuild,
  evenerBinary,
  evenerLaunches,
  isRunning,
  putFile,
  startEvenerByHand,
} from '#test/support/machines';
import { shadowProgram } from '#test/support/releases';

const fleet = useFleet({ release: null });
const drover = Cli.of(fleet);
const attach = (host: SshHost) => fleet.api.send('POST', `/v1/hosts/${host.name}/attach`);
const plan = (host: SshHost, options = {}) =>
  fleet.api.post(`/v1/hosts/${host.name}/plan`, options);
const shas = async (host: SshHost) => (await evenerLaunches(host)).map((launch) => launch.sha);
const sha256 = (content: Buffer) => createHash('sha256').update(content).digest('hex');

beforeAll(async () => {
  await fleet.api.post(
    '/v1/releases?version=v2.0&platform=any',
    await evenerBinary({ sha: 'b2b2b2b' }),
  );
});

/** Laid out as Evener's installer does it: the file under share, and a link on the PATH. */
async function hostWith(build: EvenerBuild, fields = {}) {
  const host = await fleet.addHost(undefined, fields);
  const real = await putFile(host, '.local/share/evener/bin/evener', await evenerBinary(build));
  await mkdir(join(host.home, '.local/bin'));
  await symlink(real, hubPath(host));
  await putFile(host, '.config/evener/hub.toml', `addr = "127.0.0.1:${await freePort()}"\n`);
  return host;
}

async function fileTimes({ home }: SshHost) {
  const names = ['.', ...(await readdir(home, { recursive: true }))].sort();
  return Promise.all(names.map(async (name) => [name, (await stat(join(home, name))).mtimeMs]));
}

describe.each([
  ['with `hub endpoint`', false],
  ['without `hub endpoint`', true],
])('a build %s', (_generation, legacy) => {
  test('is attached without a file changing, upgraded through its link, and rolled back', async () => {
    const host = await hostWith({ sha: 'a1a1a1a', legacy });
    const secret = `it's a "key"\nof $two lines ü`;
    await putFile(host, 'work dir/key', secret);
    const first = await startEvenerByHand(
      host,
      'cd "$HOME/work dir" && PROVIDER_KEY=$(cat key) ../.local/bin/evener hub --api-log "a b"',
    );
    const before = await fileTimes(host);

    expect((await attach(host)).body).toMatchObject({ attached: true, serverName: 'evener-hub' });
    expect(await fileTimes(host)).toEqual(before);

    expect(await fleet.api.deploy(host.name)).toMatchObject({ state: 'complete', version: 'v2.0' });
    expect(await fleet.api.host(host.name)).toMatchObject({
      attached: true,
      hubVersion: 'b2b2b2b',
    });
    expect(await readlink(hubPath(host))).toContain('share/evener/bin');
    expect((await plan(host)).plan).toMatchObject({
      controllerRevision: 'v2.0',
      runningVersion: 'b2b2b2b',
      restartFollows: false,
    });

    expect(await fleet.api.deploy(host.name, { rollback: true })).toMatchObject({
      state: 'complete',
      version: 'a1a1a1a',
    });
    const { args, cwd } = first;
    expect(await evenerLaunches(host)).toMatchObject(
      ['a1a1a1a', 'b2b2b2b', 'a1a1a1a'].map((sha) => ({ sha, args, cwd, secret })),
    );
  });

  test('is started and restarted on the listener that its entry names', async () => {
    const addr = `127.0.0.1:${await freePort()}`;
    const configPath = join(fleet.dir, `empty-${legacy}.toml`);
    await writeFile(configPath, '');
    const host = await hostWith({ sha: 'a1a1a1a', legacy }, { addr, configPath });

    expect((await attach(host)).body).toMatchObject({ attached: true });
    expect(
      await fleet.api.finished(await fleet.api.post(`/v1/hosts/${host.name}/restart`)),
    ).toMatchObject({ state: 'complete' });

    expect(await evenerLaunches(host)).toMatchObject(
      Array(2).fill({ args: ['hub', '--config', configPath, '--addr', addr] }),
    );
  });
});

test('an older protocol is upgraded by a deploy, and a newer one is kept without --replace', async () => {
  const older = await hostWith({ sha: 'old', protocol: 'evener-appwire-v6' });
  const newer = await hostWith({ sha: 'new', protocol: 'evener-appwire-v8' });
  for (const host of [older, newer]) await startEvenerByHand(host, '"$HOME/.local/bin/evener" hub');

  expect((await attach(older)).body).toMatchObject({
    detail: expect.stringContaining('v6'),
    next: expect.stringContaining('Upgrade the hub'),
  });
  expect((await attach(newer)).body).toMatchObject({
    detail: expect.stringContaining('v8'),
    next: expect.stringContaining('Upgrade Drover'),
  });
  expect(await plan(newer)).toMatchObject({
    outcome: 'no-token',
    staleFacts: { message: expect.stringContaining('--replace') },
  });

  await fleet.api.deploy(older.name);
  await fleet.api.deploy(newer.name, { replace: true });
  expect([await shas(older), await shas(newer)]).toEqual([
    ['old', 'b2b2b2b'],
    ['new', 'b2b2b2b'],
  ]);
});

describe('a process that is not proved is never signalled', () => {
  async function expectSpared(host: SshHost, pid: number, why: string) {
    expect((await plan(host)).staleFacts.message).toContain(why);
    const restart = await fleet.api.finished(
      await fleet.api.post(`/v1/hosts/${host.name}/restart`),
    );
    expect(restart).toMatchObject({
      state: 'failed',
      result: { message: expect.stringContaining(why) },
    });
    expect(await isRunning(pid)).toBe(true);
  }

  test('a hub that runs from another file', async () => {
    const host = await hostWith({ sha: 'a1a1a1a' });
    await putFile(host, 'other/evener', await evenerBinary({ sha: 'other' }));
    const { pid } = await startEvenerByHand(host, '"$HOME/other/evener" hub');

    await expectSpared(host, pid, 'other/evener');
  });

  test("a record that names another state root's hub", async () => {
    const host = await hostWith({ sha: 'a1a1a1a' });
    const config = await putFile(
      host,
      'second.toml',
      `addr = "127.0.0.1:0"\nhub_state_root = "${host.home}/second"\n`,
    );
    const own = await startEvenerByHand(host, '"$HOME/.local/bin/evener" hub');
    const { pid } = await startEvenerByHand(
      host,
      `"$HOME/.local/bin/evener" hub --config '${config}'`,
    );
    const record = join(host.home, '.local/state/evener/hub-endpoint.json');
    await writeFile(
      record,
      (await readFile(record, 'utf8')).replace(`"pid":${own.pid}`, `"pid":${pid}`),
    );

    await expectSpared(host, pid, 'does not hold');
  });
});

test('logs come without the token, and a follower that leaves is ended on the host', async () => {
  const host = await hostWith({ sha: 'a1a1a1a', legacy: true });
  await attach(host);
  const token = (await readFile(join(host.home, '.local/state/evener/auth-token'), 'utf8')).trim();
  const log = join(host.home, '.local/state/drover/hub.log');
  expect(await readFile(log, 'utf8')).toContain(token);
  const followers = async () => {
    const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
    const commands = await Promise.all(
      pids.map((pid) => readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '')),
    );
    return commands.filter((command) => command.startsWith('tail') && command.includes(log));
  };

  expect((await drover.run('host', 'logs', host.name)).stdout).toMatch(
    /^open http:.*\?t=\[gone\]\n$/,
  );

  const following = drover.start('host', 'logs', host.name, '--follow');
  await expect.poll(followers).toHaveLength(1);
  await appendFile(log, '\u001b[2Jcalled with Bearer abcdef0123456789\n');
  await expect.poll(() => following.stdout).toContain('\ncalled with Bearer [gone]\n');
  following.child.kill('SIGINT');
  await expect.poll(followers).toEqual([]);

  await appendFile(log, `${'x'.repeat(99)}\n`.repeat(100_000));
  await expect.poll(async () => (await stat(log)).size).toBe(0);
  expect((await stat(`${log}.1`)).size).toBe(4 * 2 ** 20);
});

test('a hub without a log is named as one, and not shown with an older log', async () => {
  const host = await hostWith({ sha: 'a1a1a1a' });
  expect(await drover.refusal('host', 'logs', host.name)).toContain('has no log at');
  await putFile(host, '.local/state/drover/hub.log', 'an earlier hub\n');
  await startEvenerByHand(host, `sh -c 'exec "$0" hub >/dev/null 2>&1' "$HOME/.local/bin/evener"`);

  expect(await drover.refusal('host', 'logs', host.name)).toContain('goes to /dev/null');

  await drover.ok('host', 'restart', host.name, '--yes');
  expect(await drover.ok('host', 'logs', host.name)).not.toContain('an earlier hub');
});

test('a log that is cut short is not passed off as whole', async () => {
  const host = await hostWith({ sha: 'a1a1a1a' });
  await putFile(host, '.local/state/drover/hub.log', 'first\nsecond\n');
  const dies = 'if [ "$2" = 77 ]; then echo first; kill -s KILL 0; fi\nexec /usr/bin/tail "$@"';
  await shadowProgram(fleet, 'tail', dies);
  onTestFinished(() => rm(join(fleet.dir, 'ssh/bin/tail')));

  expect(await drover.ok('host', 'logs', host.name)).toBe('first\nsecond\n');
  expect(await drover.run('host', 'logs', host.name, '-n', '77')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('the connection was lost'),
  });
});

describe('release add', () => {
  let archive: string;
  let binary: Buffer;
  const add = (version: string, ...more: string[]) =>
    drover.run('release', 'add', archive, '--version', version, '--json', ...more);

  beforeAll(async () => {
    binary = await evenerBinary({ sha: 'c3c3c3c' });
    const folder = 'evener_darwin_arm64';
    await mkdir(join(fleet.dir, 'download', folder), { recursive: true });
    await writeFile(join(fleet.dir, 'download', folder, 'evener'), binary);
    await writeFile(join(fleet.dir, 'download', folder, 'evener-dev'), 'cannot serve');
    archive = join(fleet.dir, 'download', `${folder}.tar.gz`);
    await create({ file: archive, gzip: true, cwd: join(fleet.dir, 'download') }, [folder]);
  });

  test('takes the hub and its platform from an archive, checked against the list beside it', async () => {
    const digest = sha256(await readFile(archive)).toUpperCase();
    const list = `\uFEFF${'0'.repeat(64)}  evener_linux_amd64.tar.gz\r\n\r\n${digest}  dist/evener_darwin_arm64.tar.gz\r\n`;
    await writeFile(join(fleet.dir, 'download/checksums.txt'), list);

    const { stdout, stderr } = await add('v3.0');

    expect(JSON.parse(stdout)).toMatchObject({
      platform: 'darwin/arm64',
      family: 'evener',
      digest: sha256(binary),
    });
    expect(stderr).toContain('matches');
  });

  test.each([
    ['does not match', `${'0'.repeat(64)}  evener_darwin_arm64.tar.gz\n`],
    ['has no SHA-256', `${'0'.repeat(64)}  another.tar.gz\n`],
  ])('refuses when the list %s', async (why, list) => {
    await writeFile(join(fleet.dir, 'list'), list);

    expect(await add('v4.0', '--checksums', join(fleet.dir, 'list'))).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(why),
    });
    expect(JSON.stringify(await fleet.api.get('/v1/releases'))).not.toContain('v4.0');
  });
});
