import { type Kysely, sql } from 'kysely';
import { DroverError } from '#api/error';
import { MIGRATIONS } from '#migrations/index';
import { lockUntilCommit, openDatabase } from './database.ts';

const MIGRATION_TIMEOUT_MS = 30 * 60_000;

/**
 * Applies missing migrations in one transaction and returns their names. Kysely's own migrator
 * takes a session lock, which a transaction-pooling PgBouncer would strand.
 */
export async function migrate(url: string): Promise<string[]> {
  const db = openDatabase(url, { queryTimeoutMs: MIGRATION_TIMEOUT_MS });
  try {
    return await db.transaction().execute(async (tx) => {
      await lockUntilCommit(tx, 'migrations');
      await sql`create table if not exists migrations (
        name text primary key, applied_at timestamptz not null default now())`.execute(tx);
      const { rows } = await sql<{ name: string }>`select name from migrations`.execute(tx);
      const applied = rows.map((row) => row.name);

      const unknown = applied.find((name) => !(name in MIGRATIONS));
      if (unknown !== undefined) {
        throw new DroverError(
          'conflict',
          `The database has migration ${unknown}, which this build does not know.`,
          'Run the newer Drover that wrote it.',
        );
      }
      const missing = Object.entries(MIGRATIONS).filter(([name]) => !applied.includes(name));
      for (const [name, up] of missing) {
        await up(tx as unknown as Kysely<unknown>);
        await sql`insert into migrations (name) values (${name})`.execute(tx);
      }
      return missing.map(([name]) => name);
    });
  } finally {
    await db.destroy();
  }
}
