// A fleet of one host, on which a published agent is set up to use a scripted model.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { quote } from 'shlex';
import { stringify } from 'smol-toml';
import { enrolHosts } from '#cli/demo/enrol';
import { type DemoFleet, pick, startFleet } from '#cli/demo/fleet';
import { DIST_DIR } from '#cli/demo/workspace';
import { run } from '#embedded/run';
import { type ModelRequest, startModel, type Trouble } from './model.ts';
import type { Reply } from './dialects.ts';
import type { PublishedAgent } from './published.ts';

const COMMAND_TIMEOUT_MS = 3 * 60_000;

export type Drover = (...args: string[]) => Promise<string>;

export interface Stage {
  name: string;
  agent: PublishedAgent;
  fleet: DemoFleet;
  /** The host's home directory. It has a folder `project`. */
  home: string;
  drover: Drover;
  /** What the model does with each request. A story sets it. */
  replyTo: (request: ModelRequest) => Reply | Trouble;
}

export type Story = (stage: Stage) => Promise<void>;

export const newKey = () => `sk-scripted-${randomUUID()}`;

export async function push(drover: Drover, provider: string, key: string): Promise<void> {
  const file = join(homedir(), 'key');
  await writeFile(file, key);
  await drover('credential', 'set', provider, '--file', file);
  await drover('credential', 'push');
}

function commandFor({ replicas, token }: DemoFleet): Drover {
  const env = { ...process.env, DROVER_URL: pick(replicas, 0).url, DROVER_TOKEN: token };
  return async (...args) => {
    const command = [join(DIST_DIR, 'drover.js'), ...args];
    const options = { env, timeout: COMMAND_TIMEOUT_MS };
    return (await promisify(execFile)(process.execPath, command, options)).stdout;
  };
}

/** `node` is the directory of a Node for the host, or empty for this one. */
export async function tell(
  story: Story,
  name: string,
  agent: PublishedAgent,
  modules: string,
  node: string,
) {
  if (agent.postinstall) await run([process.execPath, join(modules, agent.postinstall)]);
  const stops: (() => Promise<void>)[] = [];
  let stage: Stage | undefined;
  const { url, log } = await startModel((request) => stage?.replyTo(request) ?? 'Not yet.');
  try {
    const never = new AbortController().signal;
    const fleet = await startFleet({ hosts: 1, replicas: 1 }, (stop) => stops.push(stop), never);
    const { home } = pick(fleet.hosts, 0);
    const path = [node, join(modules, '.bin')].filter(Boolean).join(':');
    await appendFile(join(home, '.profile'), `export PATH=${quote(path)}:$PATH\n`);
    const table = stringify({ harnesses: { [name]: { env: agent.env(url) } } });
    await appendFile(join(home, '.config/evener/hub.toml'), table);
    const files = { 'project/README': 'An empty project.\n', ...agent.files?.(url) };
    const logins = agent.login ? [agent.login] : [];
    for (const [relative, content] of [...Object.entries(files), ...logins]) {
      await mkdir(dirname(join(home, relative)), { recursive: true });
      await writeFile(join(home, relative), content);
    }
    await enrolHosts(fleet, () => {});
    stage = { name, agent, fleet, home, drover: commandFor(fleet), replyTo: () => 'Not yet.' };
    await story(stage);
  } catch (error) {
    console.error(['The model was asked:', ...log].join('\n  '));
    throw error;
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
}
