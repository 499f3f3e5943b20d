import { expect, test } from 'vitest';
import { tokensIn, tokensOfModelsIn } from './tokens.ts';

// One request as each agent reports it: 1000 new tokens, 400 cached, 30 said and 7 thought.
const request = (inputTokens: number, outputTokens: number, totalTokens: number) => ({
  inputTokens,
  outputTokens,
  totalTokens,
  cachedReadTokens: 400,
  thoughtTokens: 7,
});

test.each([
  ['Codex', request(1000, 37, 1437), false],
  ['OpenCode', request(1000, 30, 1437), false],
  ['Qwen Code', request(1400, 37, 1437), false],
  ['Gemini CLI', request(1400, 30, 1430), true],
  ['an agent with no total', request(1000, 37, 0), false],
])("%s's tokens each count once", (_, usage, omitsThoughts) => {
  expect(tokensIn(usage, omitsThoughts)).toEqual({
    inputTokens: 1000,
    outputTokens: 37,
    cacheReadTokens: 400,
    cacheWriteTokens: 0,
    thoughtTokens: 7,
    totalTokens: 1437,
  });
});

test('a total that cannot hold the cache writes or the thoughts gets them', () => {
  const usage = { inputTokens: 5, outputTokens: 2, totalTokens: 7 };
  expect(tokensIn({ ...usage, cachedWriteTokens: 900, thoughtTokens: 90 })?.totalTokens).toBe(997);
});

test('nonsense is no count, and spoils no other', () => {
  for (const usage of [null, {}, { inputTokens: -1, outputTokens: 1 }, { inputTokens: '1' }]) {
    expect(tokensIn(usage)).toBeUndefined();
  }
  expect(tokensIn({ inputTokens: 1, outputTokens: 2, thoughtTokens: null })?.totalTokens).toBe(3);
});

test("the models of Claude Code's subagents are added up", () => {
  const counts = { inputTokens: 1, outputTokens: 2, cachedInputTokens: 3, cachedWriteTokens: 4 };
  const row = { token_count: { ...counts, totalTokens: 10 } };
  expect(tokensOfModelsIn({ quota: { model_usage: [row, row] } })).toMatchObject({
    cacheReadTokens: 6,
    cacheWriteTokens: 8,
    totalTokens: 20,
  });
});
