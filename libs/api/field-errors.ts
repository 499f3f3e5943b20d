// Errors about a request's fields. They carry the fields, so that each door can use its own names.
import { DroverError, invalidRequest } from './error.ts';

/** `message` may mention each field, by its path in the request and as a word of its own. */
export function fieldError(fields: string | string[], message: string, next?: string): DroverError {
  const [field, ...others] = [fields].flat();
  const data = { field, ...(others.length > 0 && { otherFields: others }) };
  return DroverError.from({ ...invalidRequest(message, next).toJSON(), data });
}

export function bothGiven(one: string, other: string): DroverError {
  return fieldError([one, other], `${one} and ${other} are both given.`, 'Give one.');
}

/** The error's message with a door's names for its fields. A field without one keeps its path. */
export function nameFields(
  { message, data }: DroverError,
  nameOf: (field: string) => string | undefined,
): string {
  const fields = new Set([data?.field, data?.otherFields].flat());
  // Only the first mention: a later "address" or "name" is an ordinary word.
  return message.replace(
    /[\w/-]+(\.[\w/-]+)*/g,
    (word) => (fields.delete(word) && nameOf(word)) || word,
  );
}

/** A path without the schedule's action that holds it, and without the index of a list. */
export function partsOfField(field: string): string[] {
  return field
    .replace(/^action\.\w+\./, '')
    .split('.')
    .filter((part) => !/^\d+$/.test(part));
}
