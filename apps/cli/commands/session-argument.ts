import { InvalidArgumentError } from 'commander';
import { hasCode } from '#api/error';
import { isWholeRef, parseRef } from '#appwire/refs';
import { Rest } from '#cli/client/rest';

export const SESSION_HELP = "HOST:ID, the session's name, or the start of its id";

export function sessionRef(text: string): string {
  if (text.trim() !== '' && !/\p{Cc}/u.test(text)) return text;
  throw new InvalidArgumentError(`Give ${SESSION_HELP}.`);
}

export async function resolveRef(given: string): Promise<string> {
  if (isWholeRef(given)) return given;
  const rest = await Rest.connect();
  try {
    return (await rest.request('GET /v1/sessions/{ref}/resolve', { params: { ref: given } })).ref;
  } catch (error) {
    // A token that may only write can still act on a session by its ref.
    if (hasCode(error, 'forbidden') && parseRef(given)) return given;
    throw error;
  }
}

/** Resolves an action's first argument to a ref. It does so once, so that all the action's calls use one session. */
export function withRef<Others extends unknown[]>(
  action: (ref: string, ...others: Others) => Promise<void>,
): (given: string, ...others: Others) => Promise<void> {
  return async (given, ...others) => action(await resolveRef(given), ...others);
}
