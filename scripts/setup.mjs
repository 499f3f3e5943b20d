// Makes a fresh clone runnable: installs the dependencies if need be, then builds.
// It runs before anything is installed, so it uses only Node, and it keeps stdout clean.
import { spawnSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import './node-version.mjs';

const STEP_TIMEOUT_MS = 20 * 60 * 1000;
const root = fileURLToPath(new URL('..', import.meta.url));

function fail(message) {
  console.error(message);
  process.exit(1);
}

function packagesIn(lockfile) {
  return JSON.parse(readFileSync(join(root, lockfile), 'utf8')).packages;
}

// Compares contents, not times: a checkout touches an unchanged lockfile, and a recent install
// may have left the dev dependencies out.
function dependenciesAreCurrent() {
  let installed;
  try {
    installed = packagesIn('node_modules/.package-lock.json');
  } catch {
    return false;
  }
  return Object.entries(packagesIn('package-lock.json')).every(([path, wanted]) =>
    path in installed ? installed[path].version === wanted.version : path === '' || wanted.optional,
  );
}

function step(command, args, nextStep) {
  const { status, error } = spawnSync(command, args, {
    cwd: root,
    stdio: ['ignore', 2, 2],
    timeout: STEP_TIMEOUT_MS,
  });
  if (status === 0) return;
  fail(`${[command, ...args].join(' ')} failed${error ? ` (${error.message})` : ''}. ${nextStep}`);
}

// It names a folder, so that a clone that a test makes still sets itself up.
if (process.env.ALREADY_BUILT === resolve(root)) process.exit(0);

const startedAt = Date.now();
const isInstalling = !dependenciesAreCurrent();
if (isInstalling) {
  console.error('Installing dependencies.');
  step(
    'npm',
    ['ci', '--include=dev', '--include=optional', '--no-audit', '--no-fund'],
    'Check that npm is installed and can reach its registry, then try again.',
  );
}
// An install ends with a build, unless npm is set to ignore scripts.
const builtAt = statSync(join(root, 'dist/drover.js'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
if (!isInstalling || builtAt < startedAt) {
  step(process.execPath, ['scripts/build.mjs'], 'Correct the errors above, then try again.');
}
