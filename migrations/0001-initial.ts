import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table installation (
      singleton boolean primary key default true check (singleton),
      id uuid not null,
      sealed_ssh_key bytea not null,
      ssh_public_key text not null,
      default_host text,
      target_version text
    );

    create table tokens (
      id uuid primary key default gen_random_uuid(),
      name text not null,
      hash bytea not null unique,
      scopes text[] not null,
      selector jsonb not null default '{}',
      created_at timestamptz not null default now()
    );

    create table events (
      id bigint generated always as identity primary key,
      -- Ids commit out of order; a reader that must miss nothing follows transaction ids.
      transaction_id xid8 not null default pg_current_xact_id(),
      at timestamptz not null default now(),
      type text not null,
      host text,
      actor text not null,
      request_id text,
      data jsonb not null
    );
    create index on events (at);

    create table replicas (
      id uuid primary key,
      name text not null,
      watches boolean not null,
      expires_at timestamptz not null,
      silent_at timestamptz not null
    );

    create sequence host_generations;
    create table hosts (
      name text collate "C" primary key,
      entry jsonb not null,
      generation bigint not null,
      first_generation bigint not null,
      incarnation_id uuid not null,
      presence_epoch integer not null,
      labels jsonb not null default '{}',
      sealed_key bytea,
      host_key jsonb,
      intent text not null default 'new',
      blocked boolean not null default false,
      attach_requests integer not null default 0,
      attach_served integer not null default 0,
      watcher_id uuid,
      online boolean not null default false,
      last_seen_at timestamptz,
      last_attach_error text,
      facts jsonb not null default '{}',
      revivals integer not null default 0,
      revivals_since timestamptz,
      fence_epoch bigint not null default 0,
      removed_at timestamptz,
      retained_rows integer,
      rows_truncated boolean not null default false
    );

    create table host_receipts (
      id bigint generated always as identity primary key,
      mutation_id text not null,
      host text not null,
      method text not null,
      generation bigint not null,
      incarnation_id uuid not null,
      result jsonb,
      remnant_id uuid,
      created_at timestamptz not null default now()
    );
    create index on host_receipts (mutation_id);
    create index on host_receipts (host);

    create sequence gate_epochs;
    create table gates (
      host text primary key,
      epoch bigint not null,
      purpose text not null,
      operation_id bigint,
      expires_at timestamptz not null
    );

    create table links (
      id uuid primary key,
      replica_id uuid not null references replicas on delete cascade,
      host text not null,
      generation bigint not null
    );
    create index on links (host);

    create table remnants (
      id uuid primary key default gen_random_uuid(),
      host text not null,
      seam text not null,
      generation bigint not null,
      incarnation_id uuid not null,
      host_view jsonb not null,
      uninstall boolean not null,
      uninstalled boolean not null default false,
      reason text not null,
      created_at timestamptz not null default now(),
      opens_at timestamptz not null,
      retry_at timestamptz not null,
      cleared_at timestamptz,
      attestation jsonb
    );
    create unique index on remnants (host) where cleared_at is null;

    create table jobs (
      id uuid primary key default gen_random_uuid(),
      kind text not null,
      host text not null,
      input jsonb not null,
      actor jsonb not null,
      attempts integer not null default 0,
      lease_expires_at timestamptz not null default now(),
      deadline timestamptz not null,
      outcome jsonb
    );
    create index on jobs (lease_expires_at) where outcome is null;

    create table release_files (
      id uuid primary key default gen_random_uuid(),
      created_at timestamptz not null default now()
    );
    create table release_chunks (
      file_id uuid not null references release_files on delete cascade,
      position integer not null,
      bytes bytea not null,
      primary key (file_id, position)
    );
    alter table release_chunks alter bytes set storage external;
    create table releases (
      version text not null,
      platform text not null,
      family text not null,
      digest text not null,
      size bigint not null,
      file_id uuid not null unique references release_files on delete cascade,
      created_at timestamptz not null default now(),
      primary key (version, platform)
    );

    create table plans (
      host text primary key,
      token_hash bytea not null unique,
      generation bigint not null,
      incarnation_id uuid not null,
      bindings jsonb not null,
      deployment jsonb not null,
      expires_at timestamptz not null
    );

    create table operations (
      id bigint generated always as identity primary key,
      client_operation_id text not null,
      host text not null,
      generation bigint not null,
      incarnation_id uuid not null,
      kind text not null,
      state text not null default 'pending',
      actor jsonb not null,
      deployment jsonb,
      checkpoint jsonb,
      progress jsonb not null default '[]',
      progress_total integer not null default 0,
      takeovers integer not null default 0,
      unreachable_since timestamptz,
      cancel_requested boolean not null default false,
      result jsonb,
      created_at timestamptz not null default now(),
      updated_at timestamptz not null default now(),
      compaction bigint
    );
    create index on operations (client_operation_id);
    create index on operations (host, id);
    create sequence operation_compactions;

    create table sessions (
      host text collate "C" not null,
      id text collate "C" not null,
      incarnation_id uuid not null,
      -- Text, because jsonb cannot hold every string that a host may send.
      thread text not null,
      status text not null,
      live boolean not null,
      subagent boolean not null,
      created_sec bigint not null,
      updated_sec bigint not null,
      title text collate "C" not null,
      search text not null,
      seen_at timestamptz not null,
      primary key (host, id)
    );
    create index on sessions (updated_sec);

    create table credentials (
      provider text collate "C" primary key,
      sealed_value bytea not null,
      revision uuid not null,
      revoke_asked_at timestamptz,
      updated_at timestamptz not null default now()
    );
    create table credential_deliveries (
      host text not null,
      provider text not null,
      incarnation_id uuid not null,
      state text not null,
      revision uuid,
      may_hold boolean not null,
      reason text,
      at timestamptz not null default now(),
      primary key (host, provider)
    );
  `.execute(db);
}
