import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table migrations add column requires text;

    alter table replicas
      add column version text,
      add column secret_key_ids text[] not null default '{}';
  `.execute(db);
}
