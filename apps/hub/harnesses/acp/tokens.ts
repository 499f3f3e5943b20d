// Converts agents' token counts to Drover's format. Agents disagree on which counts include which.
import * as z from 'zod/v4';
import { TOKEN_KINDS, type TokenCounts } from '#appwire/tokens';

/** What an agent says that a conversation has spent so far. */
export interface Totals {
  tokens: TokenCounts;
  /** The cost that its `usage_update` leaves out. */
  subagentsUsd?: number;
}

const Count = z.number().int().nonnegative();
const Optional = Count.catch(0);

const Reported = z.object({
  inputTokens: Count,
  outputTokens: Count,
  totalTokens: Optional,
  cachedReadTokens: Optional,
  cachedWriteTokens: Optional,
  thoughtTokens: Optional,
});

const ModelRow = z.object({ token_count: Reported.extend({ cachedInputTokens: Optional }) });
const Quota = z.object({ quota: z.object({ model_usage: z.array(ModelRow) }) });

export const NO_TOKENS = countsOf(() => 0);

function countsOf(count: (kind: keyof TokenCounts) => number): TokenCounts {
  return Object.fromEntries(TOKEN_KINDS.map((kind) => [kind, count(kind)])) as TokenCounts;
}

export function sumOf(counts: TokenCounts[]): TokenCounts {
  return countsOf((kind) => counts.reduce((sum, each) => sum + each[kind], 0));
}

/** Undefined if a count has fallen, because the agent has then started counting again. */
export function growthOf(now: TokenCounts, earlier: TokenCounts): TokenCounts | undefined {
  const growth = countsOf((kind) => now[kind] - earlier[kind]);
  return Object.values(growth).every((count) => count >= 0) ? growth : undefined;
}

export function largestOf(...counts: (TokenCounts | undefined)[]): TokenCounts | undefined {
  return counts.flatMap((each) => each ?? []).sort((a, b) => b.totalTokens - a.totalTokens)[0];
}

/**
 * Reads an ACP `usage`. Its total shows whether the input includes cached tokens, and whether the output includes
 * thoughts. `omitsThoughts` is for an agent whose total leaves thoughts out.
 */
export function tokensIn(usage: unknown, omitsThoughts = false): TokenCounts | undefined {
  const reported = Reported.safeParse(usage).data;
  if (!reported) return undefined;
  const { inputTokens: input, outputTokens: output, totalTokens: total, thoughtTokens } = reported;
  const cached = reported.cachedReadTokens + reported.cachedWriteTokens;
  const rest = total - input - output;
  const isCacheInInput = total > 0 && rest < cached && cached <= input;
  const isThoughtApart =
    omitsThoughts ||
    thoughtTokens > output ||
    rest - (isCacheInInput ? 0 : cached) >= thoughtTokens;
  const inputTokens = isCacheInInput ? input - cached : input;
  const outputTokens = isThoughtApart ? output + thoughtTokens : output;
  return {
    inputTokens,
    outputTokens,
    cacheReadTokens: reported.cachedReadTokens,
    cacheWriteTokens: reported.cachedWriteTokens,
    thoughtTokens,
    totalTokens: Math.max(total, inputTokens + cached + outputTokens),
  };
}

/** Claude Code counts its subagents and compactions only in the `_meta` of a prompt's answer. */
export function tokensOfModelsIn(meta: unknown): TokenCounts | undefined {
  const rows = Quota.safeParse(meta).data?.quota.model_usage ?? [];
  const counts = rows.flatMap(
    ({ token_count: row }) => tokensIn({ ...row, cachedReadTokens: row.cachedInputTokens }) ?? [],
  );
  return counts.length > 0 ? sumOf(counts) : undefined;
}
