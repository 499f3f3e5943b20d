import { LOCAL_SOURCE } from '#appwire/protocol';
import { parseRef } from '#appwire/refs';
import { actionUnavailable, invalidParams } from '#hub/refusals';
import { type Caller, OptionalName } from './method.ts';

export const TargetFields = { ref: OptionalName, threadId: OptionalName };

interface Target {
  ref?: string;
  threadId?: string;
}

/** On a read, `threadId` overrides `ref`. */
export function idToRead({ ref, threadId }: Target): string {
  return threadId || idInRef(ref);
}

/** On a mutation, `ref` overrides `threadId`. */
export function idToChange({ ref, threadId }: Target): string {
  return !ref && threadId ? threadId : idInRef(ref);
}

export function checkSource(source: string | undefined, caller: Caller): void {
  if (!source || source === LOCAL_SOURCE) return;
  throw caller.isBridge
    ? invalidParams('remote-originated request (origin "bridge") may not reach another host')
    : actionUnavailable(`this hub has only the source "${LOCAL_SOURCE}"`);
}

function idInRef(text: string | undefined): string {
  const ref = parseRef(text);
  if (ref?.source === LOCAL_SOURCE) return ref.id;
  throw invalidParams(`ref must name one of this hub's sessions, as "${LOCAL_SOURCE}:<id>"`);
}
