import { type Kysely, sql } from 'kysely';

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table usage_turns (
      fingerprint uuid primary key,
      place uuid not null unique,
      day date not null
    );
    create index on usage_turns (day);

    create table usage_days (
      day date not null,
      host text collate "C" not null,
      incarnation_id uuid not null,
      project text collate "C" not null,
      model text collate "C" not null,
      currency text collate "C" not null,
      labels jsonb not null,
      turns bigint not null,
      input_tokens numeric not null,
      output_tokens numeric not null,
      cache_read_tokens numeric not null,
      total_tokens numeric not null,
      cost numeric not null,
      primary key (day, host, incarnation_id, project, model, currency)
    );

    create table budgets (
      name text collate "C" primary key,
      period text not null,
      amount double precision not null,
      unit text not null,
      selector jsonb not null,
      project text,
      model text,
      period_start date,
      spent double precision not null default 0,
      announced_percent integer not null default 0,
      checked_at timestamptz not null default now()
    );
  `.execute(db);
}
