// Runs published agents through the whole of Drover. Usage: npm run agents -- [AGENT...] [STORY...]
import { fileURLToPath } from 'node:url';
import { ensurePrograms } from '#embedded/programs';
import { condaPrograms } from '#test/support/conda';
import { backgroundStory } from './background-story.ts';
import { install } from './install.ts';
import { assertIsolated, runIsolated } from './isolation.ts';
import { loginStory } from './login-story.ts';
import { PUBLISHED } from './published.ts';
import { type Story, tell } from './stage.ts';
import { keyStory } from './story.ts';
import { turnStory } from './turn-story.ts';

const INSIDE = '--inside';
/** Each gets a fleet, a home and a model of its own. */
const STORIES = new Map<string, Story>([
  ['keys', keyStory],
  ['turns', turnStory],
  ['background', backgroundStory],
  ['login', loginStory],
]);

/** Those that are named, or else all. */
function chosen(choices: Map<string, unknown>, words: string[]): string[] {
  const named = words.filter((word) => choices.has(word));
  return named.length > 0 ? named : [...choices.keys()];
}

async function tryEach(words: string[]): Promise<void> {
  const known = [...PUBLISHED.keys(), ...STORIES.keys()];
  const unknown = words.find((word) => !known.includes(word));
  if (unknown) throw new Error(`${unknown} is none of ${known.join(', ')}.`);
  const names = chosen(PUBLISHED, words);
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
    for (const story of chosen(STORIES, words)) {
      const hasPassed = await runIsolated([...self, INSIDE, story, name, prefix, node]);
      if (!hasPassed) failed.push(`${name} (${story})`);
    }
  }
  if (failed.length > 0) throw new Error(`Failed: ${failed.join(', ')}.`);
  console.log(`\nPassed: ${names.join(', ')}.`);
}

const args = process.argv.slice(2);
try {
  if (args[0] === INSIDE) {
    const [, story = '', name = '', prefix = '', node = ''] = args;
    assertIsolated();
    await tell(STORIES.get(story)!, name, PUBLISHED.get(name)!, prefix, node);
  } else await tryEach(args);
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
