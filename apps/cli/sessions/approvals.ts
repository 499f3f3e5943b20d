import type { Escalation } from '#appwire/threads';
import type { Rpc } from '#cli/client/rpc';
import { note } from '#cli/terminal/output';
import { safeCell } from '#cli/terminal/text';

/** Control sequences are removed from other text, but here that could hide part of a command. */
export function spellOut(text: string): string {
  return text.replace(
    /(?![\t\n])\p{Cc}/gu,
    (found) => `\\x${found.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** On one line, so that no part of it can pass for other output. */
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

/** For a command that only watches, and would otherwise seem to hang. */
export function noteRequests(ref: string): (pending: Escalation[]) => void {
  let noted: string[] = [];
  return (pending) => {
    for (const request of pending.filter(({ escalationId }) => !noted.includes(escalationId))) {
      note(`\nWaiting for approval of ${describeRequest(request)}`);
      note(`Answer with \`drover session approve ${ref} ${request.escalationId}\`, or with deny.`);
    }
    noted = pending.map(({ escalationId }) => escalationId);
  };
}
