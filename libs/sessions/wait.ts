import type { SessionWait } from '#api/sessions';
import { isLive, type Thread } from '#appwire/threads';
import { pause } from '#async/repeat';
import { awaitTurn, type Following } from './follow.ts';
import { readNewest } from './history.ts';
import { InnerRpc } from './inner-rpc.ts';
import { blameHost } from './views.ts';

/** A hub tells of a turn's end, of its status and of its next turn at different moments. */
const BETWEEN_TURNS_MS = 200;

function hasWork({ status, evener, turns }: Thread): boolean {
  if (!isLive(status.type)) return false;
  const last = turns?.at(-1)?.status;
  // After a turn that did not complete, a hub may leave its queue as it is.
  const goesOn = last === 'completed' && Boolean(evener.queue?.ids?.length);
  return status.type === 'active' || last === 'inProgress' || goesOn;
}

/** The session's newest turn once none is running or about to, or as it stands after `waitMs`. */
export async function awaitIdle(following: Following, waitMs: number): Promise<SessionWait> {
  const { relay, actor, ref, signal } = following;
  const deadline = performance.now() + waitMs;
  const rpc = new InnerRpc(relay, actor);
  const look = (): Promise<{ isIdle: boolean; turnId?: string }> =>
    readNewest(rpc, ref)
      .then(({ thread }) => ({ isIdle: !hasWork(thread), turnId: thread.turns?.at(-1)?.id }))
      .catch(blameHost);
  for (;;) {
    signal.throwIfAborted();
    const { isIdle, turnId } = await look();
    const leftMs = isIdle ? 0 : Math.max(0, deadline - performance.now());
    const turn = turnId ? await awaitTurn(following, turnId, leftMs) : undefined;
    if (leftMs === 0) return { ref, isIdle, turn };
    await pause(BETWEEN_TURNS_MS, signal);
  }
}
