import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table tokens
      add column owner_id uuid references tokens on delete cascade,
      add column rate_key uuid,
      add column generation integer not null default 1,
      add column old_hash bytea unique,
      add column old_generation integer,
      add column old_expires_at timestamptz,
      add column expires_at timestamptz,
      add column revoked_at timestamptz,
      add column last_used_at timestamptz;
    create index on tokens (owner_id);

    create table idempotency_keys (
      token_id uuid not null references tokens on delete cascade,
      key text not null,
      fingerprint bytea not null,
      retry_id uuid not null default gen_random_uuid(),
      attempt integer not null default 1,
      lease_expires_at timestamptz not null,
      status integer,
      content_type text,
      sealed_answer bytea,
      expires_at timestamptz not null,
      primary key (token_id, key)
    );
    create index on idempotency_keys (expires_at);
  `.execute(db);
}
