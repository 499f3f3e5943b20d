import type * as acp from '@agentclientprotocol/sdk';
import * as z from 'zod/v4';
import { isObject } from '#appwire/protocol';
import type { TokenCounts } from '#appwire/tokens';
import type { TurnReport } from '#hub/harnesses/harness';
import type { Agent } from './agent.ts';
import type { AgentMemory } from './memory.ts';
import {
  growthOf,
  largestOf,
  NO_TOKENS,
  sumOf,
  tokensIn,
  tokensOfModelsIn,
  type Totals,
} from './tokens.ts';

const READ_TOTALS_MS = 5000;

const FROM_MODEL = new Set(['agent_message_chunk', 'agent_thought_chunk', 'tool_call']);

const QwenStats = z.object({
  models: z.record(z.string(), z.object({ tokens: z.record(z.string(), z.unknown()) })),
});

interface MeteredTurn {
  report: TurnReport;
  /** The sum of the requests that were reported one by one. */
  requests?: TokenCounts;
  /** Gemini CLI sends a `usage_update` after each request. Its count leaves out thoughts. */
  geminiTokens: number;
  hasUsedTools: boolean;
  /** Known once its prompt has ended. More requests may still be reported after that. */
  outcome?: {
    growth?: TokenCounts;
    answered?: TokenCounts;
    hasAnswer: boolean;
    wasCutShort: boolean;
  };
}

/** Works out each turn's tokens from what one agent process reports, and whether the count is complete. */
export class UsageMeter {
  #totals: Totals | undefined;
  #turn: MeteredTurn | undefined;

  constructor(
    private readonly agent: Agent,
    private readonly memory: AgentMemory,
  ) {}

  /** What is spent between two turns counts in the second. */
  async prepare(contextId: string): Promise<void> {
    this.#totals ??= await this.#readTotals(contextId);
  }

  /** Runs a turn, and reports what it spent however it ends. */
  async follow<Result>(report: TurnReport, work: () => Promise<Result>): Promise<Result> {
    const turn = (this.#turn = { report, geminiTokens: 0, hasUsedTools: false });
    try {
      return await work();
    } finally {
      this.#turn = undefined;
      this.#addToTotals(turn);
    }
  }

  /** Runs the prompt of the turn given to `follow`. A turn that the agent began has no prompt. */
  async measure(
    contextId: string,
    interrupted: AbortSignal,
    prompt: () => Promise<unknown>,
  ): Promise<unknown> {
    const turn = this.#turn;
    if (!turn) return prompt();
    this.#report(turn);
    let answer: unknown;
    try {
      return (answer = await prompt());
    } finally {
      await this.#settle(turn, contextId, answer, interrupted.aborted);
    }
  }

  /** Whether this update reports tokens between turns, which would be lost because the agent keeps no totals. */
  needsTurnFor(update: acp.SessionUpdate): boolean {
    return !this.#turn && !this.#totals && Boolean(requestIn(update)?.totalTokens);
  }

  observe(update: acp.SessionUpdate): void {
    const turn = this.#turn;
    if (!turn) return;
    if (update.sessionUpdate === 'tool_call') turn.hasUsedTools = true;
    const isGemini = update.sessionUpdate === 'usage_update' && this.agent.knownAs === 'gemini';
    if (isGemini && Number.isSafeInteger(update.used) && update.used > 0) {
      turn.geminiTokens += update.used;
    }
    const request = requestIn(update);
    if (request) turn.requests = sumOf([turn.requests ?? NO_TOKENS, request]);
    if (request || isGemini || FROM_MODEL.has(update.sessionUpdate)) this.#report(turn);
  }

  /** `answer` is undefined if the prompt failed. */
  async #settle(
    turn: MeteredTurn,
    contextId: string,
    answer: unknown,
    wasCutShort: boolean,
  ): Promise<void> {
    const earlier = this.#totals;
    const now = (this.#totals = await this.#readTotals(contextId));
    const { usage, _meta: meta } = isObject(answer) ? answer : {};
    const omitsThoughts = this.agent.knownAs === 'gemini';
    turn.outcome = {
      growth: earlier && now && growthOf(now.tokens, earlier.tokens),
      answered: largestOf(tokensIn(usage, omitsThoughts), tokensOfModelsIn(meta)),
      hasAnswer: answer !== undefined,
      wasCutShort,
    };
    this.#report(turn);

    const amount = earlier && now ? (now.subagentsUsd ?? 0) - (earlier.subagentsUsd ?? 0) : 0;
    if (amount > 0) turn.report.spend({ cost: this.memory.addCost({ amount, currency: 'USD' }) });
  }

  /** Reports the best figure so far, in case the session's process dies before the turn ends. */
  #report(turn: MeteredTurn): void {
    const { growth, answered, hasAnswer, wasCutShort } = turn.outcome ?? {};
    const tokens = largestOf(growth, answered, soFar(turn));
    const isWhole =
      tokens !== undefined &&
      (tokens === growth ||
        (tokens === answered && this.#isUsageComplete(turn)) ||
        (tokens === turn.requests && hasAnswer && this.#isUsageComplete(turn)));
    // A request that was cut short is never reported.
    turn.report.spend({ usage: { ...tokens, isPartial: wasCutShort || !isWhole || undefined } });
  }

  /** Adds the requests that came after the totals were read, so that the next turn does not count them again. */
  #addToTotals({ requests, outcome }: MeteredTurn): void {
    const counted = outcome ? outcome.growth : NO_TOKENS;
    const unread = requests && counted && growthOf(requests, counted);
    if (this.#totals && unread) this.#totals.tokens = sumOf([this.#totals.tokens, unread]);
  }

  /** Whether the usage that ACP reports covers the whole of this turn. */
  #isUsageComplete({ hasUsedTools }: MeteredTurn): boolean {
    const { knownAs } = this.agent;
    return knownAs === 'opencode' ? !hasUsedTools : knownAs !== 'qwen';
  }

  async #readTotals(sessionId: string): Promise<Totals | undefined> {
    const { agent } = this;
    if (!agent.isOpen) return undefined;
    try {
      const signal = AbortSignal.timeout(READ_TOTALS_MS);
      if (agent.knownAs !== 'qwen') return await agent.server?.totals(sessionId, signal);
      return qwenTotalsIn(await agent.query('qwen/status/session/stats', { sessionId }, signal));
    } catch (error) {
      console.error(`cannot read ${agent.launch.name}'s usage: ${(error as Error).message}`);
      return undefined;
    }
  }
}

function requestIn(update: acp.SessionUpdate): TokenCounts | undefined {
  return update.sessionUpdate === 'agent_message_chunk' ? tokensIn(update._meta?.usage) : undefined;
}

function soFar({ requests, geminiTokens: totalTokens }: MeteredTurn): TokenCounts | undefined {
  return totalTokens > 0 ? { ...NO_TOKENS, totalTokens } : requests;
}

/** These include what Qwen Code spends on its memory after each turn, which it does not report. */
function qwenTotalsIn(stats: unknown): Totals {
  const counts = Object.values(QwenStats.parse(stats).models).flatMap(
    ({ tokens }) =>
      tokensIn({
        inputTokens: tokens.prompt,
        outputTokens: tokens.candidates,
        totalTokens: tokens.total,
        cachedReadTokens: tokens.cached,
        thoughtTokens: tokens.thoughts,
      }) ?? [],
  );
  return { tokens: sumOf(counts) };
}
