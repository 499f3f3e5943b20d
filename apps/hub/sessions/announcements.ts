import { isDeepStrictEqual } from 'node:util';
import type { Audience } from './audience.ts';
import type { HubThread } from './thread-view.ts';

/** Tells subscribers how a thread differs from what they last heard, if they heard anything. */
export function announceChanges(
  audience: Audience,
  before: HubThread | undefined,
  after: HubThread,
): void {
  const { queue, humanNote } = after.evener;
  audience.readdress(after.id);
  if (before && before.evener.queue.revision !== queue.revision) {
    audience.announce('thread/queueChanged', { queue });
  }
  if (before && before.evener.humanNote !== humanNote) {
    audience.announce('evener/notes/updated', { humanNote });
  }
  if (!before || !isDeepStrictEqual(statusOf(before), statusOf(after))) {
    announceStatus(audience, after);
  }
  if (before && before.id !== after.id) audience.announce('evener/thread/resync', {});
}

export function announceStatus(audience: Audience, thread: HubThread): void {
  audience.announce('thread/status/changed', statusOf(thread));
}

function statusOf({ status, evener: { activeTurnId, capabilities } }: HubThread): object {
  return { status, activeTurnId, capabilities };
}
