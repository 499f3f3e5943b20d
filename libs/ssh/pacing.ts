import { setTimeout as delay } from 'node:timers/promises';
import { cannotReach, isFault } from './failure.ts';
import { WaitingRoom } from './waiting-room.ts';

/** By default sshd starts dropping at 10, and other replicas dial it too. */
const PARALLEL_HANDSHAKES = 4;
const RETRIES = 4;
const FIRST_RETRY_MS = 100;

interface HandshakeLimiter {
  readonly room: WaitingRoom;
  limit: number;
  running: number;
  callers: number;
}

/** Holds only the routes that are being dialled. */
const limiters = new Map<string, HandshakeLimiter>();

/** Limits concurrent handshakes with one sshd, and retries if it hangs up as a busy one does. */
export async function paced<Result>(
  route: string,
  timeoutMs: number,
  handshake: () => Promise<Result>,
): Promise<Result> {
  const limiter = limiters.get(route) ?? {
    room: new WaitingRoom(),
    limit: PARALLEL_HANDSHAKES,
    running: 0,
    callers: 0,
  };
  limiters.set(route, limiter);
  limiter.callers += 1;
  const deadline = performance.now() + timeoutMs;
  try {
    for (let retry = 0; ; retry++) {
      while (limiter.running >= limiter.limit) {
        if (await limiter.room.wait(deadline)) continue;
        throw cannotReach('tcp', 'earlier handshakes with it have not finished');
      }
      limiter.running += 1;
      try {
        return await handshake();
      } catch (error) {
        if (!isFault(error, 'dropped') || retry === RETRIES) throw error;
        limiter.limit = 1;
      } finally {
        limiter.running -= 1;
        limiter.room.wakeAll();
      }
      await delay(FIRST_RETRY_MS * 2 ** retry * (0.5 + Math.random() / 2));
    }
  } finally {
    limiter.callers -= 1;
    if (limiter.callers === 0) limiters.delete(route);
  }
}
