import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { quote } from 'shlex';
import { stringify } from 'smol-toml';
import type { Escalation } from '#appwire/threads';
import { enrolHosts } from '#cli/demo/enrol';
import { type DemoFleet, pick, startFleet } from '#cli/demo/fleet';
import { DIST_DIR } from '#cli/demo/workspace';
import { run } from '#embedded/run';
import { startModel } from './model.ts';
import type { PublishedAgent } from './published.ts';

const COMMAND_TIMEOUT_MS = 3 * 60_000;
const CONTENT = 'hello\n';
const PROMPTS = { write: 'Please create the greeting file.', recall: 'What did I ask of you?' };
const REPLIES = { written: 'The file is written.', recalled: 'You asked for a greeting.' };

type Drover = (...args: string[]) => Promise<string>;

function commandFor({ replicas, token }: DemoFleet): Drover {
  const env = { ...process.env, DROVER_URL: pick(replicas, 0).url, DROVER_TOKEN: token };
  return async (...args) => {
    const command = [join(DIST_DIR, 'drover.js'), ...args];
    const options = { env, timeout: COMMAND_TIMEOUT_MS };
    return (await promisify(execFile)(process.execPath, command, options)).stdout;
  };
}

/** Writes the file once, and afterwards says whether it was shown the first prompt again. */
function modelFor(agent: PublishedAgent, file: string, key: string) {
  const use = agent.write(file, CONTENT);
  let hasWritten = false;
  return startModel(({ body, tools, headers }) => {
    if (!headers.includes(key)) return 'The pushed key is missing.';
    if (!tools.includes(`"name":"${use.name}"`)) return `There is no tool ${use.name}.`;
    if (!body.includes(PROMPTS.write)) return 'The first prompt is missing.';
    if (body.includes(PROMPTS.recall)) return REPLIES.recalled;
    const reply = hasWritten ? REPLIES.written : use;
    hasWritten = true;
    return reply;
  });
}

async function firstRequest(drover: Drover, ref: string, turn: Promise<string>) {
  let ending: string | undefined;
  turn.then(
    (output) => (ending = output),
    (error: Error) => (ending = error.message),
  );
  for (;;) {
    assert(ending === undefined, `The turn ended without asking: ${ending}`);
    const { approvals } = JSON.parse(await drover('session', 'approvals', ref, '--json'));
    if (approvals.length > 0) return approvals[0] as Escalation;
  }
}

async function converse(drover: Drover, name: string, file: string): Promise<void> {
  const start = ['session', 'start', '--harness', name, '--cwd', dirname(file)];
  const ref = (await drover(...start)).trim();
  const turn = drover('session', 'send', ref, PROMPTS.write);
  const request = await firstRequest(drover, ref, turn);
  assert(!existsSync(file), 'The file was written before anyone approved.');
  console.log(`  it asks: ${request.tool}: ${request.command}`);

  await drover('host', 'restart', 'host-1', '--yes');
  await drover('session', 'approve', ref, request.escalationId);
  const output = await turn;
  assert(output.includes(REPLIES.written), `The turn said: ${output}`);
  assert.equal(await readFile(file, 'utf8'), CONTENT);
  console.log('  approved after a restart of the hub, it wrote the file');

  await drover('session', 'stop', ref);
  const answer = await drover('session', 'send', ref, PROMPTS.recall);
  assert(answer.includes(REPLIES.recalled), `The second turn said: ${answer}`);
  assert(!answer.includes(REPLIES.written), 'The first turn was played again.');
  console.log('  stopped and resumed, it has its context');
  const { sessions } = JSON.parse(await drover('session', 'list', '--json'));
  const [{ modelProvider, evener }] = sessions;
  const { usage, cost, contextUsed, capabilities } = evener;
  const facts = { modelProvider, changeModel: capabilities.changeModel, usage, cost, contextUsed };
  console.log(`  it reports ${JSON.stringify(facts)}`);
}

/** `node` is the directory of a Node for the host, or empty for this one. */
export async function tryAgent(name: string, agent: PublishedAgent, modules: string, node: string) {
  if (agent.postinstall) await run([process.execPath, join(modules, agent.postinstall)]);
  const stops: (() => Promise<void>)[] = [];
  let modelLog: string[] = [];
  try {
    const never = new AbortController().signal;
    const fleet = await startFleet({ hosts: 1, replicas: 1 }, (stop) => stops.push(stop), never);
    const { home } = pick(fleet.hosts, 0);
    const [file, key] = [join(home, 'project/greeting.txt'), `sk-scripted-${randomUUID()}`];
    const { url, log } = await modelFor(agent, file, key);
    modelLog = log;

    const path = [node, join(modules, '.bin')].filter(Boolean).join(':');
    await appendFile(join(home, '.profile'), `export PATH=${quote(path)}:$PATH\n`);
    const table = stringify({ harnesses: { [name]: { env: agent.env(url) } } });
    await appendFile(join(home, '.config/evener/hub.toml'), table);
    const files = { 'project/README': 'An empty project.\n', key, ...agent.files?.(url) };
    for (const [relative, content] of Object.entries(files)) {
      await mkdir(dirname(join(home, relative)), { recursive: true });
      await writeFile(join(home, relative), content);
    }

    await enrolHosts(fleet, () => {});
    const drover = commandFor(fleet);
    await drover('credential', 'set', agent.provider, '--file', join(home, 'key'));
    await drover('credential', 'push');
    await converse(drover, name, file);
  } catch (error) {
    console.error(['The model was asked:', ...modelLog].join('\n  '));
    throw error;
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
}
