import { existsSync } from 'node:fs';
import { appendFile, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { hubPath, hubRecord, installedDigest, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import {
  addTestRelease,
  DIES_AT_START,
  filesBesideHub,
  holdAt,
  hubStarts,
  shadowProgram,
} from '#test/support/releases';

const fleet = useFleet({
  release: null,
  env: { DROVER_HEALTH_TIMEOUT_MS: '6000', DROVER_UNREACHABLE_MS: '3000' },
});
const digests: Record<string, string> = {};
const plan = ({ name }: SshHost, options: object) =>
  fleet.api.post(`/v1/hosts/${name}/plan`, options);
const cancel = ({ id }: { id: string }) => fleet.api.post(`/v1/operations/${id}/cancel`);

beforeAll(async () => {
  for (const version of ['v1', 'v2', 'v3'])
    digests[version] = (await addTestRelease(fleet, version)).digest;
  await addTestRelease(fleet, 'dies', { prelude: DIES_AT_START });
});

async function expectServing(host: SshHost, version: string, starts: string[]) {
  expect(await installedDigest(host)).toBe(digests[version]);
  expect(await hubStarts(host)).toEqual(starts);
  expect(await fleet.api.host(host.name)).toMatchObject({ attached: true, hubVersion: version });
  expect((await filesBesideHub(host)).join()).not.toMatch(/staged|replaced/);
}

describe('a release that fails verification never replaces the old one', () => {
  let host: SshHost;
  beforeAll(async () => void (host = await fleet.attachHost()));

  async function expectRefused(version: string, errorCode: string, cause: string) {
    expect(await fleet.api.deploy(host.name, { version })).toMatchObject({
      state: 'failed',
      errorCode,
      rolledBack: false,
      result: {
        ok: false,
        message: expect.stringMatching(new RegExp(`${cause}.*Nothing was changed`, 's')),
      },
    });
    await expectServing(host, 'v1', ['v1']);
  }

  test('one that is no hub', async () => {
    await fleet.api.post(
      '/v1/releases?version=junk&family=drover&platform=any',
      Buffer.from('#!/bin/sh\nprintf "no\\0such command"'),
    );
    await expectRefused('junk', 'release_invalid', 'such command');
  });

  test('one that was damaged on the way', async () => {
    await addTestRelease(fleet, 'damaged');
    await fleet.sql(`update release_chunks set bytes = set_byte(bytes, 100, 0)
      where position = 0 and file_id = (select file_id from releases where version = 'damaged')`);
    await expectRefused('damaged', 'release_invalid', 'SHA-256');
  });

  test('one that does not fit on the disk', async () => {
    const fullDisk = `if [ $# = 0 ] && [ -e "$HOME/full" ] && ls "$HOME"/.local/bin/.evener-staged-* >/dev/null 2>&1; then exec /bin/cat >/dev/full; fi`;
    await shadowProgram(fleet, 'cat', `${fullDisk}\nexec /bin/cat "$@"`);
    await writeFile(join(host.home, 'full'), '');
    await expectRefused('v2', 'disk_full', 'No space left');
  });
});

test("a release that dies at start is rolled back, with the end of the hub's log", async () => {
  const host = await fleet.attachHost();

  expect(await fleet.api.deploy(host.name, { version: 'dies' })).toMatchObject({
    state: 'failed',
    errorCode: 'hub_launch_failed',
    rolledBack: true,
    result: {
      message: expect.stringMatching(/exited.*Rolled back to v1.*cannot open the frobnicator/s),
    },
  });
  await expectServing(host, 'v1', ['v1', 'dies', 'v1']);
});

test('a first install that dies leaves no hub behind', async () => {
  const host = await fleet.addHost();

  expect(await fleet.api.deploy(host.name, { version: 'dies' })).toMatchObject({
    state: 'failed',
    rolledBack: true,
  });
  expect(await filesBesideHub(host)).toEqual([]);
});

test('a release that stays unhealthy is rolled back, but not if the host was ill before', async () => {
  const prelude = `const { statfs } = fs.promises;
    fs.promises.statfs = async (path) => ({ ...(await statfs(path)), bavail: 0 });
    fs.statfsSync = () => ({ bavail: 0, bsize: 1 });`;
  await addTestRelease(fleet, 'ill', { prelude });
  const host = await fleet.attachHost();

  expect(await fleet.api.deploy(host.name, { version: 'ill' })).toMatchObject({
    rolledBack: true,
    result: { message: expect.stringContaining('is unhealthy') },
  });
  await expectServing(host, 'v1', ['v1', 'ill', 'v1']);

  await appendFile(join(host.home, '.config/evener/hub.toml'), 'min_free_mib = 1000000000\n');
  await fleet.api.post(`/v1/hosts/${host.name}/detach`);
  process.kill((await hubRecord(host)).pid, 'SIGKILL');
  await expect
    .poll(async () => (await fleet.api.send('POST', `/v1/hosts/${host.name}/attach`)).status)
    .toBe(200);
  expect(await plan(host, { version: 'v2' })).toMatchObject({
    warnings: [expect.stringContaining('already unhealthy')],
  });
  expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({
    state: 'complete',
    result: { message: expect.stringContaining('as it was before') },
  });
});

test('rollback returns to the previous release, which is the only one kept', async () => {
  const host = await fleet.attachHost();
  expect(await plan(host, { rollback: true })).toMatchObject({
    outcome: 'no-token',
    staleFacts: { message: expect.stringContaining('no working previous') },
  });
  await fleet.api.deploy(host.name, { version: 'v2' });
  await fleet.api.deploy(host.name, { version: 'v3' });
  expect(await filesBesideHub(host)).toEqual(['.evener-previous', 'evener']);
  expect((await fleet.api.send('DELETE', '/v1/releases/v3')).body).toMatchObject({
    code: 'release_in_use',
    detail: expect.stringContaining(host.name),
  });

  expect(await fleet.api.deploy(host.name, { rollback: true })).toMatchObject({
    state: 'complete',
    version: 'v2',
  });

  await expectServing(host, 'v2', ['v1', 'v2', 'v3', 'v2']);
  await fleet.api.ok('DELETE', '/v1/releases/v3');
  expect((await plan(host, { rollback: true })).plan).toMatchObject({ controllerRevision: 'v3' });
});

test.each([
  ['verify', ['v1']],
  ['start', ['v1', 'v2', 'v1']],
])('a cancel at %s leaves the old hub serving', async (point, starts) => {
  const host = await fleet.attachHost();
  const held = await holdAt(host, `${point}-v2`);
  const operation = await fleet.api.startDeploy(host.name, { version: 'v2' });
  await held.reached();

  expect(await cancel(operation)).toMatchObject({ cancelRequested: true });
  if (point === 'verify') await held.release();

  expect(await fleet.api.finished(operation)).toMatchObject({
    state: 'failed',
    errorCode: 'cancelled',
  });
  await expectServing(host, 'v1', starts);
});

test.each([
  ['is cancelled', 'cancelled meanwhile'],
  ['runs out of time', 'gave up'],
])(
  'an operation on a dead host that %s is interrupted, and the host can be removed',
  async (how, why) => {
    const proxy = await Proxy.start(fleet.sshd.port);
    onTestFinished(() => proxy.close());
    const host = await fleet.attachHost(undefined, { address: proxy.address });
    const held = await holdAt(host, 'start-v2');
    const operation = await fleet.api.startDeploy(host.name, { version: 'v2' });
    await held.reached();

    proxy.cut();
    if (how === 'is cancelled') await cancel(operation);

    const ended = await fleet.api.finished(operation);
    expect(ended.state).toBe('interrupted');
    expect(ended.result.message).toMatch(new RegExp(`${why}.*outcome is unknown`));
    expect(await fleet.api.ok('DELETE', `/v1/hosts/${host.name}`)).toMatchObject({
      outcome: 'committed',
    });
  },
);

test('a deploy that follows an interrupted one rolls back to the file that was serving', async () => {
  const host = await fleet.attachHost();
  // As a deploy leaves the host when it is lost for good just after its swap.
  const serving = await readFile(hubPath(host), 'utf8');
  await rename(hubPath(host), join(host.home, '.local/bin/.evener-replaced'));
  await writeFile(hubPath(host), serving.replace('VERSION = "v1"', 'VERSION = "untried"'), {
    mode: 0o755,
  });

  expect(await fleet.api.deploy(host.name, { version: 'dies' })).toMatchObject({
    rolledBack: true,
  });

  await expectServing(host, 'v1', ['v1', 'dies', 'v1']);
});

test('a mistake in hub.toml stops a deploy or restart before it stops the hub', async () => {
  const host = await fleet.attachHost();
  await appendFile(join(host.home, '.config/evener/hub.toml'), 'oops = \n');

  expect((await plan(host, { version: 'v2' })).staleFacts.message).toContain('hub.toml');
  expect(
    await fleet.api.finished(await fleet.api.post(`/v1/hosts/${host.name}/restart`)),
  ).toMatchObject({ state: 'failed' });
  expect(await fleet.api.deploy(host.name, { version: 'v2', replace: true })).toMatchObject({
    errorCode: 'release_invalid',
  });

  await expectServing(host, 'v1', ['v1']);
});

test('an upload that the host has stopped taking can be cancelled', async () => {
  const host = await fleet.attachHost();
  const stuck = `if [ $# = 0 ] && [ -e "$HOME/hold-upload" ] && ls "$HOME"/.local/bin/.evener-staged-* >/dev/null 2>&1; then : >"$HOME/at-upload"; exec sleep 600; fi`;
  await shadowProgram(fleet, 'cat', `${stuck}\nexec /bin/cat "$@"`);
  const held = await holdAt(host, 'upload');
  const operation = await fleet.api.startDeploy(host.name, { version: 'v2' });
  await held.reached();

  await cancel(operation);

  expect(await fleet.api.finished(operation)).toMatchObject({ errorCode: 'cancelled' });
  await expectServing(host, 'v1', ['v1']);
});

describe('releases', () => {
  const upload = (query: string, content: string | Buffer) =>
    fleet.api.send('POST', `/v1/releases?${query}`, Buffer.from(content));

  test('a version keeps its meaning, and the target cannot be removed', async () => {
    const first = await upload('version=7&platform=linux/arm64', 'one');

    expect(first.body).toMatchObject({
      family: 'evener',
      size: 3,
      isTarget: false,
      digest: expect.stringMatching(/^7692c3ad/),
    });
    expect((await upload('version=7&platform=linux/arm64', 'one')).body).toEqual(first.body);
    expect((await upload('version=7&platform=linux/arm64', 'two')).body).toMatchObject({
      code: 'conflict',
    });
    expect((await upload('version=8', '')).body.detail).toContain('empty');
    expect((await upload('version=8', gzipSync('x'))).body.detail).toContain('archive');
    expect((await fleet.api.send('DELETE', '/v1/releases/v1')).body).toMatchObject({
      code: 'release_in_use',
    });
    expect((await fleet.api.send('PUT', '/v1/target-release', { version: '8' })).status).toBe(404);
  });

  test('a plan needs a file for the platform', async () => {
    await upload('version=mac&platform=darwin/arm64', 'mach-o');
    const host = await fleet.addHost();

    expect(await plan(host, { version: 'mac' })).toMatchObject({
      terminal: true,
      staleFacts: {
        reason: 'target-missing-prereq',
        message: expect.stringContaining('--platform linux/'),
      },
    });
    expect(existsSync(hubPath(host))).toBe(false);
  });

  test('another family, or a protocol that Drover cannot relay, needs --replace', async () => {
    await addTestRelease(fleet, 'other-family', {
      family: 'evener',
      edit: (source) => source.replace('family: "drover"', 'unused: 0'),
    });
    await addTestRelease(fleet, 'next-protocol', {
      edit: (source) => source.replaceAll('evener-appwire-v7', 'evener-appwire-v8'),
    });
    const host = await fleet.attachHost();

    expect((await plan(host, { version: 'other-family' })).staleFacts.message).toContain(
      '--replace',
    );
    expect(await fleet.api.deploy(host.name, { version: 'next-protocol' })).toMatchObject({
      errorCode: 'replace_required',
    });
    expect(await hubStarts(host)).toEqual(['v1']);

    expect(
      await fleet.api.deploy(host.name, { version: 'next-protocol', replace: true }),
    ).toMatchObject({ state: 'complete' });
    expect(
      await fleet.api.deploy(host.name, { version: 'other-family', replace: true }),
    ).toMatchObject({ state: 'complete' });
    expect(await fleet.api.host(host.name)).toMatchObject({
      attached: true,
      hubVersion: 'other-family',
    });
  });
});

describe('the fence', () => {
  const fenceFile = ({ home }: SshHost) => join(home, '.local/state/drover/fence');
  const restart = async (name: string) =>
    fleet.api.finished(await fleet.api.post(`/v1/hosts/${name}/restart`));

  test.each([
    ['another Drover installation', (fence: string) => fence.replace(/^\S+/, 'elsewhere')],
    [
      'newer than this database',
      (fence: string) => fence.replace(/ (\d+) /, (_, epoch) => ` ${Number(epoch) + 1} `),
    ],
  ])('one that says "%s" blocks changes until the host is adopted', async (why, forge) => {
    const host = await fleet.attachHost();
    await writeFile(fenceFile(host), forge(await readFile(fenceFile(host), 'utf8')));

    expect((await plan(host, {})).staleFacts.message).toMatch(
      new RegExp(`${why}.*drover host adopt`),
    );
    expect(await restart(host.name)).toMatchObject({ state: 'failed', errorCode: 'host_fenced' });
    expect(await hubStarts(host)).toEqual(['v1']);

    await fleet.api.post(`/v1/hosts/${host.name}/adopt`);
    expect(await restart(host.name)).toMatchObject({ state: 'complete' });
  });

  test('one machine under two names obeys the first, until that is removed', async () => {
    const host = await fleet.attachHost();
    await fleet.addHost('twin', { keyPath: host.keyPath });

    expect((await restart('twin')).result.message).toContain(
      `same machine and account as the host ${host.name}`,
    );
    await fleet.api.ok('DELETE', `/v1/hosts/${host.name}`);
    expect(await restart('twin')).toMatchObject({ state: 'complete' });
  });
});
