import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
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
  await writeFile(
    join(clone, 'scripts/build.mjs'),
    `import { buildSync } from 'esbuild';
    buildSync({ stdin: { contents: '' }, outfile: 'dist/drover.js' });
    console.log('built');`,
  );
  const setUp = (env = {}) =>
    promisify(execFile)(process.execPath, [join(clone, 'scripts/setup.mjs')], {
      env: {
        ...process.env,
        NODE_ENV: 'production',
        npm_config_prefer_offline: 'true',
        // Compiling the optional native addons would take most of this test's time.
        CC: 'false',
        CXX: 'false',
        ...env,
      },
    });

  const first = await setUp();
  expect(first).toEqual({ stdout: '', stderr: expect.stringMatching(/^Installing dependencies/) });
  expect(first.stderr.match(/^built$/gm)).toHaveLength(1);
  expect(existsSync(join(clone, 'node_modules/vitest'))).toBe(true);
  expect(await setUp()).toEqual({ stdout: '', stderr: 'built\n' });

  const record = join(clone, 'node_modules/.package-lock.json');
  const installed = JSON.parse(await readFile(record, 'utf8'));
  installed.packages['node_modules/pg'].version = '1.0.0';
  await writeFile(record, JSON.stringify(installed));
  // This npm builds nothing, like one that is set to ignore scripts.
  await mkdir(join(clone, 'bin'));
  await writeFile(join(clone, 'bin/npm'), '#!/bin/sh\necho npm "$1"\n', { mode: 0o755 });
  const again = await setUp({ PATH: `${clone}/bin:${process.env.PATH}` });
  expect(again.stderr).toBe('Installing dependencies.\nnpm ci\nbuilt\n');
}, 600_000);
