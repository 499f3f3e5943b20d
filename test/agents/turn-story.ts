// How turns end, what their commands return, and what they spend by the model's own count.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { UsageTotal } from '#api/usage';
import type { AppWireClient } from '#appwire/client';
import { dialAppWire } from '#appwire/dial';
import type { ThreadReadResult, Turn } from '#appwire/threads';
import { pick } from '#cli/demo/fleet';
import { BILL, BILLED_TOKENS, type Reply } from './dialects.ts';
import type { Trouble } from './model.ts';
import { newKey, push, type Stage } from './stage.ts';

const WAIT_MS = 60_000;
const WORDS = 'The scripted model declines.';
/** Claude Code and Qwen Code ask these after a turn, and count them in it or in the next. */
const ASIDE = /\[SUGGESTION MODE|managed memory extraction subagent/;
const SILENCE = { trouble: 'silence' } as const;

type Step = Reply | Trouble;

interface Played extends Turn {
  /** Of `drover session send`. */
  exitStatus: number;
  /** The tokens that the model billed for the turn's own requests. */
  billed: number;
  /** Those for requests on the side, which no earlier turn has counted. */
  billedAside: number;
}

/** One session, whose model takes the steps that it is given and then repeats the last. */
class Player {
  readonly turns: Turn[] = [];
  #steps: Step[] = [];
  #billed = 0;
  #billedAside = 0;
  countedAside = 0;

  constructor(
    private readonly stage: Stage,
    private readonly rpc: AppWireClient,
    readonly ref: string,
  ) {
    const tool = `"name":"${stage.agent.run('').name}"`;
    stage.replyTo = ({ tools, body }) => {
      // Most agents tell nobody what a session's title cost.
      if (!tools.includes(tool)) return { trouble: 'error', status: 400, message: 'No titles.' };
      if (ASIDE.test(body)) {
        this.#billedAside += BILLED_TOKENS;
        return 'Nothing.';
      }
      const step = this.#steps.length > 1 ? this.#steps.shift()! : this.#steps[0]!;
      const trouble = typeof step !== 'string' && 'trouble' in step ? step.trouble : undefined;
      if (trouble === 'silence') void stage.drover('session', 'interrupt', ref).catch(() => {});
      const isBilled = !trouble || (trouble === 'blocked' && stage.name !== 'codex');
      if (isBilled) this.#billed += BILLED_TOKENS;
      return step;
    };
  }

  async play(steps: Step[], approve = true): Promise<Played> {
    [this.#steps, this.#billed] = [[...steps], 0];
    const { ref } = this;
    const sent = this.stage
      .drover('session', 'send', ref, `Do task ${this.turns.length + 1}.`)
      .then(
        () => 0,
        (error: { code: number }) => error.code,
      );
    for (;;) {
      const exitStatus = await Promise.race([sent, sleep(200)]);
      const { thread } = await this.rpc.request<ThreadReadResult>('thread/read', {
        ref,
        includeTurns: true,
      });
      for (const { escalationId } of thread.evener.pendingEscalations ?? []) {
        await this.rpc.request('evener/sandbox/escalation/resolve', { ref, escalationId, approve });
      }
      if (exitStatus === undefined) continue;
      const turn = thread.turns!.at(-1)!;
      this.turns.push(turn);
      const billedAside = this.#billedAside - this.countedAside;
      this.countedAside += Math.max(0, (turn.usage?.totalTokens ?? 0) - this.#billed);
      return { ...turn, exitStatus, billed: this.#billed, billedAside };
    }
  }
}

/** A figure that is not marked must be the model's own, and one that is may only be lower. */
function checkTokens({ usage, drover, billed, billedAside }: Played, mustBeKnown: boolean): string {
  if (!usage) {
    assert(drover?.isUsageUnknown && !mustBeKnown, `No usage, where ${billed} were billed.`);
    return `tokens unknown, of ${billed}`;
  }
  const { totalTokens = 0, isPartial } = usage;
  const aside = totalTokens - billed;
  const facts = `${totalTokens} tokens, of ${billed}${aside > 0 ? ` and ${aside} on the side` : ''}`;
  assert(aside <= billedAside, facts);
  if (!isPartial) assert(aside >= 0 && aside % BILLED_TOKENS === 0, facts);
  return isPartial ? `at least ${facts}` : facts;
}

async function commandsAndCounts({ name, agent }: Stage, player: Player): Promise<void> {
  const commands = ['touch a; echo $((6 * 7)); exit 3', 'touch b; echo $((7 * 8))'];
  const turn = await player.play([...commands.map((command) => agent.run(command)), 'Done.']);
  assert.deepEqual([turn.status, turn.exitStatus], ['completed', 0], turn.error?.message);
  const [bad, good] = turn.items!.filter(({ type }) => type === 'commandExecution');
  assert.match(bad?.output ?? '', /\b42\b/);
  assert.match(good?.output ?? '', /\b56\b/);
  assert.equal(good?.status, 'completed');
  // Gemini CLI tells its client nothing of a command's exit.
  if (name !== 'gemini') assert.deepEqual([bad?.status, bad?.exitCode], ['failed', 3]);
  console.log(
    `  two commands have their output, and exit codes ${bad?.exitCode} and ${good?.exitCode}`,
  );

  checkTokens(turn, true);
  const { usage = {} } = turn;
  const requests = usage.totalTokens! / BILLED_TOKENS;
  // Only Anthropic's API tells of cache writes, and only the others' of thoughts.
  const [cacheWrite, thought] =
    agent.provider === 'anthropic' ? [BILL.cacheWrite, 0] : [0, BILL.thought];
  assert.deepEqual(usage, {
    inputTokens: requests * (BILL.input + BILL.cacheWrite - cacheWrite),
    outputTokens: requests * (BILL.output + BILL.thought),
    cacheReadTokens: requests * BILL.cacheRead,
    cacheWriteTokens: requests * cacheWrite,
    thoughtTokens: requests * thought,
    totalTokens: requests * BILLED_TOKENS,
  });
  console.log(`  every kind of token in its ${requests} requests is as billed`);
}

async function failures({ name, agent }: Stage, player: Player): Promise<void> {
  // The others repeat a request that got 429 for minutes.
  for (const status of name === 'codex' ? [400, 429] : [400]) {
    const turn = await player.play([
      agent.run('touch c'),
      { trouble: 'error', status, message: WORDS },
    ]);
    assert.deepEqual([turn.status, turn.exitStatus], ['failed', 1]);
    assert.match(turn.error?.message ?? '', status === 400 ? new RegExp(WORDS) : /429/);
    console.log(`  a ${status} fails the turn: ${checkTokens(turn, name !== 'claude')}`);
  }
  const turn = await player.play([{ trouble: 'blocked' }]);
  assert.deepEqual([turn.status, turn.exitStatus], ['failed', 1]);
  const [reason] = turn.error?.message.split('\n') ?? [];
  console.log(`  a safety block fails it: ${checkTokens(turn, name !== 'codex')}: ${reason}`);
}

async function interrupts({ agent }: Stage, player: Player): Promise<void> {
  for (const steps of [[agent.run('touch d'), SILENCE], [SILENCE]]) {
    const turn = await player.play(steps);
    assert.equal(turn.status, 'interrupted');
    assert(turn.usage?.isPartial ?? turn.drover?.isUsageUnknown, 'A request was cut short.');
    console.log(`  interrupted in request ${steps.length}: ${checkTokens(turn, steps.length > 1)}`);
  }
}

async function denial({ name, agent, home }: Stage, player: Player): Promise<void> {
  const turn = await player.play([agent.run('touch denied'), 'I go on without it.'], false);
  assert(!existsSync(join(home, 'project/denied')), 'The denied command ran.');
  const endsTurn = name === 'codex' || name === 'qwen';
  const last = turn.items?.at(-1)?.text ?? '';
  assert.match(last, endsTurn ? /ended the turn because a request was denied/ : /I go on/);
  console.log(`  after a denial it is ${turn.status}, ${checkTokens(turn, true)}: ${last}`);
}

async function subagent({ agent }: Stage, player: Player): Promise<void> {
  if (!agent.delegate) return;
  const turn = await player.play([agent.delegate, 'Done.']);
  assert(turn.billed >= 3 * BILLED_TOKENS && !turn.usage?.isPartial, 'No subagent was counted.');
  console.log(`  with a subagent: ${checkTokens(turn, true)}`);
}

async function afterRestart({ name, drover }: Stage, player: Player): Promise<void> {
  if (name === 'qwen') assert(player.countedAside > 0, 'The upkeep of its memory was not counted.');
  await drover('session', 'stop', player.ref);
  const turn = await player.play(['Still here.']);
  assert.deepEqual([turn.status, turn.usage?.isPartial], ['completed', undefined]);
  console.log(`  stopped and resumed: ${checkTokens(turn, true)}`);
}

async function report({ drover }: Stage, { turns }: Player): Promise<void> {
  const sum = (count: (turn: Turn) => unknown) =>
    turns.reduce((all, turn) => all + Number(count(turn) ?? 0), 0);
  const expected = {
    totalTokens: sum(({ usage }) => usage?.totalTokens),
    cacheWriteTokens: sum(({ usage }) => usage?.cacheWriteTokens),
    thoughtTokens: sum(({ usage }) => usage?.thoughtTokens),
    turnsWithPartialTokens: sum(({ usage }) => usage?.isPartial),
    turnsWithoutTokens: sum(({ usage }) => !usage),
  };
  let total: UsageTotal;
  const until = Date.now() + WAIT_MS;
  do ({ total } = JSON.parse(await drover('usage', '--json')));
  while (total.totalTokens < expected.totalTokens && Date.now() < until);
  assert.deepEqual(total, { ...total, ...expected });
  console.log(`  drover usage agrees: ${(await drover('usage', '--by', 'host')).trim()}`);
}

export async function turnStory(stage: Stage): Promise<void> {
  const { name, agent, fleet, home, drover } = stage;
  await push(drover, agent.provider, newKey());
  const ref = await drover('session', 'start', '--harness', name, '--cwd', join(home, 'project'));
  const headers = { authorization: `Bearer ${fleet.token}` };
  const rpc = await dialAppWire(`${pick(fleet.replicas, 0).url}/rpc`, headers);
  await rpc.initialize({ name: 'agents', version: '0' });
  const player = new Player(stage, rpc, ref.trim());
  const scenes = [commandsAndCounts, denial, subagent, interrupts, failures, afterRestart, report];
  for (const scene of scenes) await scene(stage, player);
}
