import { type Static, Type } from 'typebox';
import { Value } from 'typebox/value';
import type { TSchema, TString } from 'typebox';
import type { TLocalizedValidationError } from 'typebox/error';
import { type DroverError, ERROR_STATUS, type ErrorCode, invalidRequest } from './error.ts';

/** Request bodies refuse unknown keys, so that a misspelt one is not silently ignored. */
export const CLOSED = { additionalProperties: false } as const;

export const DAY_SEC = 24 * 60 * 60;

export const Timestamp = Type.String({ description: 'RFC 3339' });

export const ClientId = Type.String({
  minLength: 1,
  maxLength: 128,
  description: 'Chosen by the caller. Sending it again returns the first result.',
});

export const Problem = Type.Object({
  type: Type.String(),
  title: Type.String(),
  status: Type.Integer(),
  code: Type.Enum(Object.keys(ERROR_STATUS) as ErrorCode[]),
  detail: Type.String({ description: 'The cause' }),
  next: Type.String({ description: 'What to do about it' }),
  data: Type.Optional(Type.Record(Type.String(), Type.Unknown())),
  requestId: Type.String(),
});
export type Problem = Static<typeof Problem>;

/** RFC 3339 in whole seconds, as AppWire has it. */
export function timestamp(date: Date): string {
  return `${date.toISOString().slice(0, 19)}Z`;
}

const PATTERN_HINTS = new Map<string, string>();

/** A string schema whose refusal says `hint` in place of its regular expression. */
export function patterned(
  pattern: string,
  hint: string,
  options: { description?: string } = {},
): TString {
  PATTERN_HINTS.set(pattern, hint);
  return Type.String({ pattern, ...options });
}

type SchemaError = Pick<TLocalizedValidationError, 'instancePath' | 'message'> & {
  keyword: string;
  params: object;
};

/** Words a failed validation of `subject`, naming the field. */
export function schemaError(subject: string, errors: readonly SchemaError[]): DroverError {
  const unknown = errors.find((error) => error.keyword === 'additionalProperties');
  const first = unknown ?? errors[0];
  const field = `${subject.replace('querystring', 'query')}${first?.instancePath.replaceAll('/', '.') ?? ''}`;
  const { additionalProperties, allowedValues } = (first?.params ?? {}) as Record<
    string,
    string[] | undefined
  >;
  const { pattern } = (first?.params ?? {}) as { pattern?: string };
  const problem = additionalProperties
    ? `has the unknown field ${additionalProperties.join(', ')}`
    : allowedValues
      ? `must be one of ${allowedValues.join(', ')}`
      : (PATTERN_HINTS.get(String(pattern)) ?? first?.message ?? 'is not valid');
  return invalidRequest(`${field} ${problem}`.slice(0, 500) + '.');
}

export function parse<Schema extends TSchema>(
  schema: Schema,
  subject: string,
  value: unknown,
): Static<Schema> {
  if (Value.Check(schema, value)) return value;
  throw schemaError(subject, Value.Errors(schema, value));
}
