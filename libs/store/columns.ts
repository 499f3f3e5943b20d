import type { ColumnType } from 'kysely';

/** A jsonb column: written through `json()`, read back parsed. */
export type Json<Value> = ColumnType<Value, string, string>;
export type NullableJson<Value> = ColumnType<
  Value | null,
  string | null | undefined,
  string | null
>;
export type DefaultedJson<Value> = ColumnType<Value, string | undefined, string>;
