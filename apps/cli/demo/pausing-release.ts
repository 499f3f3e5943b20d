// A deploy takes about a second, which is too quick to interrupt reliably. This release pauses in its launch-check,
// after the upload and before the swap.
import { existsSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { uploadRelease } from '#cli/client/releases';
import type { Rest } from '#cli/client/rest';
import { eventually } from './checks.ts';
import { DIST_DIR } from './workspace.ts';

const [ARMED, PAUSED] = ['.pause-deploy', '.deploy-paused'];

const PAUSE = `{
  const fs = require('node:fs');
  const [armed, paused] = ['/${ARMED}', '/${PAUSED}'].map((name) => process.env.HOME + name);
  if (process.argv[2] === 'launch-check' && fs.existsSync(armed)) {
    fs.renameSync(armed, paused);
    while (fs.existsSync(paused)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }
}`;

/** Adds the bundled hub as `version`, with the pause. It pauses only on a host that is armed. */
export async function addPausingRelease(rest: Rest, dir: string, version: string): Promise<void> {
  const hub = await readFile(join(DIST_DIR, 'hub.cjs'), 'utf8');
  const stamp = `const HUB_BUILD_VERSION = ${JSON.stringify(version)};\n${PAUSE}`;
  const file = join(dir, `hub-${version}`);
  await writeFile(file, hub.replace(/^const HUB_BUILD_VERSION = .*$/m, stamp));
  await uploadRelease(rest, file, { version, platform: 'any', family: 'drover' });
}

export interface Pause {
  reached(): Promise<void>;
  release(): Promise<void>;
}

/** Makes the next launch-check of that release on this host wait. */
export async function armPause(home: string): Promise<Pause> {
  await writeFile(join(home, ARMED), '');
  const paused = join(home, PAUSED);
  return {
    reached: () => eventually(() => existsSync(paused), 'the deploy to reach its launch-check'),
    release: () => rm(paused),
  };
}
