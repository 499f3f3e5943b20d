// Runs published agents through the whole of Drover. Usage: npm run agents -- [NAME...]
import { fileURLToPath } from 'node:url';
import { ensurePrograms } from '#embedded/programs';
import { condaPrograms } from '#test/support/conda';
import { install } from './install.ts';
import { assertIsolated, runIsolated } from './isolation.ts';
import { PUBLISHED } from './published.ts';
import { tryAgent } from './story.ts';

const INSIDE = '--inside';

async function tryEach(names: string[]): Promise<void> {
  const unknown = names.find((name) => !PUBLISHED.has(name));
  if (unknown) throw new Error(`${unknown} is none of ${[...PUBLISHED.keys()].join(', ')}.`);
  if (process.platform !== 'linux') throw new Error('This needs the namespaces of Linux.');
  // Nothing can be fetched from inside the namespace.
  await ensurePrograms(['postgres', 'redis', 'sshd'], console.log);
  const failed = [];
  for (const name of names) {
    const agent = PUBLISHED.get(name)!;
    console.log(`\n${name}: ${agent.npmPackage}`);
    const prefix = await install(name, agent);
    const node = agent.needsNode ? await condaPrograms(`nodejs=${agent.needsNode}`) : '';
    const self = [process.execPath, fileURLToPath(import.meta.url)];
    if (!(await runIsolated([...self, INSIDE, name, prefix, node]))) failed.push(name);
  }
  if (failed.length > 0) throw new Error(`Failed: ${failed.join(', ')}.`);
  console.log(`\nPassed: ${names.join(', ')}.`);
}

const args = process.argv.slice(2);
try {
  if (args[0] === INSIDE) {
    const [, name = '', prefix = '', node = ''] = args;
    assertIsolated();
    await tryAgent(name, PUBLISHED.get(name)!, prefix, node);
  } else await tryEach(args.length > 0 ? args : [...PUBLISHED.keys()]);
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
