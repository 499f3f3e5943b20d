import type { Actor } from '#api/actor';
import type { AnswerReceipt, ApprovalList, ApprovalView } from '#api/approvals';
import { DroverError } from '#api/error';
import type { Escalation } from '#appwire/threads';
import { pendingApprovals, wholeApproval } from '#client/session-calls';
import type { Relay } from '#relay/relay';
import { InnerRpc } from './inner-rpc.ts';
import { blameHost, textOf } from './views.ts';

interface Named {
  ref: string;
  escalationId: string;
}

function approvalView(request: Escalation): ApprovalView {
  return {
    escalationId: textOf(request.escalationId),
    tool: textOf(request.tool),
    action: textOf(request.command),
    path: textOf(request.deniedPath),
    details: textOf(request.outputSoFar),
    isCut: request.drover?.isCut === true,
    denyOnlyReason: textOf(request.drover?.denyOnlyReason) || undefined,
  };
}

export function listApprovals(relay: Relay, actor: Actor, ref: string): Promise<ApprovalList> {
  return pendingApprovals(new InnerRpc(relay, actor), ref)
    .then((pending) => ({ approvals: pending.map(approvalView) }))
    .catch(blameHost);
}

export function readApproval(
  relay: Relay,
  actor: Actor,
  { ref, escalationId }: Named,
): Promise<ApprovalView> {
  const rpc = new InnerRpc(relay, actor);
  const read = async (): Promise<ApprovalView> => {
    const pending = await pendingApprovals(rpc, ref);
    const request = pending.find((each) => each.escalationId === escalationId);
    if (request) return approvalView(await wholeApproval(rpc, ref, request));
    const message = `${ref} has no such request. It may have been answered, or its turn has ended.`;
    throw new DroverError('not_found', message, "List the session's approvals.");
  };
  return read().catch(blameHost);
}

export async function answerApproval(
  relay: Relay,
  actor: Actor,
  answer: Named & { approve: boolean },
): Promise<AnswerReceipt> {
  await new InnerRpc(relay, actor).call('evener/sandbox/escalation/resolve', answer);
  return { escalationId: answer.escalationId, approved: answer.approve };
}
