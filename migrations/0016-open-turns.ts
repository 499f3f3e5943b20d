import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table usage_open_turns (
      place uuid primary key,
      day date not null,
      host text collate "C" not null,
      incarnation_id uuid not null,
      project text collate "C" not null,
      model text collate "C" not null,
      currency text collate "C" not null,
      labels jsonb not null,
      input_tokens numeric not null,
      output_tokens numeric not null,
      cache_read_tokens numeric not null,
      total_tokens numeric not null,
      cost numeric not null
    );

    alter table search_sessions add column usage_baseline jsonb;
  `.execute(db);
}
