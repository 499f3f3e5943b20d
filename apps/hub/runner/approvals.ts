import { randomUUID } from 'node:crypto';
import type { Question, Verdict } from '#hub/harnesses/harness';
import { conflict } from '#hub/refusals';
import type { PendingApproval } from './protocol.ts';

/** Every row of a list carries them. */
const MAX_PENDING = 32;

/** The questions that wait for a person. They live in the session's process, and so outlive a hub. */
export class Approvals {
  readonly #waiting = new Map<string, { question: Question; settle(verdict: Verdict): void }>();

  constructor(private readonly onChange: () => void) {}

  get pending(): PendingApproval[] {
    return [...this.#waiting].map(([escalationId, { question }]) => ({
      escalationId,
      mode: 'ask',
      tool: question.tool,
      kind: question.kind,
      deniedPath: question.path,
      command: question.command,
      outputSoFar: question.preview,
    }));
  }

  ask(question: Question, withdrawn: AbortSignal): Promise<Verdict> {
    if (this.#waiting.size >= MAX_PENDING) {
      throw new Error(`it asked for over ${MAX_PENDING} approvals at once.`);
    }
    const id = randomUUID();
    return new Promise((resolve) => {
      const settle = (verdict: Verdict): void => {
        if (this.#waiting.delete(id)) this.onChange();
        resolve(verdict);
      };
      this.#waiting.set(id, { question, settle });
      withdrawn.addEventListener('abort', () => settle('withdrawn'));
      this.onChange();
    });
  }

  answer(id: string, approve: boolean): void {
    const waiting = this.#waiting.get(id);
    if (!waiting) throw notPending();
    if (approve && !waiting.question.canApprove) {
      throw conflict('the agent offers no way to allow only this call; deny it');
    }
    waiting.settle(approve ? 'approved' : 'denied');
  }

  withdrawAll(): void {
    for (const waiting of this.#waiting.values()) waiting.settle('withdrawn');
  }
}

export function notPending(): Error {
  return conflict('that request is not pending: it was answered, or its turn ended');
}
