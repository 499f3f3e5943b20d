import { isDeepStrictEqual } from 'node:util';
import type { Escalation } from '#appwire/threads';
import type { Audience } from './audience.ts';
import type { HubThread } from './thread-view.ts';

/** Tells subscribers how a thread differs from what they last heard, if they heard anything. */
export function announceChanges(
  audience: Audience,
  before: HubThread | undefined,
  after: HubThread,
): void {
  const { queue, humanNote, tasks, profile } = after.evener;
  audience.readdress(after.id);
  if (before && before.evener.queue.revision !== queue.revision) {
    audience.announce('thread/queueChanged', { queue });
  }
  if (before && before.evener.humanNote !== humanNote) {
    audience.announce('evener/notes/updated', { humanNote });
  }
  if (before && !isDeepStrictEqual(before.evener.tasks, tasks)) {
    audience.announce('evener/task/updated', tasks ?? { total: 0, done: 0 });
  }
  if (before && profile && before.modelProvider !== after.modelProvider) {
    const model = after.modelProvider.slice(profile.length + 1);
    audience.announce('thread/model/changed', { modelProvider: profile, model });
  }
  announceApprovals(audience, before, after);
  if (!before || !isDeepStrictEqual(statusOf(before), statusOf(after))) {
    announceStatus(audience, after);
  }
  if (before && before.id !== after.id) audience.announce('evener/thread/resync', {});
}

export function announceApprovals(
  audience: Audience,
  before: HubThread | undefined,
  after: HubThread,
): void {
  const earlier = before?.evener.pendingEscalations ?? [];
  const later = after.evener.pendingEscalations ?? [];
  for (const { escalationId } of missingFrom(later, earlier)) {
    audience.announce('evener/sandbox/escalation/resolved', { escalationId });
  }
  for (const request of missingFrom(earlier, later)) {
    audience.announce('evener/sandbox/escalation/requested', request);
  }
}

function missingFrom(list: Escalation[], candidates: Escalation[]): Escalation[] {
  const ids = new Set(list.map(({ escalationId }) => escalationId));
  return candidates.filter(({ escalationId }) => !ids.has(escalationId));
}

export function announceStatus(audience: Audience, thread: HubThread): void {
  audience.announce('thread/status/changed', statusOf(thread));
}

function statusOf({ status, evener: { activeTurnId, capabilities } }: HubThread): object {
  return { status, activeTurnId, capabilities };
}
