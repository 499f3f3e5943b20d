import { sql } from 'kysely';
import type { Db } from '#store/database';

/** In a message and the title words of 50 sessions, spread over the whole table. */
export const RARE_WORD = 'quokka';
/** In those of about half of the sessions. */
export const COMMON_WORD = 'refactor';

const RARE_SESSIONS = 50;
const INDEXES = ['search_sessions_words', 'search_messages_words'];

/**
 * Gives each row of `sessions` its words and one message, in place of whatever was indexed. `db`
 * needs a query timeout of minutes.
 */
export async function seedSearch(db: Db): Promise<void> {
  const { rows: indexes } = await sql<{ name: string; definition: string }>`
    select indexname as name, indexdef as definition from pg_indexes
    where schemaname = current_schema() and indexname = any(${INDEXES})`.execute(db);
  const { rows: keys } = await sql<{ table: string; name: string; definition: string }>`
    select conrelid::regclass::text as table, conname as name, pg_get_constraintdef(oid) as definition
    from pg_constraint where contype = 'f'
      and conrelid in ('search_sessions'::regclass, 'search_messages'::regclass)`.execute(db);

  await db.transaction().execute(async (tx) => {
    await sql`set local maintenance_work_mem = '256MB'; truncate search_sessions, search_messages`.execute(
      tx,
    );
    // Indexes and references are much quicker to build afterwards than row by row.
    for (const { name } of indexes) await sql`drop index ${sql.id(name)}`.execute(tx);
    for (const { table, name } of keys) {
      await sql`alter table ${sql.id(table)} drop constraint ${sql.id(name)}`.execute(tx);
    }
    await sql`
      with numbered as (
        select host, id, search, row_number() over (order by host, id) as n,
          hashtext(host || id) & 2147483647 as dice from sessions
      ), written as (
        select host, id, search, concat_ws(' ',
          case when dice % 2 = 0 then ${COMMON_WORD}::text else 'review' end,
          'the module' || dice % 997, 'of service' || dice % 89, 'until case' || dice % 50021, 'passes',
          case when n % (select greatest(1, count(*) / ${RARE_SESSIONS}) from sessions) = 0
            then ${RARE_WORD}::text end) as text
        from numbered
      ), titles as (
        insert into search_sessions (host, id, words, words_digest, has_text)
        select host, id, (translate(lower(id), '._~-', '    ') || ' ' || text)::tsvector, md5(search), true
        from written
      )
      insert into search_messages (host, id, entry, item, transcript_key, chars, words, text)
      select host, id, 1, 0, 'apptranscript-item-v2:turn_m1:0:0', length(text), text::tsvector, text
      from written`.execute(tx);
    for (const { definition } of indexes) await sql.raw(definition).execute(tx);
    for (const { table, name, definition } of keys) {
      await sql`alter table ${sql.id(table)} add constraint ${sql.id(name)} ${sql.raw(definition)}`.execute(
        tx,
      );
    }
  });
  await sql`vacuum analyze search_sessions, search_messages`.execute(db);
}
