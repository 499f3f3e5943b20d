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
  /** Gemini CLI's `usage_update` follows each request, with its tokens other than thoughts. */
  geminiTokens: number;
  hasUsedTools: boolean;
}

/** Works out each turn's tokens from all that one run of an agent tells, and whether that is all. */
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

  /** Runs a prompt, and reports what it spent however it ends. */
  async measure(
    {
      contextId,
      report,
      interrupted,
    }: { contextId: string; report: TurnReport; interrupted: AbortSignal },
    prompt: () => Promise<unknown>,
  ): Promise<unknown> {
    const turn = this.#begin(report);
    noteSpending(turn);
    let answer: unknown;
    try {
      return (answer = await prompt());
    } finally {
      await this.#settle(turn, contextId, answer, interrupted.aborted);
    }
  }

  /** Runs a turn that the agent began. It has no answer, so what is noted as it runs stands. */
  async follow<Ending>(report: TurnReport, work: () => Promise<Ending>): Promise<Ending> {
    const turn = this.#begin(report);
    try {
      return await work();
    } finally {
      this.#turn = undefined;
      // So that the next turn does not count them again.
      if (this.#totals && turn.requests) {
        this.#totals.tokens = sumOf([this.#totals.tokens, turn.requests]);
      }
    }
  }

  observe(update: acp.SessionUpdate): void {
    const turn = this.#turn;
    if (!turn) return;
    if (update.sessionUpdate === 'tool_call') turn.hasUsedTools = true;
    const isGemini = update.sessionUpdate === 'usage_update' && this.agent.knownAs === 'gemini';
    if (isGemini && Number.isSafeInteger(update.used) && update.used > 0) {
      turn.geminiTokens += update.used;
    }
    const request = update.sessionUpdate === 'agent_message_chunk' && tokensIn(update._meta?.usage);
    if (request) turn.requests = sumOf([turn.requests ?? NO_TOKENS, request]);
    if (request || isGemini || FROM_MODEL.has(update.sessionUpdate)) noteSpending(turn);
  }

  #begin(report: TurnReport): MeteredTurn {
    return (this.#turn = { report, geminiTokens: 0, hasUsedTools: false });
  }

  /** `answer` is undefined if the prompt failed. A request that was cut short is never reported. */
  async #settle(
    turn: MeteredTurn,
    contextId: string,
    answer: unknown,
    wasCutShort: boolean,
  ): Promise<void> {
    const earlier = this.#totals;
    const now = (this.#totals = await this.#readTotals(contextId));
    this.#turn = undefined;
    const growth = earlier && now && growthOf(now.tokens, earlier.tokens);
    const { usage, _meta: meta } = isObject(answer) ? answer : {};
    const omitsThoughts = this.agent.knownAs === 'gemini';
    const answered = largestOf(tokensIn(usage, omitsThoughts), tokensOfModelsIn(meta));
    const tokens = largestOf(growth, answered, soFar(turn));
    const isWhole =
      tokens !== undefined &&
      (tokens === growth ||
        (tokens === answered && this.#answersForAll(turn)) ||
        (tokens === turn.requests && answer !== undefined && this.#answersForAll(turn)));
    turn.report.spend({ usage: { ...tokens, isPartial: wasCutShort || !isWhole || undefined } });

    const amount = earlier && now ? (now.subagentsUsd ?? 0) - (earlier.subagentsUsd ?? 0) : 0;
    if (amount > 0) turn.report.spend({ cost: this.memory.addCost({ amount, currency: 'USD' }) });
  }

  /** Whether the protocol's own figures cover the whole of this turn. */
  #answersForAll({ hasUsedTools }: MeteredTurn): boolean {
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

/** This stands if the turn gets no better figure, as when the session's process dies. */
function noteSpending(turn: MeteredTurn): void {
  turn.report.spend({ usage: { ...soFar(turn), isPartial: true } });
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
