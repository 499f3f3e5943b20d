/** AppWire has four of these. `cacheWriteTokens` and `thoughtTokens` are the bundled hub's. */
export const TOKEN_KINDS = [
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
  'thoughtTokens',
  'totalTokens',
] as const;

/** The input excludes cached tokens, the output includes thoughts, and the total includes everything. */
export type TokenCounts = Record<(typeof TOKEN_KINDS)[number], number>;

export interface Usage extends Partial<TokenCounts> {
  /** More than this may have been spent. */
  isPartial?: boolean;
}
