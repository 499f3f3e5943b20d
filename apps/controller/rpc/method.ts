import type { Static, TSchema } from 'typebox';
import type { Actor } from '#api/actor';
import { parse } from '#api/common';
import { isObject, type JsonObject } from '#appwire/protocol';
import type { Call } from '#relay/relay';

export interface Method {
  /** Its result is the answer, unless it has already called `reply`. */
  run(call: Call): Promise<unknown>;
  /** Calls of one client that give the same key run in the order they arrived. */
  orderKey?(params: JsonObject): string | undefined;
}

export type Methods = Record<string, Method>;

/** Go clients send null for an absent list or object. */
function withoutNulls(params: JsonObject, depth = 1): JsonObject {
  const present = Object.entries(params).filter(([, value]) => value !== null);
  return Object.fromEntries(
    present.map(([key, value]) => [
      key,
      depth > 0 && isObject(value) ? withoutNulls(value, depth - 1) : value,
    ]),
  );
}

/** A method that Drover answers itself. Unknown params are ignored, as a hub ignores them. */
export function answered<Schema extends TSchema>(
  schema: Schema,
  run: (actor: Actor, params: Static<Schema>) => Promise<unknown>,
): Method {
  return {
    run: async ({ actor, params }) => run(actor, parse(schema, 'params', withoutNulls(params))),
  };
}
