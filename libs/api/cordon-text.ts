import type { Cordon } from './cordons.ts';

/** Every token shares this holder, so one operator can lift what another has set. */
export const OPERATOR = 'operator';

export function describeCordon({ holder, actor, reason }: Cordon): string {
  return `by ${holder === OPERATOR ? actor : holder}${reason ? ` (${reason})` : ''}`;
}
