import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create index on sessions ((-updated_sec), (-created_sec));
    create index on sessions ((-created_sec));
    create index on sessions (created_sec);

    alter table installation add column marks_since timestamptz not null default now();

    create table pin_sections (
      id uuid primary key default gen_random_uuid(),
      name text not null,
      folded_name text collate "C" not null unique
    );
    create table session_marks (
      host text collate "C" not null,
      id text collate "C" not null,
      archived boolean,
      pin_section_id uuid references pin_sections on delete set null,
      seen_through_ms bigint,
      unread boolean not null default false,
      touched_at timestamptz not null default now(),
      primary key (host, id)
    );
    create index on session_marks (pin_section_id) where pin_section_id is not null;
    create table project_marks (
      project_key text collate "C" not null,
      host text collate "C" not null,
      favorite boolean not null default false,
      archived boolean not null default false,
      touched_at timestamptz not null default now(),
      primary key (project_key, host)
    );

    -- Filled by a trigger, so that no writer can forget it, an earlier release included.
    create table session_changes (
      serial bigint generated always as identity primary key,
      host text collate "C" not null,
      id text collate "C" not null
    );
    create function note_session_change() returns trigger language plpgsql as $$
    begin
      insert into session_changes (host, id)
        values (coalesce(new.host, old.host), coalesce(new.id, old.id));
      return null;
    end $$;
    create trigger session_came_or_went after insert or delete on sessions
      for each row execute function note_session_change();
    create trigger session_changed after update on sessions for each row
      when (old.thread <> new.thread or old.incarnation_id <> new.incarnation_id)
      execute function note_session_change();
    insert into session_changes (host, id) select host, id from sessions order by live, host, id;

    create table navigation_hosts (
      name text collate "C" primary key,
      incarnation_id uuid not null,
      labels jsonb not null,
      online boolean not null,
      live integer not null default 0,
      working integer not null default 0,
      needs_you integer not null default 0,
      errors integer not null default 0
    );
    create table navigation_rows (
      host text collate "C" not null,
      id text collate "C" not null,
      incarnation_id uuid not null,
      project_key text collate "C" not null,
      project_dir text not null,
      parent_id text collate "C",
      tier text,
      retier_sec bigint,
      updated_sec bigint not null,
      running boolean not null,
      urgency smallint,
      is_test boolean not null,
      pin_section_id uuid,
      value jsonb not null,
      primary key (host, id)
    );
    create index on navigation_rows (project_key, tier, updated_sec desc, host, id);
    create index on navigation_rows (host, project_key);
    create index on navigation_rows (host) where running;
    create index on navigation_rows (urgency, updated_sec desc, host, id) where urgency is not null;
    create index on navigation_rows (urgency, updated_sec, host, id) where urgency <= 2;
    create index on navigation_rows (pin_section_id, updated_sec desc, host, id)
      where pin_section_id is not null;
    create index on navigation_rows (retier_sec) where retier_sec is not null;

    create table navigation_tallies (
      project_key text collate "C" not null,
      host text collate "C" not null,
      name text collate "C" not null,
      dir text collate "C" not null,
      current integer not null,
      recent integer not null,
      archived integer not null,
      tests integer not null,
      working integer not null,
      attention integer not null,
      urgency smallint,
      primary key (project_key, host)
    );
    create index on navigation_tallies (host);

    create table navigation_views (
      id uuid primary key default gen_random_uuid(),
      selector jsonb not null unique,
      built boolean not null default false,
      sequence bigint not null default 0,
      serial bigint not null default 0,
      used_at timestamptz not null default now()
    );
    create table navigation_resources (
      view_id uuid not null references navigation_views on delete cascade,
      kind text not null,
      key text collate "C" not null,
      revision bigint not null,
      catalog text,
      sort_name text collate "C",
      value jsonb,
      gone_at timestamptz,
      primary key (view_id, kind, key)
    );
    create index on navigation_resources (view_id, catalog, sort_name, key) where catalog is not null;
    create index on navigation_resources (gone_at) where gone_at is not null;
    create table navigation_log (
      view_id uuid not null references navigation_views on delete cascade,
      serial bigint not null,
      invalidated jsonb,
      attention jsonb,
      primary key (view_id, serial)
    );

    create table inbox_items (
      host text collate "C" not null,
      id text collate "C" not null,
      key text collate "C" not null,
      since_ms bigint not null,
      need jsonb not null,
      primary key (host, id, key)
    );
    create index on inbox_items (since_ms, host, id, key);
  `.execute(db);
}
