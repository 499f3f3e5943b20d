// What an agent does when a job that it started ends after its turn.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { InboxItem } from '#api/inbox';
import type { AppWireClient } from '#appwire/client';
import { dialAppWire } from '#appwire/dial';
import type { Thread, ThreadReadResult, Turn } from '#appwire/threads';
import { pick } from '#cli/demo/fleet';
import { BILLED_TOKENS, type ToolUse } from './dialects.ts';
import { newKey, push, type Stage } from './stage.ts';

const WAIT_MS = 90_000;
/** Longer than the hub holds back a job's output. */
const SILENCE_MS = 5000;
const JOB = 'until [ -e go ]; do sleep 0.2; done\necho "result $((6 * 7))"\ntouch ended\n';
const RUN_JOB = 'sh job.sh';
const [PROMPT, STARTED, DONE] = [
  'Start the job.',
  'The job has started.',
  'The job is dealt with.',
];

interface Habit {
  start: ToolUse;
  /** What it does once the job ends: calls its model again, sends the output, or nothing. */
  afterwards: 'wakes' | 'reports' | 'nothing';
  /** What it tells of the spending in a turn that it began. */
  tells?: 'cost' | 'tokens';
}

const shellJob = { name: 'run_shell_command', input: { command: RUN_JOB, is_background: true } };
const HABITS: Record<string, Habit> = {
  claude: {
    start: { name: 'Bash', input: { command: RUN_JOB, run_in_background: true } },
    afterwards: 'wakes',
    tells: 'cost',
  },
  codex: {
    start: {
      name: 'exec_command',
      input: {
        cmd: RUN_JOB,
        yield_time_ms: 300,
        sandbox_permissions: 'require_escalated',
        justification: 'To write.',
      },
    },
    afterwards: 'reports',
  },
  gemini: { start: shellJob, afterwards: 'nothing' },
  opencode: {
    start: {
      name: 'task',
      input: { description: 'Job', prompt: 'Run it.', subagent_type: 'general', background: true },
    },
    afterwards: 'wakes',
  },
  qwen: { start: shellJob, afterwards: 'wakes', tells: 'tokens' },
};

async function until<Found>(what: string, find: () => Promise<Found | undefined | false>) {
  for (const deadline = Date.now() + WAIT_MS; Date.now() < deadline; await sleep(200)) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`Still no ${what} after ${WAIT_MS / 1000} s.`);
}

/** OpenCode's only work in the background is a subagent, which is experimental and cannot ask. */
async function allowSubagent(home: string): Promise<void> {
  const setting = 'OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS = "1"\n';
  await appendFile(join(home, '.config/evener/hub.toml'), setting);
  const path = join(home, '.config/opencode/opencode.json');
  const permission = { bash: { '*': 'ask', [RUN_JOB]: 'allow' } };
  await writeFile(
    path,
    JSON.stringify({ ...JSON.parse(await readFile(path, 'utf8')), permission }),
  );
}

function scriptModel(stage: Stage, { start }: Habit, project: string): void {
  const used = new Set<string>();
  const isFirst = (step: string) => !used.has(step) && used.add(step);
  const followUp = stage.agent.run('touch after');
  stage.replyTo = ({ body, tools }) => {
    if (!tools.includes(`"name":"${followUp.name}"`)) return 'A title';
    if (!body.includes(PROMPT)) return isFirst('subagent') ? stage.agent.run(RUN_JOB) : 'It ran.';
    if (!existsSync(join(project, 'ended'))) return isFirst('start') ? start : STARTED;
    return isFirst('follow-up') ? followUp : DONE;
  };
}

class Watch {
  constructor(
    private readonly rpc: AppWireClient,
    readonly ref: string,
  ) {}

  async thread(): Promise<Thread> {
    const params = { ref: this.ref, includeTurns: true };
    return (await this.rpc.request<ThreadReadResult>('thread/read', params)).thread;
  }

  /** The turns after the first, once the session is idle and they have these words. */
  laterTurns(words: string): Promise<Turn[]> {
    return until(`turn with "${words}"`, async () => {
      const { turns = [], status } = await this.thread();
      const later = turns.slice(1);
      return status.type === 'idle' && JSON.stringify(later).includes(words) && later;
    });
  }
}

