import assert from 'node:assert/strict';
import { execFile, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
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
const PROMPTS = {
  write: 'Please create the greeting file.',
  run: 'Please list the variables.',
  recall: 'What did I ask of you?',
};
const REPLIES = {
  written: 'The file is written.',
  ran: 'They are listed.',
  recalled: 'You asked for a greeting.',
};
const LIST_KEYS = 'env | grep _API_KEY= | tee variables.txt';
/** Only OpenCode, which can use any provider, should get its key. */
const OTHER_PROVIDER = 'openrouter';

/** The key that the model wants, which a rotation changes. */
interface Account {
  key: string;
}

const newKey = () => `sk-scripted-${randomUUID()}`;

type Drover = (...args: string[]) => Promise<string>;

function commandFor({ replicas, token }: DemoFleet): Drover {
  const env = { ...process.env, DROVER_URL: pick(replicas, 0).url, DROVER_TOKEN: token };
  return async (...args) => {
    const command = [join(DIST_DIR, 'drover.js'), ...args];
    const options = { env, timeout: COMMAND_TIMEOUT_MS };
    return (await promisify(execFile)(process.execPath, command, options)).stdout;
  };
}

/** Uses each tool once, and afterwards says whether it was shown the first prompt again. */
function modelFor(agent: PublishedAgent, file: string, account: Account) {
  const uses = { write: agent.write(file, CONTENT), run: agent.run(LIST_KEYS) };
  const used = new Set<string>();
  return startModel(({ body, tools, headers }) => {
    if (!headers.includes(account.key)) return 'The pushed key is missing.';
    const step = body.includes(PROMPTS.run) ? 'run' : 'write';
    const use = uses[step];
    if (!tools.includes(`"name":"${use.name}"`)) return `There is no tool ${use.name}.`;
    if (!body.includes(PROMPTS.write)) return 'The first prompt is missing.';
    if (body.includes(PROMPTS.recall)) return REPLIES.recalled;
    if (used.has(step)) return step === 'run' ? REPLIES.ran : REPLIES.written;
    used.add(step);
    return use;
  });
}

async function push(drover: Drover, provider: string, key: string): Promise<void> {
  const file = join(homedir(), 'key');
  await writeFile(file, key);
  await drover('credential', 'set', provider, '--file', file);
  await drover('credential', 'push');
}

function filesWith(text: string, directory: string): string {
  return spawnSync('grep', ['-rlF', '-D', 'skip', text, directory], { encoding: 'utf8' }).stdout;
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

/** Returns the session. */
async function askAndWrite(drover: Drover, name: string, file: string): Promise<string> {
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
  return ref;
}

/** The session is live, and its agent was started with `oldKey`. */
async function runWithNewKey(
  drover: Drover,
  ref: string,
  home: string,
  oldKey: string,
  account: Account,
) {
  const listing = join(home, 'project/variables.txt');
  const turn = drover('session', 'send', ref, PROMPTS.run);
  const request = await firstRequest(drover, ref, turn);
  assert(!existsSync(listing), 'The command ran before anyone approved.');
  await drover('session', 'approve', ref, request.escalationId);
  const output = await turn;
  assert(output.includes(REPLIES.ran), `The turn after the rotation said: ${output}`);
  assert.equal(filesWith(oldKey, home), '', 'The old key is still on the host.');
  console.log(`  with a new key and its context, it asks: ${request.tool}: ${request.command}`);

  const variables = await readFile(listing, 'utf8');
  assert.equal(output.includes('[masked '), variables.includes(account.key), output);
  assert.equal(filesWith(account.key, join(home, '.local/state/evener/sessions')), '');
  const names = variables.match(/^\w+/gm) ?? [];
  console.log(`  its command sees ${names.join(', ') || 'no key'}, and no history has one`);
  return names;
}

async function resume(drover: Drover, ref: string): Promise<void> {
  await drover('session', 'stop', ref);
  const answer = await drover('session', 'send', ref, PROMPTS.recall);
  assert(answer.includes(REPLIES.recalled), `The resumed turn said: ${answer}`);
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
    const [file, firstKey] = [join(home, 'project/greeting.txt'), newKey()];
    const account = { key: firstKey };
    const { url, log } = await modelFor(agent, file, account);
    modelLog = log;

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
    const drover = commandFor(fleet);
    await push(drover, OTHER_PROVIDER, newKey());
    await push(drover, agent.provider, firstKey);
    const ref = await askAndWrite(drover, name, file);
    await push(drover, agent.provider, (account.key = newKey()));
    const variables = await runWithNewKey(drover, ref, home, firstKey, account);
    assert.equal(variables.includes('OPENROUTER_API_KEY'), name === 'opencode');
    await resume(drover, ref);

    await drover('credential', 'revoke', agent.provider, '--yes');
    const last = await drover('session', 'send', ref, PROMPTS.recall).catch(String);
    assert(!last.includes(REPLIES.recalled), 'It still uses the revoked key.');
    console.log(
      `  after a revoke: ${last
        .replace(/^Error: Command.*\n/, '')
        .trim()
        .slice(0, 200)}`,
    );
    for (const [relative, content] of logins) {
      assert.equal(await readFile(join(home, relative), 'utf8'), content);
    }
  } catch (error) {
    console.error(['The model was asked:', ...modelLog].join('\n  '));
    throw error;
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
}
