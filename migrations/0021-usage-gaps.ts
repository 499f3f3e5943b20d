import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table usage_days
      add column cache_write_tokens numeric not null default 0,
      add column thought_tokens numeric not null default 0,
      add column turns_with_partial_tokens bigint not null default 0,
      add column turns_without_tokens bigint not null default 0;

    alter table usage_open_turns
      add column cache_write_tokens numeric not null default 0,
      add column thought_tokens numeric not null default 0;
  `.execute(db);
}