async function startJob({ drover }: Stage, watch: Watch): Promise<void> {
  const sent = drover('session', 'send', watch.ref, PROMPT);
  const output = await until('end of the first turn', async () => {
    const [request] = (await watch.thread()).evener.pendingEscalations ?? [];
    if (request) await drover('session', 'approve', watch.ref, request.escalationId);
    return Promise.race([sent, sleep(100, undefined)]);
  });
  assert(output.includes(STARTED), output);
}

async function streamOf({ fleet }: Stage, ref: string, { id }: Turn): Promise<string> {
  const url = `${pick(fleet.replicas, 0).url}/v1/sessions/${encodeURIComponent(ref)}/turns/${id}/events`;
  const headers = { authorization: `Bearer ${fleet.token}` };
  return (await fetch(url, { headers, signal: AbortSignal.timeout(WAIT_MS) })).text();
}

async function wakes(stage: Stage, watch: Watch, { tells }: Habit): Promise<void> {
  const { drover, home } = stage;
  const request = await until('request in the inbox', async () => {
    const { items } = JSON.parse(await drover('inbox', '--json')) as { items: InboxItem[] };
    return items.find((item) => JSON.stringify(item).includes('touch after'));
  });
  assert.equal(request.kind, 'approval');
  assert(!existsSync(join(home, 'project/after')), 'The command ran before anyone approved.');
  await drover('session', 'approve', watch.ref);
  const [turn, ...others] = await watch.laterTurns(DONE);
  assert(turn?.status === 'completed' && others.length === 0, JSON.stringify([turn, ...others]));
  assert(existsSync(join(home, 'project/after')), 'The approved command did not run.');
  const texts = turn.items!.map(({ text, description }) => text ?? description);
  assert.equal(new Set(texts).size, texts.length, `Something is repeated: ${texts.join(' | ')}`);
  const stream = await streamOf(stage, watch.ref, turn);
  assert(stream.includes(DONE) && !stream.includes(STARTED), stream);
  console.log(`  it begins a turn, asks in the inbox, and streams: ${texts.join(' | ')}`);
  console.log(`  that turn spent ${JSON.stringify({ usage: turn.usage, cost: turn.cost })}`);
  if (tells === 'tokens') assert.equal(turn.usage?.totalTokens, 2 * BILLED_TOKENS);
  else assert(turn.drover?.isUsageUnknown, 'Its tokens are not marked as unknown.');
  assert(tells !== 'cost' || turn.cost, 'The turn has no cost.');
  if (!tells) return;
  await until('second turn in drover usage', async () => {
    const { total } = JSON.parse(await drover('usage', '--json'));
    return total.turns === 2;
  });
  console.log('  drover usage counts both turns');
}

async function reports(stage: Stage, watch: Watch): Promise<void> {
  const turns = await watch.laterTurns('result 42');
  const call = turns.at(-1)?.items?.at(-1);
  assert.deepEqual([call?.status, call?.output], ['completed', 'result 42\n']);
  assert.match(await streamOf(stage, watch.ref, turns.at(-1)!), /result 42/);
  console.log(`  the job's late output is in a turn that it began: ${call?.description}`);
}

async function nothing(_stage: Stage, watch: Watch): Promise<void> {
  await sleep(SILENCE_MS);
  assert.equal((await watch.thread()).turns?.length, 1);
  console.log('  it says nothing when the job ends, and no turn is made up');
}

export async function backgroundStory(stage: Stage): Promise<void> {
  const { name, agent, fleet, home, drover } = stage;
  const [habit, project] = [HABITS[name]!, join(home, 'project')];
  await writeFile(join(project, 'job.sh'), JOB);
  if (name === 'opencode') await allowSubagent(home);
  scriptModel(stage, habit, project);
  await push(drover, agent.provider, newKey());
  const ref = (await drover('session', 'start', '--harness', name, '--cwd', project)).trim();
  const headers = { authorization: `Bearer ${fleet.token}` };
  const rpc = await dialAppWire(`${pick(fleet.replicas, 0).url}/rpc`, headers);
  await rpc.initialize({ name: 'agents', version: '0' });
  const watch = new Watch(rpc, ref);

  await startJob(stage, watch);
  await writeFile(join(project, 'go'), '');
  await until('end of the job', async () => existsSync(join(project, 'ended')));
  await { wakes, reports, nothing }[habit.afterwards](stage, watch, habit);
}
