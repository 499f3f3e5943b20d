import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create index on events (actor, position);
    create index on events (token_id, position);

    alter table replicas add column clock_offset_ms bigint not null default 0;
  `.execute(db);
}
