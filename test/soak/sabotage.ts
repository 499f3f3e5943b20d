// Takes a safeguard out of a copy of the built programs, to show that the checker then fails.
import { cp, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { DROVER } from '#test/support/replica';

export const SAFEGUARDS = ['fence', 'deduplication'] as const;
export type Safeguard = (typeof SAFEGUARDS)[number];

const FENCE_CHECK = '|| fail superseded';
const REPLAY = 'if (earlier) return { turn: earlier, replayed: true };';

export function withoutDeduplication(hubSource: string): string {
  if (!hubSource.includes(REPLAY)) throw new Error('cannot find where the hub deduplicates');
  return hubSource.replaceAll(REPLAY, '');
}

/** Returns the copy's program. `dir` must be inside the project, for its dependencies. */
export async function copyWithoutFence(dir: string): Promise<string> {
  const dist = dirname(DROVER);
  await mkdir(dir);
  await cp(join(dist, 'console'), join(dir, 'console'), { recursive: true });
  let isRemoved = false;
  for (const name of (await readdir(dist)).filter((each) => /\.(c?js|json)$/.test(each))) {
    const source = await readFile(join(dist, name), 'utf8');
    isRemoved ||= source.includes(FENCE_CHECK);
    await writeFile(join(dir, name), source.replaceAll(FENCE_CHECK, '|| :'));
  }
  if (!isRemoved) throw new Error('cannot find where a script checks the fence');
  return join(dir, 'drover.js');
}
