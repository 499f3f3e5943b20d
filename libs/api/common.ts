import { type Static, Type } from 'typebox';
import { Value } from 'typebox/value';
import type { TObject, TOptional, TSchema, TString, TStringOptions } from 'typebox';
import type { TLocalizedValidationError } from 'typebox/error';
import { type DroverError, ERRORS, type ErrorCode, invalidRequest } from './error.ts';
import { fieldError } from './field-errors.ts';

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
  code: Type.Enum(Object.keys(ERRORS) as ErrorCode[]),
  detail: Type.String({ description: 'The cause' }),
  next: Type.String({ description: 'What to do about it' }),
  data: Type.Optional(Type.Record(Type.String(), Type.Unknown())),
  requestId: Type.String(),
});
export type Problem = Static<typeof Problem>;

const { code, data } = Problem.properties;
const failureFields = { code, message: Type.String(), next: Type.String(), data };

/** An error inside a reply that is otherwise a success. */
export function failure(description: string): TOptional<TObject<typeof failureFields>> {
  return Type.Optional(Type.Object(failureFields, { description }));
}

/** RFC 3339 in whole seconds, as AppWire has it. */
export function timestamp(date: Date): string {
  return `${date.toISOString().slice(0, 19)}Z`;
}

const PATTERN_HINTS = new Map<string, string>();

/** A string schema whose refusal says `hint` in place of its regular expression. */
export function patterned(pattern: string, hint: string, options: TStringOptions = {}): TString {
  PATTERN_HINTS.set(pattern, hint);
  return Type.String({ pattern, ...options });
}

/** More than any schema allows. TypeBox uses memory for each wrong entry, so longer input is cut to this. */
const ENTRIES_EXPLAINED = 10_001;

function shortened(value: unknown): unknown {
  if (Array.isArray(value)) return value.slice(0, ENTRIES_EXPLAINED).map(shortened);
  if (typeof value !== 'object' || value === null) return value;
  const keys = Object.keys(value).slice(0, ENTRIES_EXPLAINED);
  return Object.fromEntries(keys.map((key) => [key, shortened(Reflect.get(value, key))]));
}

function firstFault(schema: TSchema, value: unknown): TLocalizedValidationError | undefined {
  const errors = Value.Errors(schema, shortened(value));
  return errors.find((error) => error.keyword === 'additionalProperties') ?? errors[0];
}

function pathOf(fault: TLocalizedValidationError | undefined): string[] {
  return fault?.instancePath.split('/').slice(1) ?? [];
}

function sentence(subject: string, problem: string): string {
  return `${subject} ${problem}`.slice(0, 500) + '.';
}

/** Why a part of an HTTP request does not fit its schema. */
export function schemaError(schema: TSchema, part: string, value: unknown): DroverError {
  const fault = firstFault(schema, value);
  const missing = fault?.keyword === 'required' ? fault.params.requiredProperties.slice(0, 1) : [];
  const field = [...pathOf(fault), ...missing].join('.').slice(0, 200);
  if (field) return fieldError(field, sentence(field, problemOfField(field, fault)));
  return invalidRequest(sentence(part === 'body' ? 'The body' : 'The query', problemOf(fault)));
}

/** A door may name the field without its unit, so the problem gives it. */
function problemOfField(field: string, fault: TLocalizedValidationError | undefined): string {
  const unit = field.endsWith('Sec') ? ' s' : '';
  switch (fault?.keyword) {
    case 'required':
      return 'is required';
    case 'minimum':
      return `must be at least ${fault.params.limit}${unit}`;
    case 'maximum':
      return `must be at most ${fault.params.limit}${unit}`;
    default:
      return problemOf(fault);
  }
}

function problemOf(error: TLocalizedValidationError | undefined): string {
  switch (error?.keyword) {
    case 'additionalProperties':
      return `has the unknown field ${error.params.additionalProperties.join(', ')}`;
    // TypeBox gives eight errors at most, so with that many unknown fields their summary is missing.
    case 'boolean':
      return 'is an unknown field';
    case 'enum':
      return `must be one of ${error.params.allowedValues.join(', ')}`;
    case 'pattern':
      return PATTERN_HINTS.get(String(error.params.pattern)) ?? error.message;
    default:
      return error?.message ?? 'is not valid';
  }
}

export function parse<Schema extends TSchema>(
  schema: Schema,
  subject: string,
  value: unknown,
): Static<Schema> {
  if (Value.Check(schema, value)) return value;
  const fault = firstFault(schema, value);
  throw invalidRequest(sentence([subject, ...pathOf(fault)].join('.'), problemOf(fault)));
}
