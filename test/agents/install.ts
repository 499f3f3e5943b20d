import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { completePrefixes, createPrefix, markComplete } from '#embedded/prefixes';
import { run } from '#embedded/run';
import type { PublishedAgent } from './published.ts';

/** Returns its node_modules. None of the package's code runs here, where there is a network. */
export async function install(name: string, { npmPackage }: PublishedAgent): Promise<string> {
  const label = `test-agent-${name}-${npmPackage.split('@').at(-1)}`;
  let prefix = (await completePrefixes()).find((each) => basename(each).startsWith(`${label}-`));
  if (prefix === undefined) {
    prefix = await createPrefix(label);
    const flags = ['--prefix', prefix, '--ignore-scripts', '--no-audit', '--no-fund'];
    try {
      await run(['npm', 'install', ...flags, npmPackage], { cwd: prefix, timeoutMs: 15 * 60_000 });
    } catch (error) {
      await rm(prefix, { recursive: true });
      throw error;
    }
    await markComplete(prefix);
  }
  return join(prefix, 'node_modules');
}
