import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { statusOf } from './exit.ts';

/** Removes `path` when `work` ends, also by Ctrl-C or SIGTERM. */
export async function removingAfter<Result>(
  path: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const remove = (): void => rmSync(path, { recursive: true, force: true });
  const leave = (signal: NodeJS.Signals): never => process.exit(statusOf(signal));
  process.once('exit', remove).once('SIGINT', leave).once('SIGTERM', leave);
  try {
    return await work();
  } finally {
    process.off('exit', remove).off('SIGINT', leave).off('SIGTERM', leave);
    remove();
  }
}

export async function inTemporaryDirectory<Result>(
  purpose: string,
  work: (directory: string) => Promise<Result>,
): Promise<Result> {
  const directory = await mkdtemp(join(tmpdir(), `drover-${purpose}-`));
  return removingAfter(directory, () => work(directory));
}
