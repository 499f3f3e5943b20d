import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table rollout_plans (
      id uuid primary key default gen_random_uuid(),
      token_id uuid,
      draft jsonb not null,
      expires_at timestamptz not null
    );

    create table rollouts (
      id bigint generated always as identity primary key,
      key uuid not null default gen_random_uuid(),
      client_id text not null unique,
      kind text not null,
      version text,
      rollback_of bigint,
      selector jsonb not null,
      pace jsonb not null,
      actor jsonb not null,
      state text not null default 'running',
      ending text,
      reason text,
      created_at timestamptz not null default clock_timestamp(),
      finished_at timestamptz
    );

    create table rollout_hosts (
      rollout_id bigint not null references rollouts on delete cascade,
      position integer not null,
      host text collate "C" not null,
      generation bigint not null,
      incarnation_id uuid not null,
      batch integer,
      state text not null,
      message text,
      since timestamptz not null default clock_timestamp(),
      claimed boolean not null,
      version text,
      digest text,
      from_version text,
      from_digest text,
      changed boolean not null default false,
      earlier_target text,
      attempt integer not null default 1,
      operation_id bigint,
      notes jsonb not null default '{}',
      turns integer not null default 0,
      due_at timestamptz,
      primary key (rollout_id, position)
    );
    create unique index one_rollout_for_each_host on rollout_hosts (host) where claimed;
    create index on rollout_hosts (due_at) where due_at is not null;

    create table host_targets (
      host text collate "C" primary key references hosts on delete cascade,
      version text not null,
      rollout_id bigint not null
    );

    create table host_drift (
      host text collate "C" primary key references hosts on delete cascade,
      taken_at timestamptz not null default clock_timestamp(),
      sighting jsonb,
      checked_at timestamptz,
      problem text,
      reported jsonb not null default '[]'
    );
  `.execute(db);
}
