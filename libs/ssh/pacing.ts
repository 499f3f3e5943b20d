import { setTimeout as delay } from 'node:timers/promises';
import { cannotReach, isFault } from './failure.ts';
import { WaitingRoom } from './waiting-room.ts';

/** By default sshd starts dropping at 10, and other replicas dial it too. */
const PARALLEL_HANDSHAKES = 4;
const RETRIES = 4;
const FIRST_RETRY_MS = 100;

interface Door {
  readonly room: WaitingRoom;
  limit: number;
  inside: number;
  callers: number;
}

/** Holds only the routes that are being dialled. */
const doors = new Map<string, Door>();

/** Limits concurrent handshakes with one sshd, and retries if it hangs up as a busy one does. */
export async function paced<Result>(
  route: string,
  timeoutMs: number,
  handshake: () => Promise<Result>,
): Promise<Result> {
  const door = doors.get(route) ?? {
    room: new WaitingRoom(),
    limit: PARALLEL_HANDSHAKES,
    inside: 0,
    callers: 0,
  };
  doors.set(route, door);
  door.callers += 1;
  const deadline = performance.now() + timeoutMs;
  try {
    for (let retry = 0; ; retry++) {
      while (door.inside >= door.limit) {
        if (await door.room.wait(deadline)) continue;
        throw cannotReach('tcp', 'earlier handshakes with it have not finished');
      }
      door.inside += 1;
      try {
        return await handshake();
      } catch (error) {
        if (!isFault(error, 'dropped') || retry === RETRIES) throw error;
        door.limit = 1;
      } finally {
        door.inside -= 1;
        door.room.wakeAll();
      }
      await delay(FIRST_RETRY_MS * 2 ** retry * (0.5 + Math.random() / 2));
    }
  } finally {
    door.callers -= 1;
    if (door.callers === 0) doors.delete(route);
  }
}
