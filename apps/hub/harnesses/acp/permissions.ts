import type * as acp from '@agentclientprotocol/sdk';
import { DENIED_UNASKED } from '#appwire/denials';
import type { AgentLaunch } from '#hub/harnesses/catalog';
import type { Question, TurnReport, Verdict } from '#hub/harnesses/harness';
import { headline } from '#hub/history/text';

export const CANCELLED: acp.RequestPermissionOutcome = { outcome: 'cancelled' };

const ENDS_TURN = /^(cancel|abort)$/;

export interface PermissionPolicy extends Pick<
  AgentLaunch,
  'autoApprove' | 'approvalTimeoutSeconds'
> {
  nonInteractive: boolean;
}

/** Settles a request by the policy or by asking, and puts the decision in the history. */
export async function decide(
  question: Question,
  policy: PermissionPolicy,
  report: TurnReport,
  withdrawn: AbortSignal,
): Promise<Verdict> {
  const record = (verdict: Verdict, decision: string): Verdict => {
    // Newlines are escaped, or the history would show a script's first line as if it were the whole command.
    const action = (question.command || question.tool).trim().replaceAll('\n', '\\n');
    report.notice('approval_decision', `${decision}: ${headline(action)}`);
    return verdict;
  };
  if (policy.autoApprove && question.canApprove) {
    return record('approved', 'Approved by auto_approve');
  }
  if (policy.nonInteractive)
    return record('denied', `${DENIED_UNASKED} the session is not interactive`);

  const waiting = new AbortController();
  const giveUp = (): void => waiting.abort();
  let hasExpired = false;
  const expiry = setTimeout(() => {
    hasExpired = true;
    giveUp();
  }, policy.approvalTimeoutSeconds * 1000);
  withdrawn.addEventListener('abort', giveUp);
  const verdict = await report.ask(question, waiting.signal).finally(() => clearTimeout(expiry));
  if (hasExpired) {
    return record(
      'denied',
      `${DENIED_UNASKED} nobody answered in ${policy.approvalTimeoutSeconds} s`,
    );
  }
  if (verdict === 'withdrawn') return verdict;
  return record(verdict, verdict === 'approved' ? 'Approved' : 'Denied');
}

/** An answer covers one call, so this never picks an "always" option, or one of several ways to agree. */
export function outcomeOf(
  verdict: Verdict,
  options: acp.PermissionOption[],
): acp.RequestPermissionOutcome {
  const wanted = { approved: 'allow_once', denied: 'reject_once', withdrawn: undefined }[verdict];
  const fitting = options.filter(({ kind }) => kind === wanted);
  if (verdict === 'approved' && fitting.length > 1) return CANCELLED;
  // Codex may offer two ways to refuse, and one of them also ends the turn.
  const option = fitting.find(({ optionId }) => !ENDS_TURN.test(optionId)) ?? fitting[0];
  return option ? { outcome: 'selected', optionId: option.optionId } : CANCELLED;
}
