import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { CallLimiter } from './call-limiter.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test.each([
  ['an idle pool', { inUse: 0, long: 0 }, 5],
  ["others' quick queries", { inUse: 8, long: 0 }, 3],
  ['long queries, which may be its own', { inUse: 4, long: 4 }, 2],
])('calls that do not end, beside %s', async (_name, { inUse, long }, running) => {
  const pool = { inUse, inUseLongerThan: () => long };
  const limiter = new CallLimiter(pool, { watch: () => () => {} });
  let started = 0;
  for (let call = 0; call < 5; call++) void limiter.take('secret').then(() => started++);

  await vi.advanceTimersByTimeAsync(700);

  expect(started).toBe(running);
});
