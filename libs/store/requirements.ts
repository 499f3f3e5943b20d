// What Drover needs of a database and cannot set for itself.
import { sql } from 'kysely';
import { DroverError } from '#api/error';
import type { Db, Tx } from './database.ts';

export async function refuseIfNotUtf8(db: Db | Tx): Promise<void> {
  const { encoding } = await db
    .selectNoFrom(sql<string>`current_setting('server_encoding')`.as('encoding'))
    .executeTakeFirstOrThrow();
  if (encoding === 'UTF8') return;
  throw new DroverError(
    'conflict',
    `The database in DATABASE_URL has the encoding ${encoding}, and an agent's text needs UTF8.`,
    "Make another with `create database NAME encoding 'UTF8' locale 'C.UTF-8' template template0`. " +
      'If this one holds data, move it with `drover backup` and `drover restore`.',
  );
}

/** Since Postgres 15, a role that does not own the database may not create in `public`. */
export async function refuseIfCannotCreate(tx: Tx): Promise<void> {
  const { role, schema, permitted } = await tx
    .selectNoFrom([
      sql<string>`quote_ident(current_user)`.as('role'),
      sql<string | null>`quote_ident(current_schema())`.as('schema'),
      sql<boolean | null>`has_schema_privilege(current_schema(), 'create')`.as('permitted'),
    ])
    .executeTakeFirstOrThrow();
  if (permitted) return;
  const [problem, fix] = schema
    ? [
        `may not create tables in the schema ${schema}`,
        `grant create on schema ${schema} to ${role}`,
      ]
    : ['can use no schema in its search_path', `create schema authorization ${role}`];
  throw new DroverError(
    'conflict',
    `The role ${role} in DATABASE_URL ${problem}.`,
    `As the database's owner, run \`${fix}\` in it.`,
  );
}
