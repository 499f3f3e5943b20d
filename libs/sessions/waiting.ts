import type { WaitingFor } from '#api/sessions';
import { isLive, type Thread } from '#appwire/threads';
import { approvalsOf } from '#client/thread-state';

/** These describe the present, and are no part of a turn's history. */
export type WaitEvent =
  | { type: 'waiting'; turnId: string; waitingFor: WaitingFor; escalationIds?: string[] }
  | { type: 'continued'; turnId: string };

export function isWaitEvent(event: { type: string }): event is WaitEvent {
  return event.type === 'waiting' || event.type === 'continued';
}

/** Follows whether a session's newest turn waits for a person. */
export class Waiting {
  current: Extract<WaitEvent, { type: 'waiting' }> | undefined;
  #turnId: string | undefined;
  #told: WaitEvent | undefined;

  /** A thread names its turn only while that runs, so the last one known stands in. */
  apply(thread: Thread, newestTurnId: string | undefined = this.#turnId): void {
    const { status, evener } = thread;
    const turnId = (this.#turnId = evener.activeTurnId || newestTurnId);
    const escalationIds = approvalsOf(thread).map(({ escalationId }) => escalationId);
    this.current = undefined;
    if (turnId === undefined || !isLive(status.type)) return;
    if (escalationIds.length > 0)
      this.current = { type: 'waiting', turnId, waitingFor: 'approval', escalationIds };
    else if (status.type === 'awaiting' && (evener.askPending || evener.pendingQuestion))
      this.current = { type: 'waiting', turnId, waitingFor: 'question' };
  }

  /** What has changed since this was last asked. */
  *changes(): Generator<WaitEvent> {
    const [before, now] = [this.#told, this.current];
    if (JSON.stringify(before) === JSON.stringify(now)) return;
    this.#told = now;
    if (before && before.turnId !== now?.turnId) yield { type: 'continued', turnId: before.turnId };
    if (now) yield now;
  }
}
