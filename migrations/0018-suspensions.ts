import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table tokens add column suspended boolean not null default false;
    alter table shares add column suspended boolean not null default false;
    alter table credentials add column suspended boolean not null default false;

    create table sign_ins (
      hash bytea primary key,
      browser_id uuid not null,
      token_id uuid not null references tokens on delete cascade,
      token_hash bytea not null,
      created_at timestamptz not null default clock_timestamp(),
      last_used_at timestamptz,
      ended_at timestamptz
    );
    create index on sign_ins (browser_id);
    create index on sign_ins (token_id);
  `.execute(db);
}
