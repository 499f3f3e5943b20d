import type { WaitingFor } from '#api/sessions';
import { isObject, type JsonObject } from '#appwire/protocol';
import {
  type Escalation,
  isLive,
  type QueueView,
  type Thread,
  type ThreadCapabilities,
} from '#appwire/threads';

const MAX_APPROVALS = 256;

export function approvalsOf({ evener }: Partial<Thread>): Escalation[] {
  const pending = evener?.pendingEscalations;
  return Array.isArray(pending) ? pending.filter(Boolean).slice(0, MAX_APPROVALS) : [];
}

export function waitingFor({ status, evener }: Partial<Thread>): WaitingFor | undefined {
  if (!isLive(String(status?.type))) return undefined;
  if (approvalsOf({ evener }).length > 0) return 'approval';
  const isAsking = evener?.askPending || evener?.pendingQuestion;
  return status?.type === 'awaiting' && isAsking ? 'question' : undefined;
}

function withEvener(thread: Thread, fields: Partial<Thread['evener']>): Thread {
  return { ...thread, evener: { ...thread.evener, ...fields } };
}

/** The thread as a notification leaves it. */
export function threadAfter(thread: Thread, method: string, params: JsonObject): Thread {
  const { capabilities, queue } = thread.evener;
  const others = (): Escalation[] =>
    approvalsOf(thread).filter(({ escalationId }) => escalationId !== params.escalationId);
  switch (method) {
    case 'thread/status/changed':
      if (!isObject(params.status)) return thread;
      return withEvener(
        { ...thread, status: params.status as Thread['status'] },
        {
          activeTurnId: params.activeTurnId as string | undefined,
          capabilities: (params.capabilities as ThreadCapabilities | undefined) ?? capabilities,
          askPending: params.askPending === true,
          pendingQuestion: undefined,
        },
      );
    case 'thread/queueChanged': {
      const given = params.queue as QueueView;
      return !given || given.revision < queue?.revision
        ? thread
        : withEvener(thread, { queue: given });
    }
    case 'evener/thread/name/changed':
      return { ...thread, name: params.name as string };
    case 'evener/sandbox/escalation/requested': {
      const pending = [...others(), params as unknown as Escalation];
      return withEvener(thread, { pendingEscalations: pending.slice(0, MAX_APPROVALS) });
    }
    case 'evener/sandbox/escalation/resolved':
      return withEvener(thread, { pendingEscalations: others() });
    default:
      return thread;
  }
}
