import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Escalation } from '#appwire/threads';
import type { PublishedAgent } from './published.ts';
import { type Drover, newKey, push, type Stage } from './stage.ts';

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

/** Uses each tool once, and afterwards says whether it was shown the first prompt again. */
function modelFor(agent: PublishedAgent, file: string, account: Account): Stage['replyTo'] {
  const uses = { write: agent.write(file, CONTENT), run: agent.run(LIST_KEYS) };
  const used = new Set<string>();
  return ({ body, tools, headers }) => {
    if (!headers.includes(account.key)) return 'The pushed key is missing.';
    const step = body.includes(PROMPTS.run) ? 'run' : 'write';
    const use = uses[step];
    if (!tools.includes(`"name":"${use.name}"`)) return `There is no tool ${use.name}.`;
    if (!body.includes(PROMPTS.write)) return 'The first prompt is missing.';
    if (body.includes(PROMPTS.recall)) return REPLIES.recalled;
    if (used.has(step)) return step === 'run' ? REPLIES.ran : REPLIES.written;
    used.add(step);
    return use;
  };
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

/** Approvals, keys and context. */
export async function keyStory(stage: Stage): Promise<void> {
  const { name, agent, home, drover } = stage;
  const [file, firstKey] = [join(home, 'project/greeting.txt'), newKey()];
  const account = { key: firstKey };
  stage.replyTo = modelFor(agent, file, account);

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
  if (agent.login) assert.equal(await readFile(join(home, agent.login[0]), 'utf8'), agent.login[1]);
}
