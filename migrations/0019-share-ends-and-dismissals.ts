import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table shares add column thread_id text;
    update shares set thread_id = nullif(split_part(transcript, ' ', 1), '')
      from search_sessions as indexed
      where (indexed.host, indexed.id) = (shares.host, shares.session_id);
    create index shares_by_session on shares (host, session_id);

    alter table session_marks add column dismissed text[];
  `.execute(db);
}
