import { existsSync } from 'node:fs';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import type { TestFleet } from './fleet.ts';

/**
 * Runs before the bundled hub's own code. It logs each start of a hub in `~/starts`, and waits at a
 * point for as long as `~/hold-<point>-<version>` exists, having made `~/at-<point>-<version>`.
 */
const PRELUDE = `
const fs = require('node:fs');
const [command, subcommand] = process.argv.slice(2);
const serving = command === 'hub' && !['attach', 'endpoint'].includes(subcommand);
const inHome = (name) => process.env.HOME + '/' + name;
const hold = (point) => {
  const name = point + '-' + HUB_BUILD_VERSION;
  if (fs.existsSync(inHome('hold-' + name))) fs.writeFileSync(inHome('at-' + name), '');
  while (fs.existsSync(inHome('hold-' + name))) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
};
if (command === 'launch-check') hold('verify');
if (subcommand === 'attach') hold('health');
if (serving) {
  fs.appendFileSync(inHome('starts'), HUB_BUILD_VERSION + '\\n');
  hold('start');
  process.on('SIGTERM', () => hold('stop'));
}`;

export const DIES_AT_START = `if (serving) { console.error('cannot open the frobnicator'); process.exit(3); }`;

export interface ReleaseOptions {
  /** More JavaScript, which sees `command`, `serving`, `hold` and `inHome`. */
  prelude?: string;
  padBytes?: number;
  family?: string;
  platform?: string;
  edit?: (source: string) => string;
}

/** Uploads the bundled hub as a release that tests can watch and hold up from outside. */
export async function addTestRelease(
  fleet: TestFleet,
  version: string,
  options: ReleaseOptions = {},
) {
  const {
    prelude = '',
    padBytes = 0,
    family = 'drover',
    platform = 'any',
    edit = (source) => source,
  } = options;
  const built = await readFile(new URL('../../dist/hub.cjs', import.meta.url), 'utf8');
  const head = `const HUB_BUILD_VERSION = "${version}";\n{${PRELUDE}\n${prelude}}`;
  const source = edit(built.replace(/^const HUB_BUILD_VERSION = .*$/m, () => head));
  const file = Buffer.from(`${source}\n//${'x'.repeat(padBytes)}\n`);
  return fleet.api.post(
    `/v1/releases?${new URLSearchParams({ version, family, platform }).toString()}`,
    file,
  );
}

/** Makes the host wait at `name`. */
export async function holdAt({ home }: SshHost, name: string) {
  await writeFile(join(home, `hold-${name}`), '');
  return {
    reached: (timeout = 20_000) =>
      expect.poll(() => existsSync(join(home, `at-${name}`)), { timeout }).toBe(true),
    release: () => rm(join(home, `hold-${name}`), { force: true }),
  };
}

/** Puts a program ahead of the system's on every host's PATH. */
export function shadowProgram(fleet: TestFleet, name: string, script: string) {
  return writeFile(join(fleet.dir, 'ssh/bin', name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

/** Only the first swap waits, so a successor gets past it only by ending that script. */
const WAITING_MV = `
case $2 in *evener-staged*)
  if [ -e "$HOME/hold-swap" ] && [ ! -e "$HOME/at-swap" ]; then
    : >"$HOME/at-swap"
    while [ -e "$HOME/hold-swap" ]; do sleep 0.05; done
  fi
esac
exec /bin/mv "$@"`;

/** Adds `swap` to the points for `holdAt`. It can last over a minute, where `verify` is ended after 20 s. */
export function allowHoldingSwaps(fleet: TestFleet) {
  return shadowProgram(fleet, 'mv', WAITING_MV);
}

/** The version of each hub that has been started on this host, in order. */
export async function hubStarts({ home }: SshHost) {
  return (await readFile(join(home, 'starts'), 'utf8')).trimEnd().split('\n');
}

export async function filesBesideHub({ home }: SshHost) {
  return (await readdir(join(home, '.local/bin'))).sort();
}
