import { spellOut } from '#appwire/items';
import type { Escalation } from '#appwire/threads';
import type { Rpc } from '#cli/client/rpc';
import { note } from '#cli/terminal/output';
import { safeCell } from '#cli/terminal/text';

/**
 * The details that the one-line summary leaves out. Each line has a margin, so that none can imitate Drover's output.
 */
export function detailsOf({ outputSoFar }: Escalation): string[] {
  const text = spellOut(outputSoFar?.replace(/\n$/, '') ?? '');
  return text === '' ? [] : [`  | ${text.replaceAll('\n', '\n  | ')}`];
}

export function whyDenyOnly({ drover }: Escalation): string | undefined {
  return drover?.denyOnlyReason && safeCell(`${drover.denyOnlyReason} It can only be denied.`);
}

/** On one line, so that no part of it can imitate other output. */
export function describeRequest({ tool, command, deniedPath }: Escalation): string {
  const place = deniedPath && !command?.includes(deniedPath) ? `(${deniedPath})` : '';
  return safeCell(spellOut([`${tool}:`, command, place].filter(Boolean).join(' ')));
}

export async function answerRequest(
  rpc: Rpc,
  ref: string,
  { escalationId }: Escalation,
  approve: boolean,
): Promise<void> {
  await rpc.callOnce('evener/sandbox/escalation/resolve', { ref, escalationId, approve });
}

export function howToAnswer(ref: string, request: Escalation): string {
  const named = safeCell(`${ref} ${request.escalationId}`);
  const denyOnly = whyDenyOnly(request);
  if (denyOnly) return `${denyOnly} Run \`drover session deny ${named}\`.`;
  if (request.drover?.isCut)
    return `That is only a part of it. \`drover session approvals ${ref}\` shows it all.`;
  return `Answer with \`drover session approve ${named}\`, or with deny.`;
}

/** For a command that only watches, and would otherwise seem to hang. */
export function noteRequests(ref: string): (pending: Escalation[]) => void {
  let noted: string[] = [];
  return (pending) => {
    for (const request of pending.filter(({ escalationId }) => !noted.includes(escalationId))) {
      note(`\nWaiting for approval of ${describeRequest(request)}`);
      for (const details of detailsOf(request)) note(details);
      note(howToAnswer(ref, request));
    }
    noted = pending.map(({ escalationId }) => escalationId);
  };
}
