import fc from 'fast-check';
import { expect } from 'vitest';
import { DroverError } from '#api/error';

export const RUNS = { seed: 12, numRuns: Number(process.env.RUNS ?? 300) };

const piece = fc.oneof(
  fc.constantFrom(...'[]{}:=,;.@/%#"\'\\\n\t *-09\0'.split(''), '\ud800', '__proto__', '1e999', ''),
  fc.string({ unit: 'binary', maxLength: 2 }),
);

/** One of the samples after a few small edits, which gets further into a parser than noise does. */
export function damaged(...samples: string[]) {
  const edit = fc.tuple(fc.nat(), fc.nat(3), piece);
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 }))
    .map(([sample, edits]) =>
      edits.reduce((text, [place, cut, put]) => {
        const at = place % (text.length + 1);
        return text.slice(0, at) + put + text.slice(at + cut);
      }, sample),
    );
}

export function isClear(error: unknown) {
  return error instanceof DroverError && error.message !== '' && error.next !== '';
}

/** Each input gives a result, undefined or a refusal, and the inputs reach both ends. */
export async function expectReadOrRefused<Input>(
  inputs: fc.Arbitrary<Input>,
  read: (input: Input) => unknown,
  { isRefusal = isClear, numRuns = RUNS.numRuns } = {},
) {
  const outcomes = new Set<string>();
  const property = fc.asyncProperty(inputs, async (input) => {
    try {
      outcomes.add((await read(input)) === undefined ? 'refused' : 'read');
    } catch (error) {
      if (!isRefusal(error)) throw error;
      outcomes.add('refused');
    }
  });
  await fc.assert(property, { ...RUNS, numRuns });
  expect(outcomes).toEqual(new Set(['read', 'refused']));
}
