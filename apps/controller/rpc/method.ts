import type { Static, TSchema } from 'typebox';
import type { Actor } from '#api/actor';
import { parse } from '#api/common';
import { DroverError, explain, invalidRequest } from '#api/error';
import { WireCode, type WireError, wireError } from '#appwire/errors';
import { Members } from '#appwire/members';
import { isObject, type JsonObject } from '#appwire/protocol';
import { encode, isRawObject } from '#appwire/splice';
import type { Work } from '#appwire/work';
import type { Call } from '#relay/call';

/** Drover parses the params of a method that it answers itself, and parsing blocks the event loop. */
const MAX_PARSED_BYTES = 256 * 1024;
/** Well short of the depth at which a hub would end a bridge that other clients share. */
export const MAX_DEPTH = 1000;
const NO_PARAMS = encode({});

export interface Method {
  /** Answers through `call.reply`, or throws. */
  run(call: Call): Promise<void>;
  /** Calls of one client that give the same key run in the order they arrived. */
  orderKey?(params: Members): string | undefined;
}

export type Methods = Record<string, Method>;

export interface MethodTable {
  get(name: string): Method | undefined;
}

export function notServed(name: string): WireError {
  const message = `Drover does not serve ${JSON.stringify(name.slice(0, 200))}.`;
  return wireError(WireCode.methodNotFound, 'methodNotFound', message);
}

export function* membersOf(params: Buffer = NO_PARAMS): Work<Members> {
  if (!isRawObject(params)) throw invalidRequest('params must be an object.');
  try {
    return yield* Members.of(params);
  } catch (error) {
    throw invalidRequest(`params has ${explain(error)}.`);
  }
}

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

export function parsedParams(params: Members): JsonObject {
  if (params.size > MAX_PARSED_BYTES) {
    const message = `This method's params may be at most ${MAX_PARSED_BYTES} bytes.`;
    throw new DroverError('too_large', message, 'Send less.');
  }
  return JSON.parse(Buffer.concat(params.parts()).toString()) as JsonObject;
}

/** Unknown params are ignored, as a hub ignores them. */
export function parseParams<Schema extends TSchema>(
  schema: Schema,
  params: Members,
): Static<Schema> {
  return parse(schema, 'params', withoutNulls(parsedParams(params)));
}

/** A method that Drover answers itself. */
export function answered<Schema extends TSchema>(
  schema: Schema,
  run: (actor: Actor, params: Static<Schema>) => Promise<unknown>,
): Method {
  return {
    run: async (call) =>
      call.reply([encode(await run(call.actor, parseParams(schema, call.params)))]),
  };
}

export function refused(message: string, next: string): Method {
  return { run: () => Promise.reject(new DroverError('action_unavailable', message, next)) };
}
