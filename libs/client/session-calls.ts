import type { Escalation, Thread, ThreadReadResult, TurnsPage } from '#appwire/threads';
import { randomId } from './random-id.ts';
import type { Rpc } from './rpc.ts';
import { approvalsOf } from './thread-state.ts';

/** What `turn/start` and `turn/interrupt` need in order to be safe to repeat. */
export function mutationOn({ evener }: Thread, id: string = randomId()): object {
  return { ref: evener.ref, expectedInstanceId: evener.instanceId, clientMutationId: id };
}

export async function readThread(rpc: Rpc, ref: string): Promise<Thread> {
  return (await rpc.call<ThreadReadResult>('thread/read', { ref })).thread;
}

export function pageBefore(rpc: Rpc, ref: string, cursor: string): Promise<TurnsPage> {
  return rpc.call('thread/turns/list', { ref, cursor });
}

/** The params that end one turn and never a later one. An empty id says that none was running. */
export function interruptionOf(thread: Thread, turnId = runningTurnOf(thread)): object {
  return { ...mutationOn(thread), expectedTurnId: turnId };
}

/** Empty for an idle session, and undefined if a turn runs that its hub does not name. */
export function runningTurnOf({ status, evener }: Thread): string | undefined {
  return evener.activeTurnId || (status.type === 'active' ? undefined : '');
}

export async function pendingApprovals(rpc: Rpc, ref: string): Promise<Escalation[]> {
  return approvalsOf(await readThread(rpc, ref));
}

/** Call this only to show the request. The hub takes this read to mean that a person has seen all of it. */
export async function wholeApproval(
  rpc: Rpc,
  ref: string,
  request: Escalation,
): Promise<Escalation> {
  if (!request.drover?.isCut) return request;
  return rpc.call('drover/approval/read', { ref, escalationId: request.escalationId });
}
