import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table host_receipts add column was_attached boolean not null default false;

    alter table rollouts add column rollback_request jsonb;
    create index rollouts_to_roll_back on rollouts (id) where rollback_request is not null;
  `.execute(db);
}
