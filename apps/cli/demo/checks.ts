import { DroverError } from '#api/error';
import { waitUntil } from '#embedded/wait';

const PATIENCE_MS = 60_000;

function wrongResult(expected: string): DroverError {
  return new DroverError(
    'internal',
    `The demo expected ${expected}.`,
    'This is a fault in Drover, or the machine is overloaded. Try again, then report it.',
  );
}

export function check(holds: unknown, expected: string): asserts holds {
  if (!holds) throw wrongResult(expected);
}

export async function eventually(
  condition: () => boolean | Promise<boolean>,
  expected: string,
): Promise<void> {
  check(await waitUntil(condition, PATIENCE_MS), `${expected} within ${PATIENCE_MS / 1000} s`);
}
