import type { JsonObject } from './protocol.ts';

/** The flags that select a history's content, in the order of their bits. Each defaults to true. */
export const CONTENT_FLAGS = [
  'includeConversation',
  'includeThinking',
  'includeToolCalls',
  'includeToolCallIntents',
  'includeSystemMessages',
  'includeDiagnostics',
] as const;

/** The bits of the content that these params leave out. Zero selects everything. */
export function excludedContent(params: JsonObject): number {
  return CONTENT_FLAGS.reduce(
    (bits, flag, bit) => bits | (Number(params[flag] === false) << bit),
    0,
  );
}

export function contentFlags(excluded: number): JsonObject {
  const off = CONTENT_FLAGS.filter((_flag, bit) => excluded & (1 << bit));
  return Object.fromEntries(off.map((flag) => [flag, false]));
}
