import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from './fixture.ts';

const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
const MIB = 1024 * 1024;
const sha256 = (bytes: Buffer | string) => createHash('sha256').update(bytes).digest('hex');

test("images and documents come only from the session's directory", async ({ host, client }) => {
  const cwd = join(host.home, 'project');
  mkdirSync(cwd);
  const long = 'é'.repeat(MIB / 2);
  const files = { 'a.txt': PNG, 'fake.png': '<svg/>', huge: PNG, long, empty: '', '..dots': 'x' };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  writeFileSync(join(host.home, 'project-secret'), PNG);
  truncateSync(join(cwd, 'huge'), 17 * MIB);
  symlinkSync('a.txt', join(cwd, 'inner'));
  symlinkSync('../project-secret', join(cwd, 'outer'));
  symlinkSync('..', join(cwd, 'up'));
  execFileSync('mkfifo', [join(cwd, 'pipe')]);
  const { id: sessionId } = (await client.call('thread/start', { cwd })).thread;
  const document = (path: string) => client.call('evener/session/document', { sessionId, path });

  for (const path of ['a.txt', 'inner', join(cwd, 'a.txt')]) {
    expect(await client.call('evener/session/image', { sessionId, path })).toEqual({
      mediaType: 'image/png',
      size: PNG.length,
      sha: sha256(PNG),
      data: PNG.toString('base64'),
    });
  }
  const cut = await document('long');
  expect(cut).toMatchObject({ totalSize: MIB, revision: sha256(long) });
  expect(Buffer.from(cut.data, 'base64').toString()).toBe(long.slice(0, MIB / 4));
  expect(Math.abs(cut.modifiedAt - Date.now())).toBeLessThan(60_000);
  const { totalSize, revision } = await document('huge');
  expect([totalSize, revision]).toEqual([17 * MIB, undefined]);
  expect(await document('empty')).toMatchObject({ data: '', totalSize: 0 });
  expect(await document('..dots')).toMatchObject({ totalSize: 1 });

  const refusals = {
    pathOutsideSession: [
      '../project-secret',
      `${cwd}-secret`,
      'outer',
      'up/project-secret',
      '../x',
    ],
    resourceNotFound: ['missing', '.', 'pipe'],
    invalidParams: ['a\0b'],
  };
  for (const method of ['evener/session/image', 'evener/session/document']) {
    for (const [evenerErrorInfo, paths] of Object.entries(refusals)) {
      for (const path of paths) {
        expect(await client.refusal(method, { sessionId, path })).toMatchObject({
          evenerErrorInfo,
        });
      }
    }
  }
  const badImages = { 'not a PNG': { path: 'fake.png' }, '8 MiB': { path: 'huge' }, 'one of': {} };
  for (const [cause, params] of Object.entries(badImages)) {
    const { message } = await client.refusal('evener/session/image', { sessionId, ...params });
    expect(message).toContain(cause);
  }
});

test('paths are created, completed and validated', async ({ host, client }) => {
  const root = join(host.home, 'work');
  const create = (path: string) => client.call('evener/dirs/create', { path });
  for (const name of ['App', 'api', '.hidden']) {
    expect(await create(`~/work/${name}`)).toEqual({ path: join(root, name), created: true });
  }
  expect(await create(root)).toEqual({ path: root, created: false });
  writeFileSync(join(root, 'apt.txt'), '');

  const complete = async (prefix: string, params: object = {}) => {
    const { data } = await client.call('evener/paths/complete', { prefix, ...params });
    return data.map((path: string) => path.slice(root.length + 1));
  };
  expect(await complete('~/work/')).toEqual(['App', 'api']);
  expect(await complete(`${root}/ap`, { includeFiles: true })).toEqual(['App/', 'api/', 'apt.txt']);
  expect(await complete('~/work/.')).toEqual(['.hidden']);
  expect(await complete('~/work/', { limit: 1 })).toEqual(['App']);
  expect(await complete('~/missing/')).toEqual([]);

  const cases: [string, string, boolean][] = [
    ['~/work', 'dir', true],
    ['~/work', 'file', false],
    ['work', 'dir', false],
    ['~/work/apt.txt', 'file', true],
    ['~/work/apt.txt', 'executable', false],
    ['~/work/new', 'outputFile', true],
    ['~/missing/new', 'outputFile', false],
    ['~/missing', '', false],
    ['sh', 'command', true],
  ];
  for (const [path, kind, valid] of cases) {
    const result = await client.call('evener/path/validate', { path, kind });
    expect([path, result.valid, 'error' in result]).toEqual([path, valid, !valid]);
  }
});
