import { LOCAL_SOURCE } from '#appwire/protocol';
import { parseRef } from '#appwire/refs';
import { invalidParams } from '#hub/refusals';
import { OptionalName } from './method.ts';

export const TargetFields = { ref: OptionalName, threadId: OptionalName };

interface Target {
  ref?: string;
  threadId?: string;
}

/** On a read, `threadId` outranks `ref`. */
export function idToRead({ ref, threadId }: Target): string {
  return threadId || idInRef(ref);
}

/** On a mutation, `ref` outranks `threadId`. */
export function idToChange({ ref, threadId }: Target): string {
  return !ref && threadId ? threadId : idInRef(ref);
}

function idInRef(text: string | undefined): string {
  const ref = parseRef(text);
  if (ref?.source === LOCAL_SOURCE) return ref.id;
  throw invalidParams(`ref must name one of this hub's sessions, as "${LOCAL_SOURCE}:<id>"`);
}
