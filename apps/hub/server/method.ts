import { Boolean as Bool, Optional, type Static, String as Text, type TObject } from 'typebox';
import { Check, Errors } from 'typebox/schema';
import { isObject } from '#appwire/protocol';
import { invalidParams } from '#hub/refusals';
import type { Subscriber } from '#hub/sessions/audience';

export interface Caller extends Subscriber {
  /** Whether the connection comes from a controller, through `hub attach`. */
  readonly isBridge: boolean;
}

export interface Call {
  caller: Caller;
  /** Answers at once, ahead of any notification. The handler's own result is then not sent. */
  reply(this: void, result: object): void;
}

export type Method = (params: unknown, call: Call) => object | Promise<object | void>;
export type Methods = Record<string, Method>;

export const Flag = Optional(Bool());
export const Name = Text({ maxLength: 256 });
export const OptionalName = Optional(Name);
export const Path = Text({ maxLength: 4096, pattern: '^[^\\u0000]*$' });

/** Validates a handler's params. A null counts as absent, as it does for Evener. */
export function method<Schema extends TObject>(
  schema: Schema,
  handle: (params: Static<Schema>, call: Call) => ReturnType<Method>,
): Method {
  return (sent, call) => {
    const given = sent ?? {};
    if (!isObject(given)) throw invalidParams('params must be an object');
    const params = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
    if (!Check(schema, params)) throw invalidParams(firstProblem(schema, params));
    return handle(params as Static<Schema>, call);
  };
}

function firstProblem(schema: TObject, params: object): string {
  const [, [problem]] = Errors(schema, params);
  const field = problem?.instancePath.slice(1, 200).replaceAll('/', '.') || 'params';
  const isUnknown = problem?.schemaPath.endsWith('/additionalProperties');
  return `${field} ${isUnknown ? 'is not a parameter of this method' : problem?.message}`;
}
