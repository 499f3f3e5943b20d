import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- Apart from sessions, whose rows follow the host and come and go. It outlives its token too.
    create table session_owners (
      host text collate "C" not null,
      id text collate "C" not null,
      name text not null,
      token_id uuid,
      created_at timestamptz not null default now(),
      primary key (host, id)
    );
    create index on session_owners (token_id);
    create index on session_owners (created_at);

    create index on events ((data ->> 'mutationId')) where type like 'session.%';

    alter table search_sessions add column last_turn jsonb;
  `.execute(db);
}
