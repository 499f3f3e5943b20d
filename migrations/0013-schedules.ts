import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table schedules (
      id uuid primary key,
      name text,
      owner_id uuid references tokens on delete set null,
      selector jsonb not null,
      action jsonb not null,
      cron text,
      at timestamptz,
      time_zone text not null,
      grace_sec integer not null,
      next_at timestamptz,
      paused_because text,
      created_at timestamptz not null default clock_timestamp(),
      check ((cron is null) <> (at is null))
    );
    create index on schedules (next_at) where paused_because is null;

    create table schedule_firings (
      id uuid primary key default gen_random_uuid(),
      serial bigint generated always as identity,
      schedule_id uuid not null references schedules on delete cascade,
      due_at timestamptz not null,
      manual boolean not null default false,
      state text not null,
      message text,
      error_code text,
      progress jsonb not null default '{}',
      claims integer not null default 0,
      leased_at timestamptz not null default clock_timestamp(),
      lease_expires_at timestamptz not null default clock_timestamp(),
      stalled_since timestamptz,
      created_at timestamptz not null default clock_timestamp(),
      finished_at timestamptz
    );
    create unique index on schedule_firings (schedule_id, due_at) where not manual;
    create unique index on schedule_firings (schedule_id) where state = 'running';
    create index on schedule_firings (schedule_id, serial);
  `.execute(db);
}
