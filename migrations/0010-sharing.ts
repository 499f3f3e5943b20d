import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  // A share is not a row of `tokens`, where an older release would take it for a token.
  await sql`
    create table shares (
      id uuid primary key,
      hash bytea not null unique,
      owner_id uuid not null references tokens on delete cascade,
      name text,
      host text collate "C" not null,
      incarnation_id uuid not null,
      session_id text not null,
      created_at timestamptz not null default clock_timestamp(),
      expires_at timestamptz not null,
      revoked_at timestamptz,
      last_used_at timestamptz
    );
    create index on shares (owner_id);

    create table pairings (
      hash bytea primary key,
      owner_id uuid not null references tokens on delete cascade,
      origin text not null,
      tailnet boolean not null,
      claims jsonb not null default '[]',
      approved_key text,
      envelope text,
      expires_at timestamptz not null
    );

    alter table tokens add use_by timestamptz;

    create table client_settings (
      audience text not null,
      name text not null,
      selector jsonb not null,
      revision bigint not null,
      config jsonb not null,
      primary key (audience, name)
    );
  `.execute(db);
}
