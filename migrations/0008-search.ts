import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create index on sessions (live, updated_sec, host, id);
    create index on sessions (host, live, updated_sec, id);

    create table search_sessions (
      host text collate "C" not null,
      id text collate "C" not null,
      words tsvector not null,
      words_digest text not null default '',
      stamp text not null default '',
      transcript text not null default '',
      through_entry bigint not null default 0,
      has_text boolean not null default false,
      primary key (host, id),
      foreign key (host, id) references sessions on delete cascade
    );
    -- Roughly, so that an offline host's sessions are found. Its watcher redoes them.
    insert into search_sessions (host, id, words)
      select host, id, array_to_tsvector(array(
        select left(word, 64) from regexp_split_to_table(search, '[[:space:][:punct:]]+') word
        where word <> ''))
      from sessions;

    create table search_messages (
      host text collate "C" not null,
      id text collate "C" not null,
      entry bigint not null,
      item bigint not null,
      transcript_key text not null,
      chars integer not null,
      words tsvector not null,
      text text not null,
      primary key (host, id, entry, item),
      foreign key (host, id) references search_sessions on delete cascade
    );

    -- Every search reads the whole pending list, so it is kept short.
    create index search_sessions_words on search_sessions using gin (words)
      with (gin_pending_list_limit = 256);
    create index search_messages_words on search_messages using gin (words)
      with (gin_pending_list_limit = 256);
  `.execute(db);
}
