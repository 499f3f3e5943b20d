/** Every token shares this holder, so one operator can lift what another has set. */
export const OPERATOR = 'operator';

export function describeCordon(cordon: { holder: string; actor: string; reason?: string }): string {
  const { holder, actor, reason } = cordon;
  return `by ${holder === OPERATOR ? actor : holder}${reason ? ` (${reason})` : ''}`;
}
