import type { ThreadItem } from './threads.ts';

/** How the bundled hub's history begins an automatic denial. The reason follows. */
export const DENIED_UNASKED = 'Denied, as';

export function isUnaskedDenial({ type, eventKind, text }: ThreadItem): boolean {
  const isDecision = type === 'systemMessage' && eventKind === 'approval_decision';
  return isDecision && String(text).startsWith(DENIED_UNASKED);
}

export function describeDenials(count: number): string {
  return `${count} ${count === 1 ? 'request was' : 'requests were'} denied, as nobody was there to approve`;
}
