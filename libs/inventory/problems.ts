// Collects an inventory's mistakes, so that one run reports more than the first.
import { DroverError, hasCode, invalidRequest } from '#api/error';

const MAX_SHOWN = 20;
const MAX_NAMED = 8;
const GENERIC_NEXT = invalidRequest('').next;

export function quoted(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

export function someOf(names: Iterable<string>): string {
  const all = [...names];
  const more = all.length > MAX_NAMED ? ` and ${all.length - MAX_NAMED} more` : '';
  return all.slice(0, MAX_NAMED).join(', ') + more;
}

/** `place` is a file and a line, as in `hosts.ini:12`. */
export function mistakeAt(place: string, message: string, next?: string): DroverError {
  return invalidRequest(`${place}: ${message}`, next);
}

/** The same error, with the place where it arose. */
export function placed(place: string, error: unknown): unknown {
  if (!(error instanceof DroverError)) return error;
  return new DroverError(error.code, `${place}: ${error.message}`, error.next, error.data);
}

export class Problems {
  readonly #found = new Set<string>();

  /** Collects an error about the input, and rethrows any other. */
  add(error: unknown): void {
    if (!hasCode(error, 'invalid_request', 'invalid_host_field', 'too_large')) throw error;
    this.#found.add(error.next === GENERIC_NEXT ? error.message : `${error.message} ${error.next}`);
  }

  /** The results of the items that had no problem. */
  map<Item, Result>(items: Iterable<Item>, read: (item: Item) => Result | undefined): Result[] {
    return [...items].flatMap((item) => {
      try {
        return read(item) ?? [];
      } catch (error) {
        this.add(error);
        return [];
      }
    });
  }

  throwIfAny(): void {
    if (this.#found.size === 0) return;
    const problems = [...this.#found].slice(0, MAX_SHOWN);
    const more = this.#found.size - problems.length;
    const message = [...problems, ...(more > 0 ? [`There are ${more} more problems.`] : [])];
    const next = 'Nothing was changed. Correct the inventory and try again.';
    throw new DroverError('invalid_request', message.join('\n'), next, { problems });
  }
}
