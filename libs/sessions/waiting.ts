import type { WaitingFor } from '#api/sessions';
import { isObject, type JsonObject } from '#appwire/protocol';
import { isLive, type Thread } from '#appwire/threads';
import type { Notification } from './inbox.ts';

const MAX_APPROVALS = 256;

/** These describe the present, and are no part of a turn's history. */
export type WaitEvent =
  | { type: 'waiting'; turnId: string; waitingFor: WaitingFor; escalationIds?: string[] }
  | { type: 'continued'; turnId: string };

export function isWaitEvent(event: { type: string }): event is WaitEvent {
  return event.type === 'waiting' || event.type === 'continued';
}

/** Follows whether a session's newest turn waits for a person. */
export class Waiting {
  #turnId: string | undefined;
  #approvals: string[] = [];
  #asks = false;
  #told: WaitEvent | undefined;

  get current(): Extract<WaitEvent, { type: 'waiting' }> | undefined {
    const [turnId, escalationIds] = [this.#turnId, this.#approvals];
    if (turnId === undefined) return undefined;
    if (escalationIds.length > 0)
      return { type: 'waiting', turnId, waitingFor: 'approval', escalationIds };
    return this.#asks ? { type: 'waiting', turnId, waitingFor: 'question' } : undefined;
  }

  applyThread({ status, evener, turns }: Thread): void {
    const { askPending, pendingQuestion } = evener as JsonObject;
    const pending = (isLive(status.type) && evener.pendingEscalations) || [];
    this.#turnId = evener.activeTurnId || turns?.at(-1)?.id;
    this.#approvals = pending.slice(0, MAX_APPROVALS).map(({ escalationId }) => escalationId);
    this.#asks = status.type === 'awaiting' && Boolean(askPending || pendingQuestion);
  }

  applyNotification({ method, params }: Notification): void {
    const { status, activeTurnId, askPending, escalationId } = params;
    if (method === 'thread/status/changed') {
      if (typeof activeTurnId === 'string' && activeTurnId) this.#turnId = activeTurnId;
      this.#asks = isObject(status) && status.type === 'awaiting' && askPending === true;
    } else if (method.startsWith('evener/sandbox/escalation/')) {
      const others = this.#approvals.filter((id) => id !== escalationId);
      const added = method.endsWith('/requested') ? [String(escalationId)] : [];
      this.#approvals = [...others, ...added].slice(0, MAX_APPROVALS);
    }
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
