import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table cordons (
      host text collate "C" not null references hosts on delete cascade,
      holder text collate "C" not null,
      actor text not null,
      reason text,
      created_at timestamptz not null default clock_timestamp(),
      drained boolean not null default false,
      primary key (host, holder)
    );

    create table session_starts (
      id uuid primary key,
      host text collate "C" not null,
      replica_id uuid not null,
      expires_at timestamptz not null
    );

    create table placements (
      id uuid primary key default gen_random_uuid(),
      host text collate "C" not null,
      session_id text collate "C",
      expires_at timestamptz not null
    );
  `.execute(db);
}
