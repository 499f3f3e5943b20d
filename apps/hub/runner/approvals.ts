import { randomUUID } from 'node:crypto';
import type { Question, Verdict } from '#hub/harnesses/harness';
import { conflict } from '#hub/refusals';
import { cutApproval } from './cut-approval.ts';
import type { PendingApproval } from './protocol.ts';

/** Limited because a session's row in a list includes its pending requests. */
const MAX_PENDING = 32;
/** How many bytes of requests a session sends in full to its subscribers. The rest are truncated. */
const MAX_ANNOUNCED_BYTES = 1024 * 1024;

export type Asked = Question & { denyOnlyReason?: string };

interface Waiting {
  whole: PendingApproval;
  announced: PendingApproval;
  /** The size of `announced`, if that was not truncated. */
  bytes: number;
  wasShownWhole: boolean;
  settle(verdict: Verdict): void;
}

/** The questions that wait for a person. They live in the session's process, and so outlive a hub. */
export class Approvals {
  readonly #waiting = new Map<string, Waiting>();

  constructor(private readonly onChange: () => void) {}

  get pending(): PendingApproval[] {
    return [...this.#waiting.values()].map(({ announced }) => announced);
  }

  read(id: string): PendingApproval {
    const waiting = this.#waiting.get(id);
    if (!waiting) throw notPending();
    waiting.wasShownWhole = true;
    return waiting.whole;
  }

  ask(question: Asked, withdrawn: AbortSignal): Promise<Verdict> {
    if (this.#waiting.size >= MAX_PENDING) {
      throw new Error(`it asked for over ${MAX_PENDING} approvals at once.`);
    }
    const id = randomUUID();
    const whole = approvalOf(id, question);
    const size = Buffer.byteLength(JSON.stringify(whole));
    const used = [...this.#waiting.values()].reduce((sum, each) => sum + each.bytes, 0);
    const fits = used + size <= MAX_ANNOUNCED_BYTES;
    const announced = fits ? whole : cutApproval(whole);
    const wasShownWhole = !announced.drover?.isCut;
    return new Promise((resolve) => {
      const settle = (verdict: Verdict): void => {
        if (this.#waiting.delete(id)) this.onChange();
        resolve(verdict);
      };
      this.#waiting.set(id, { whole, announced, bytes: fits ? size : 0, wasShownWhole, settle });
      withdrawn.addEventListener('abort', () => settle('withdrawn'));
      this.onChange();
    });
  }

  answer(id: string, approve: boolean): void {
    const waiting = this.#waiting.get(id);
    if (!waiting) throw notPending();
    const reason = waiting.whole.drover?.denyOnlyReason;
    if (approve && reason) throw denyOnly(reason);
    if (approve && !waiting.wasShownWhole) {
      throw conflict(
        'only a part of this request has been shown; read it with `drover session approvals` or drover/approval/read first',
      );
    }
    waiting.settle(approve ? 'approved' : 'denied');
  }

  withdrawAll(): void {
    for (const waiting of this.#waiting.values()) waiting.settle('withdrawn');
  }
}

function approvalOf(escalationId: string, question: Asked): PendingApproval {
  const { tool, kind, path, command, preview, denyOnlyReason } = question;
  return {
    escalationId,
    mode: 'ask',
    tool,
    kind,
    deniedPath: path,
    command,
    outputSoFar: preview,
    drover: { denyOnlyReason },
  };
}

export function denyOnly(reason: string): Error {
  return conflict(`${reason} Deny it, and tell the agent what you want in a prompt.`);
}

export function notPending(): Error {
  return conflict('that request is not pending: it was answered, or its turn ended');
}
