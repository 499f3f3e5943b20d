import type { WaitingFor } from '#api/sessions';
import type { Thread } from '#appwire/threads';
import { approvalsOf, waitingFor } from '#client/thread-state';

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
    const turnId = (this.#turnId = thread.evener.activeTurnId || newestTurnId);
    const what = waitingFor(thread);
    this.current = what && turnId ? { type: 'waiting', turnId, waitingFor: what } : undefined;
    if (this.current && what === 'approval')
      this.current.escalationIds = approvalsOf(thread).map(({ escalationId }) => escalationId);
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
