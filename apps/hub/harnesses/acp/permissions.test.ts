import { expect, test } from 'vitest';
import { outcomeOf } from './permissions.ts';

test('a denial takes the refusal after which the turn goes on, if there is one', () => {
  const refusals = (...ids: string[]) =>
    ids.map((optionId) => ({ optionId, name: optionId, kind: 'reject_once' as const }));
  expect(outcomeOf('denied', refusals('cancel', 'decline'))).toMatchObject({ optionId: 'decline' });
  expect(outcomeOf('denied', refusals('cancel'))).toMatchObject({ optionId: 'cancel' });
});
