import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table retired_keys (
      revision uuid primary key,
      sealed_fingerprints bytea not null,
      retired_at timestamptz not null default clock_timestamp()
    );

    alter table installation add column scrub_due_at timestamptz;
    -- Earlier releases copied text from hosts without masking it.
    update installation set scrub_due_at = now() where exists (select from credentials);
  `.execute(db);
}
