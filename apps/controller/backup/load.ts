// Puts a backup's rows into the schema of this build.
import { sql } from 'kysely';
import { invalidRequest } from '#api/error';
import { MIGRATIONS } from '#migrations/index';
import type { Tx } from '#store/database';
import { applyMigrations } from '#store/migrate';
import { currentTime } from '#store/values';
import { type Archive, type Batch, readArchive, type Summary } from './archive.ts';
import { type Columns, isOwnTable, listForeignKeys, listSequences, listTables } from './catalog.ts';

const SCRATCH_SCHEMA = 'drover_restore';

/** How many ids to skip: more than the original installation can have used since the backup. */
const SKIPPED_IDS = { atOnce: 1_000_000, perSecond: 100 };

type Tables = Map<string, Columns>;

/** Empties the tables, then checks references only after `fill`, so that rows may come in any order. */
async function refill(tx: Tx, fill: (tables: Tables) => Promise<unknown>): Promise<void> {
  const all = await listTables(tx);
  const isScratch = (await currentSchema(tx)) === SCRATCH_SCHEMA;
  const tables = new Map([...all].filter(([name]) => isScratch || isOwnTable(name)));
  const keys = (await listForeignKeys(tx)).filter(({ table }) => tables.has(table));
  const names = [...tables.keys()].map((name) => sql.id(name));
  await sql`truncate ${sql.join(names)}`.execute(tx);
  for (const { table, name } of keys) {
    await sql`alter table ${sql.id(table)} drop constraint ${sql.id(name)}`.execute(tx);
  }
  for (const table of names) await sql`alter table ${table} disable trigger user`.execute(tx);
  await fill(tables);
  for (const table of names) await sql`alter table ${table} enable trigger user`.execute(tx);
  for (const { table, name, definition } of keys) {
    await sql`alter table ${sql.id(table)}
      add constraint ${sql.id(name)} ${sql.raw(definition)}`.execute(tx);
  }
}

async function currentSchema(tx: Tx): Promise<string> {
  const { name } = await tx
    .selectNoFrom(sql<string>`current_schema()`.as('name'))
    .executeTakeFirstOrThrow();
  return name;
}

async function insertBatch(tx: Tx, tables: Tables, { table, columns, rows }: Batch): Promise<void> {
  const values = columns.map((column, index) => {
    const type = tables.get(table)?.get(column);
    if (type) return sql`(saved ->> ${sql.lit(index)})::${sql.raw(type)}`;
    throw invalidRequest(
      `The backup has a column ${table}.${column} that no migration makes. Nothing was written.`,
      'Drop that column from the database, and take the backup again.',
    );
  });
  await sql`insert into ${sql.id(table)} (${sql.join(columns.map((name) => sql.id(name)))})
    overriding system value select ${sql.join(values)}
    from json_array_elements(${JSON.stringify(rows)}::json) saved`.execute(tx);
}

/** Sequences only move forward, because a failed restore does not roll them back. */
async function advanceSequences(
  tx: Tx,
  saved: Record<string, number>,
  skip: number,
): Promise<void> {
  for (const [name, last] of Object.entries(await listSequences(tx))) {
    const wanted = (saved[name] ?? -Infinity) + skip;
    if (wanted <= last) continue;
    await sql`select setval(seqrelid, ${wanted}) from pg_sequence
      where seqrelid = quote_ident(${name})::regclass and seqtypid = 'bigint'::regtype`.execute(tx);
  }
}

function fillFromArchive(tx: Tx, archive: Archive): Promise<void> {
  return refill(tx, (tables) => readArchive(archive, (batch) => insertBatch(tx, tables, batch)));
}

/** Rebuilds the backup's own schema beside the real one, and migrates the rows there. */
async function fillThroughMigrations(
  tx: Tx,
  archive: Archive,
  backup: Summary,
): Promise<Record<string, number>> {
  const [real, scratch] = [sql.id(await currentSchema(tx)), sql.id(SCRATCH_SCHEMA)];
  await sql`create schema ${scratch}; set local search_path = ${scratch}`.execute(tx);
  await applyMigrations(tx, backup.migrations);
  await fillFromArchive(tx, archive);
  await advanceSequences(tx, backup.sequences, 0);
  await applyMigrations(tx);
  const sequences = await listSequences(tx);

  await sql`set local search_path = ${real}`.execute(tx);
  await refill(tx, async (tables) => {
    for (const [table, types] of tables) {
      const columns = sql.join([...types.keys()].map((name) => sql.id(name)));
      await sql`insert into ${sql.id(table)} (${columns}) overriding system value
        select ${columns} from ${scratch}.${sql.id(table)}`.execute(tx);
    }
  });
  await sql`drop schema ${scratch} cascade`.execute(tx);
  return sequences;
}

/**
 * Replaces every row of a migrated database. Sequences skip ahead, so that an id, generation or
 * cursor which a client got after the backup never comes to mean something else.
 */
export async function loadBackup(tx: Tx, archive: Archive, backup: Summary): Promise<void> {
  let { sequences } = backup;
  if (backup.migrations.length === Object.keys(MIGRATIONS).length)
    await fillFromArchive(tx, archive);
  else sequences = await fillThroughMigrations(tx, archive, backup);
  const ageMs = (await currentTime(tx)).getTime() - Date.parse(backup.takenAt);
  const ageSec = Math.max(0, Math.round(ageMs / 1000));
  await advanceSequences(tx, sequences, SKIPPED_IDS.atOnce + ageSec * SKIPPED_IDS.perSecond);
}
