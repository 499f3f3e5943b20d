import type { JsonObject } from '#appwire/protocol';
import type { Escalation, QueueView, Thread, ThreadCapabilities } from '#appwire/threads';

const MAX_APPROVALS = 256;

function withEvener(thread: Thread, fields: Partial<Thread['evener']>): Thread {
  return { ...thread, evener: { ...thread.evener, ...fields } };
}

/** The thread as a notification leaves it. */
export function threadAfter(thread: Thread, method: string, params: JsonObject): Thread {
  const { capabilities, queue, pendingEscalations } = thread.evener;
  const others = (): Escalation[] =>
    (pendingEscalations ?? []).filter(({ escalationId }) => escalationId !== params.escalationId);
  switch (method) {
    case 'thread/status/changed':
      return withEvener(
        { ...thread, status: params.status as Thread['status'] },
        {
          activeTurnId: params.activeTurnId as string | undefined,
          capabilities: (params.capabilities as ThreadCapabilities | undefined) ?? capabilities,
        },
      );
    case 'thread/queueChanged': {
      const given = params.queue as QueueView;
      return given.revision < queue.revision ? thread : withEvener(thread, { queue: given });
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
