import { setTimeout as delay } from 'node:timers/promises';
import { type Kysely, sql } from 'kysely';
import pg from 'pg';
import { DroverError } from '#api/error';
import { MIGRATIONS, REQUIRES } from '#migrations/index';
import manifest from '#package' with { type: 'json' };
import { type Db, lockUntilCommit, openDatabase, type Tx } from './database.ts';
import { Deadlock } from './pool.ts';
import { refuseIfCannotCreate, refuseIfNotUtf8 } from './requirements.ts';

/** For statements whose time grows with the data. */
export const BULK_TIMEOUT_MS = 30 * 60_000;
export const MIGRATIONS_LOCK = 'migrations';

/** Under Postgres's deadlock timeout, so that a migration gives way before a request does. */
const TABLE_LOCK_WAIT_MS = 500;
const TABLE_LOCK_ATTEMPTS = 60;
const LOCK_NOT_TAKEN = '55P03';
const NOT_PERMITTED = '42501';

export interface AppliedMigration {
  name: string;
  /** A build that lacks this migration cannot work on the schema. */
  requires: string | null;
}

export async function appliedMigrations(db: Db | Tx): Promise<AppliedMigration[]> {
  const found = await sql<{ made: boolean }>`select exists (select from pg_tables
    where schemaname = current_schema() and tablename = 'migrations') as made`.execute(db);
  if (!found.rows[0]?.made) return [];
  // Through JSON, because the earliest schemas have no such column.
  const { rows } = await sql<AppliedMigration>`select name, to_jsonb(migrations) ->> 'requires'
    as requires from migrations order by name`.execute(db);
  return rows;
}

export function unknownMigrations(names: string[]): string[] {
  return names.filter((name) => !Object.hasOwn(MIGRATIONS, name));
}

/** A newer schema is fine, unless a migration has marked it as too new for this build. */
export function refuseIfTooNew(applied: AppliedMigration[]): void {
  const mark = applied.find(({ requires }) => requires && !Object.hasOwn(MIGRATIONS, requires));
  if (!mark) return;
  throw new DroverError(
    'conflict',
    `The database's schema is too new for Drover ${manifest.version}: migration ${mark.name} ` +
      `needs a release that has ${mark.requires}.`,
    'Run a newer release, or restore a backup from before the upgrade into an empty database.',
  );
}

function missingFrom(applied: AppliedMigration[]): string[] {
  return Object.keys(MIGRATIONS).filter((name) => !applied.some((row) => row.name === name));
}

/** Applies the missing migrations, or those among `only`. The caller holds `MIGRATIONS_LOCK`. */
export async function applyMigrations(tx: Tx, only?: string[]): Promise<string[]> {
  const applied = await appliedMigrations(tx);
  refuseIfTooNew(applied);
  await refuseIfNotUtf8(tx);
  await refuseIfCannotCreate(tx);
  await sql`create table if not exists migrations (
    name text primary key, applied_at timestamptz not null default now())`.execute(tx);
  const missing = missingFrom(applied).filter((name) => only?.includes(name) ?? true);
  for (const name of missing) {
    await MIGRATIONS[name]?.(tx as unknown as Kysely<unknown>);
    await sql`insert into migrations (name) values (${name})`.execute(tx);
    if (!REQUIRES[name]) continue;
    await sql`update migrations set requires = ${REQUIRES[name]} where name = ${name}`.execute(tx);
  }
  return missing;
}

/** Waits only briefly for each table and then retries, because all queries queue behind a waiting migration. */
async function migrateBetweenQueries(db: Db): Promise<string[]> {
  for (let attempt = 1; attempt <= TABLE_LOCK_ATTEMPTS; attempt++) {
    try {
      return await db.transaction().execute(async (tx) => {
        await lockUntilCommit(tx, MIGRATIONS_LOCK);
        await sql`set local lock_timeout = ${sql.lit(TABLE_LOCK_WAIT_MS)}`.execute(tx);
        return applyMigrations(tx);
      });
    } catch (error) {
      const waitedTooLong = error instanceof pg.DatabaseError && error.code === LOCK_NOT_TAKEN;
      if (!waitedTooLong && !(error instanceof Deadlock)) throw error;
      await delay(TABLE_LOCK_WAIT_MS * 3);
    }
  }
  throw new DroverError(
    'timed_out',
    'The database was not migrated, because a long transaction is using its tables.',
    'Find it in pg_stat_activity, such as a pg_dump. Start Drover again when it has ended.',
  );
}

/**
 * Applies missing migrations in one transaction and returns their names. Kysely's own migrator
 * takes a session lock, which a transaction-pooling PgBouncer would strand.
 */
export async function migrate(url: string): Promise<string[]> {
  const db = openDatabase(url, { queryTimeoutMs: BULK_TIMEOUT_MS });
  try {
    await refuseIfNotUtf8(db);
    // Checked without the lock first, so that a backup does not keep a replica from starting.
    const applied = await appliedMigrations(db);
    refuseIfTooNew(applied);
    return missingFrom(applied).length > 0 ? await migrateBetweenQueries(db) : [];
  } catch (error) {
    if (!(error instanceof pg.DatabaseError && error.code === NOT_PERMITTED)) throw error;
    throw new DroverError(
      'conflict',
      `The role in DATABASE_URL lacks a right that Drover needs: ${error.message}.`,
      "Connect as the role that owns Drover's tables, or make this role a member of that one.",
    );
  } finally {
    await db.destroy();
  }
}
