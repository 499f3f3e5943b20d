import type { Writable } from 'node:stream';
import { sql } from 'kysely';
import { SSH_KEY_PURPOSE, wrongSecretKey } from '#access/installation';
import { countSealed } from '#access/sealed-columns';
import { Sealer, secretKeyId } from '#access/sealer';
import { DroverError, invalidRequest } from '#api/error';
import manifest from '#package' with { type: 'json' };
import { type Db, tryShareUntilCommit, type Tx } from '#store/database';
import { appliedMigrations, MIGRATIONS_LOCK, unknownMigrations } from '#store/migrate';
import { tablesHolding } from '#store/tables';
import {
  type Batch,
  type End,
  FORMAT,
  type Header,
  type Summary,
  writeArchive,
} from './archive.ts';
import { beginBulkWork, type Columns, isOwnTable, listSequences, listTables } from './catalog.ts';
import type { Lock } from './encryption.ts';
import { lockKeys } from './passphrase.ts';

const BATCH_BYTES = 4 * 1024 * 1024;
const MAX_BATCH_ROWS = 2000;

export interface BackupOptions {
  secretKeys: [string, ...string[]];
  /** Without one, the backup is encrypted under the secret key, and does not include it. */
  passphrase: string | undefined;
}

async function rowsPerBatch(tx: Tx, table: string, columns: Columns): Promise<number> {
  const sizes = [...columns].map(([name, type]) => {
    const value = type === 'bytea' ? sql.id(name) : sql`${sql.id(name)}::text`;
    return sql`coalesce(octet_length(${value}), 0)`;
  });
  const { rows } = await sql<{ widest: number | null }>`
    select max(${sql.join(sizes, sql` + `)}) as widest from ${sql.id(table)}`.execute(tx);
  return Math.min(Math.ceil(BATCH_BYTES / (rows[0]?.widest || 1)), MAX_BATCH_ROWS);
}

async function* batchesOf(tx: Tx, table: string, types: Columns): AsyncIterable<Batch> {
  const columns = [...types.keys()];
  const count = sql.lit(await rowsPerBatch(tx, table, types));
  const texts = columns.map((name) => sql`${sql.id(name)}::text`);
  await sql`declare backup no scroll cursor for
    select ${sql.join(texts)} from ${sql.id(table)}`.execute(tx);
  for (;;) {
    const { rows } = await sql<Record<string, string | null>>`fetch ${count} from backup`.execute(
      tx,
    );
    if (rows.length === 0) break;
    yield { table, columns, rows: rows.map((row) => columns.map((name) => row[name])) };
  }
  await sql`close backup`.execute(tx);
}

async function knownMigrations(tx: Tx): Promise<string[]> {
  if (!(await tryShareUntilCommit(tx, MIGRATIONS_LOCK))) {
    const message = 'The database is being migrated or restored.';
    throw new DroverError('conflict', message, 'Try again when that has finished.');
  }
  const names = (await appliedMigrations(tx)).map(({ name }) => name);
  const [unknown] = unknownMigrations(names);
  if (unknown === undefined) return names;
  throw new DroverError(
    'conflict',
    `The database has migration ${unknown}, so Drover ${manifest.version} might miss part of it.`,
    'Take the backup with the newer release.',
  );
}

async function headerOf(
  tx: Tx,
  { secretKeys, passphrase }: BackupOptions,
): Promise<{ header: Header; lock: Lock; unopened: string[] }> {
  const migrations = await knownMigrations(tx);
  const installation =
    migrations.length > 0 &&
    (await tx
      .selectFrom('installation')
      .select(['id', sql<Date>`now()`.as('now')])
      .executeTakeFirst());
  if (!installation) {
    const next = 'Run this with the settings of a replica.';
    throw invalidRequest('No Drover has used this database.', next);
  }
  const { byKey, unopened } = await countSealed(tx, new Sealer(...secretKeys));
  // No replica could start on such a backup, whatever else the keys open.
  if (unopened.includes(SSH_KEY_PURPOSE)) throw wrongSecretKey();
  const used = secretKeys.filter((key) => byKey.has(secretKeyId(key)));
  const header: Header = {
    droverBackup: FORMAT,
    version: manifest.version,
    takenAt: installation.now.toISOString(),
    installation: installation.id,
    migrations,
    secretKeyIds: [...byKey.keys()],
    lockedKeys: passphrase === undefined ? undefined : lockKeys(used, passphrase),
  };
  // During a rotation, the newest of the keys that a restore needs anyway.
  const lock: Lock =
    passphrase === undefined
      ? { kind: 'secretKey', secret: used[0]! }
      : { kind: 'passphrase', secret: passphrase };
  return { header, lock, unopened };
}

/**
 * Writes one snapshot, and blocks nothing but a migration. `leftOut` names others' tables, and
 * `unopened` the values that none of the keys opens.
 */
export function takeBackup(
  db: Db,
  options: BackupOptions,
  destination: Writable,
): Promise<Summary & { leftOut: string[]; unopened: string[] }> {
  const snapshot = db.transaction().setIsolationLevel('repeatable read').setAccessMode('read only');
  return snapshot.execute(async (tx) => {
    await beginBulkWork(tx);
    const { header, lock, unopened } = await headerOf(tx, options);
    const tables = await listTables(tx);
    const end: End = { totalRows: 0, sequences: await listSequences(tx) };
    const kept = tablesHolding('state', 'bookkeeping');

    async function* entries(): AsyncIterable<Header | Batch | End> {
      yield header;
      for (const [table, columns] of tables) {
        if (!kept.includes(table)) continue;
        for await (const batch of batchesOf(tx, table, columns)) {
          end.totalRows += batch.rows.length;
          yield batch;
        }
      }
      yield end;
    }
    await writeArchive(entries(), lock, destination);
    const leftOut = [...tables.keys()].filter((name) => !isOwnTable(name));
    return { ...header, ...end, leftOut, unopened };
  });
}
