import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table jobs
      add column ended_attempts integer not null default 0,
      add column failures integer not null default 0,
      add column again_at timestamptz;
  `.execute(db);
}
