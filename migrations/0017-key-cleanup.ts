import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table credential_deliveries add column withheld boolean not null default false;
    -- Earlier revokes stick too, unless the key has been set since.
    update credential_deliveries delivery set withheld = true from credentials
      where credentials.provider = delivery.provider and state in ('revoking', 'revoked')
      and revoke_asked_at >= updated_at;

    alter table remnants
      add column former boolean not null default false,
      add column undecided boolean not null default false,
      add column machine jsonb,
      add column sealed_key bytea,
      add column jumps jsonb not null default '[]',
      add column providers jsonb not null default '[]',
      add column withdraw boolean not null default false,
      add column leaving boolean not null default false;
    drop index remnants_host_idx;
    create unique index on remnants (host) where cleared_at is null and not former;
  `.execute(db);
}
