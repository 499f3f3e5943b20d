import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';

const REPOSITORY = join(import.meta.dirname, '../..');
const FILES = [
  'package.json',
  'package-lock.json',
  '.npmrc',
  'scripts/node-version.mjs',
  'scripts/setup.mjs',
  'scripts/prepare.mjs',
];

test('a fresh clone installs its dependencies once, then only builds', async () => {
  const clone = await makeScratchDir('drover-clone');
  onTestFinished(() => rm(clone, { recursive: true, force: true }));
  for (const file of FILES) await cp(join(REPOSITORY, file), join(clone, file));
  // Like the real build, this one needs a dev dependency.
  await writeFile(join(clone, 'scripts/build.mjs'), `import 'esbuild'; console.log('built');`);
  const setUp = () =>
    promisify(execFile)(process.execPath, [join(clone, 'scripts/setup.mjs')], {
      env: {
        ...process.env,
        NODE_ENV: 'production',
        npm_config_cache: join(clone, 'npm-cache'),
        npm_config_prefer_offline: 'true',
        // Compiling the optional native addons would take most of this test's time.
        CC: 'false',
        CXX: 'false',
      },
    });

  expect(await setUp()).toEqual({
    stdout: '',
    stderr: expect.stringMatching(/^Installing dependencies[^]*built\n$/),
  });
  expect(existsSync(join(clone, 'node_modules/vitest'))).toBe(true);
  expect(await setUp()).toEqual({ stdout: '', stderr: 'built\n' });

  const record = join(clone, 'node_modules/.package-lock.json');
  const installed = JSON.parse(await readFile(record, 'utf8'));
  installed.packages['node_modules/pg'].version = '1.0.0';
  await writeFile(record, JSON.stringify(installed));
  expect((await setUp()).stderr).toContain('Installing dependencies');
}, 600_000);
