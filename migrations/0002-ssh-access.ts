import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table installation add column sealed_old_ssh_key bytea;

    alter table hosts
      add column jumps jsonb not null default '[]',
      add column key_moved boolean not null default false,
      add column key_move_error text,
      add column key_move_at timestamptz default now();
  `.execute(db);
}
