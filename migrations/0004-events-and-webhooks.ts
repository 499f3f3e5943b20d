import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table events
      drop column transaction_id,
      add column position bigint,
      add column mark text not null default left(gen_random_uuid()::text, 8),
      add column token_id uuid,
      add column incarnation_id uuid,
      add column last_labels jsonb;

    update events set
      position = earlier.position,
      request_id = coalesce(request_id, gen_random_uuid()::text),
      incarnation_id = case when earlier.id >= coalesce(earlier.added_id, 0)
        then (select incarnation_id from hosts where name = events.host) end
    from (
      select id, row_number() over (order by id) as position,
        max(id) filter (where type = 'host.added') over (partition by host) as added_id
      from events
    ) earlier where earlier.id = events.id;

    create unique index on events (position);
    create index on events (host, position);
    create index on events (type, position);
    create index on events (request_id);
    create index on events ((data ->> 'id')) where type like 'operation.%';
    create index on events (incarnation_id) where last_labels is not null;

    -- Runs inside COMMIT, and Postgres frees the lock only once the commit is visible. So positions
    -- appear in order and without gaps, and no client can stall while it holds the lock.
    create function place_event() returns trigger language plpgsql as $$
    begin
      perform pg_advisory_xact_lock(hashtextextended('drover:events', 0));
      update events set
        position = (select coalesce(max(position), 0) + 1 from events),
        request_id = coalesce(request_id, gen_random_uuid()::text),
        (incarnation_id, last_labels) = (
          select hosts.incarnation_id, case when new.type = 'host.removed' then hosts.labels end
          from hosts where hosts.name = new.host)
      where id = new.id;
      return null;
    end $$;
    -- A row that is being restored has its position already.
    create constraint trigger place_event after insert on events deferrable initially deferred
      for each row when (new.position is null) execute function place_event();

    create table webhooks (
      id uuid primary key,
      owner_id uuid not null references tokens on delete cascade,
      url text not null,
      description text not null,
      types text[] not null,
      selector jsonb not null,
      sealed_secrets bytea not null,
      overlap_ends_at timestamptz,
      paused boolean not null default false,
      position bigint not null,
      claims bigint not null default 0,
      lease_expires_at timestamptz not null default now(),
      created_at timestamptz not null default now()
    );
    create index on webhooks (owner_id);

    create table webhook_deliveries (
      id uuid primary key default gen_random_uuid(),
      serial bigint generated always as identity,
      webhook_id uuid not null references webhooks on delete cascade,
      event_id bigint not null references events on delete cascade,
      state text not null default 'pending',
      round integer not null default 1,
      failures integer not null default 0,
      attempts jsonb not null default '[]',
      attempt_count integer not null default 0,
      due_at timestamptz not null default now(),
      deadline timestamptz not null,
      created_at timestamptz not null default now()
    );
    create index on webhook_deliveries (webhook_id, serial);
    create index on webhook_deliveries (webhook_id, due_at, serial) where state = 'pending';
    create index on webhook_deliveries (event_id);
    create index on webhook_deliveries (created_at);
  `.execute(db);
}
