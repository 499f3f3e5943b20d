// What Postgres says of the current schema, so that a new column or sequence needs no code here.
import { sql } from 'kysely';
import type { Tx } from '#store/database';
import { TABLES } from '#store/tables';

/** Each column's type, by name. */
export type Columns = Map<string, string>;

/** Every table but `migrations`, without the columns that Postgres computes. */
export async function listTables(tx: Tx): Promise<Map<string, Columns>> {
  const { rows } = await sql<{ table: string; column: string; type: string }>`
    select relname as table, attname as column, format_type(atttypid, atttypmod) as type
    from pg_class join pg_attribute on attrelid = pg_class.oid
    join pg_namespace on pg_namespace.oid = relnamespace
    where nspname = current_schema() and relkind in ('r', 'p') and not relispartition
      and relname <> 'migrations' and attnum > 0 and not attisdropped and attgenerated = ''
    order by relname, attnum`.execute(tx);
  const tables = new Map<string, Columns>();
  for (const { table, column, type } of rows) {
    tables.set(table, (tables.get(table) ?? new Map<string, string>()).set(column, type));
  }
  return tables;
}

export function isOwnTable(name: string): boolean {
  return Object.hasOwn(TABLES, name);
}

/** Each sequence's last value, or zero if it has given none. */
export async function listSequences(tx: Tx): Promise<Record<string, number>> {
  const { rows } = await sql<{ name: string; last: number }>`
    select sequencename as name, coalesce(last_value, 0) as last
    from pg_sequences where schemaname = current_schema()`.execute(tx);
  return Object.fromEntries(rows.map(({ name, last }) => [name, last]));
}

export async function listForeignKeys(
  tx: Tx,
): Promise<{ table: string; name: string; definition: string }[]> {
  const { rows } = await sql<{ table: string; name: string; definition: string }>`
    select relname as table, conname as name, pg_get_constraintdef(pg_constraint.oid) as definition
    from pg_constraint join pg_class on pg_class.oid = conrelid
    join pg_namespace on pg_namespace.oid = relnamespace
    where contype = 'f' and nspname = current_schema()`.execute(tx);
  return rows;
}

/** Fixes the text formats, which must be the same on every server, and allows for a slow reader or writer. */
export async function beginBulkWork(tx: Tx): Promise<void> {
  await sql`set local datestyle = 'ISO'; set local timezone = 'UTC';
    set local intervalstyle = 'iso_8601'; set local bytea_output = 'hex';
    set local extra_float_digits = 3; set local statement_timeout = 0;
    set local idle_in_transaction_session_timeout = '10min'`.execute(tx);
}
