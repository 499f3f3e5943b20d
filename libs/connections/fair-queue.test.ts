import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { SYSTEM } from '#api/actor';
import { type Caller, FairQueue, type Place, type QueueLimits } from './fair-queue.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const socketOf = (name: string): Caller => ({ actor: { ...SYSTEM, name }, subscriptions: {} });

function queueOf(limits: Partial<QueueLimits>) {
  const queue = new FairQueue({ total: 16, atOnce: 8, perSession: 4, overdueMs: 50, ...limits });
  const running: { label: string; place: Place }[] = [];
  const refused: unknown[] = [];
  return {
    queue,
    refused,
    labels: () => running.map(({ label }) => label).join(''),
    call: async (label: string, caller: Caller, count = 1, sessionId?: string) => {
      for (let made = 0; made < count; made++) {
        queue.enter({ caller, sessionId, waitMs: 1000 }).then(
          (place) => running.push({ label, place }) && place.sent(),
          (error) => refused.push(error),
        );
      }
      await vi.advanceTimersByTimeAsync(0);
    },
    /** Answers the oldest calls, and returns whose they were. */
    answer: async (count: number) => {
      let answered = '';
      while (answered.length < count) {
        const { label, place } = running.shift()!;
        answered += label;
        place.release();
        await vi.advanceTimersByTimeAsync(0);
      }
      return answered;
    },
  };
}

test('tokens are served in rotation however many sockets they have, and so are the sockets of one', async () => {
  const { call, answer } = queueOf({ atOnce: 1 });
  await call('a', socketOf('first'), 10);
  await call('b', socketOf('first'), 10);
  await call('x', socketOf('second'), 3);
  expect(await answer(10)).toBe('axbxaxbaba');
});

test.each([
  ['token', 'polite'],
  ['socket', 'greedy'],
])('a heavy %s has the lane until another calls, and then one place', async (_kind, other) => {
  const { call, answer, labels } = queueOf({});
  await call('g', socketOf('greedy'), 200);
  expect(labels()).toBe('gggggggg');
  await call('p', socketOf(other));
  expect(await answer(12)).toBe('ggggggggpggg');
  expect(labels()).toBe('g');
});

test('a session that answers nothing keeps only its own places', async () => {
  const { call, labels } = queueOf({});
  const caller = socketOf('one');
  await call('a', caller, 20, 'frozen');
  await call('b', caller, 20, 'also frozen');
  await call('n', caller, 1, 'neighbour');
  expect(labels()).toBe('aaaabbbb');
  await vi.advanceTimersByTimeAsync(50);
  expect(labels()).toBe('aaaabbbbn');
});

test("one token's overdue calls leave room for another's", async () => {
  const { call, labels } = queueOf({});
  await call('g', socketOf('greedy'), 100);
  await vi.advanceTimersByTimeAsync(500);
  await call('p', socketOf('polite'));
  expect(labels()).toBe(`${'g'.repeat(14)}p`);
});

test('calls are refused as unsent past the limit, past the deadline and when cleared', async () => {
  const { queue, call, answer, labels, refused } = queueOf({ total: 1 });
  await call('g', socketOf('greedy'), 1025);
  await call('p', socketOf('polite'));
  expect(refused).toMatchObject([{ reason: 'saturated', sent: false }]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(refused).toHaveLength(1025);
  await call('p', socketOf('polite'));
  queue.clear('it went offline');
  await answer(1);
  expect(refused.at(-1)).toMatchObject({ reason: 'closed', sent: false });
  await call('g', socketOf('greedy'));
  expect(labels()).toBe('g');
});
