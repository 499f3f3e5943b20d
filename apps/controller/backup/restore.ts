import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { reseal } from '#access/sealed-columns';
import type { Sealer } from '#access/sealer';
import { SYSTEM } from '#api/actor';
import { DroverError } from '#api/error';
import { finishOperation, selectOperations } from '#deploys/records';
import { recordEvent } from '#events/log';
import manifest from '#package' with { type: 'json' };
import { pauseRestoredRollouts } from '#rollouts/control';
import { pauseRestoredSchedules } from '#schedules/records';
import { type Db, lockUntilCommit, type Tx } from '#store/database';
import {
  appliedMigrations,
  applyMigrations,
  MIGRATIONS_LOCK,
  unknownMigrations,
} from '#store/migrate';
import { TABLES, tablesHolding } from '#store/tables';
import { NOW } from '#store/values';
import type { Archive, Summary } from './archive.ts';
import { beginBulkWork, listTables } from './catalog.ts';
import { loadBackup } from './load.ts';
import { type RestoredAccess, settleAccess, type TokenChoice } from './suspend.ts';

export interface RestoreOptions {
  archive: Archive;
  /** What `readArchive` found there. */
  backup: Summary;
  /** Opens the backup's values, and seals with the key of the replicas that will serve them. */
  sealer: Sealer;
  tokens: TokenChoice;
}

export interface Restored extends RestoredAccess {
  installation: string;
  hosts: number;
  interruptedOperations: number;
  pausedSchedules: number;
}

export function refuseIfNewer({ migrations, version }: Summary): void {
  const [unknown] = unknownMigrations(migrations);
  if (unknown === undefined) return;
  throw new DroverError(
    'conflict',
    `The backup has migration ${unknown}, which Drover ${manifest.version} does not know. Nothing was written.`,
    `Restore it with Drover ${version} or later.`,
  );
}

function inUse(why: string, next: string): DroverError {
  return new DroverError('conflict', `The database is in use: ${why}. Nothing was written.`, next);
}

/** A database on which replicas have only started and stopped does not count as in use. */
async function refuseIfInUse(tx: Tx): Promise<void> {
  const applied = (await appliedMigrations(tx)).map(({ name }) => name);
  if (applied.length === 0) return;
  const elsewhere = 'Restore into a new database, data directory or compose stack.';
  if (unknownMigrations(applied).length > 0)
    throw inUse('a newer release has migrated it', elsewhere);

  const present = await listTables(tx);
  const filled: string[] = [];
  for (const table of tablesHolding('state').filter((name) => present.has(name))) {
    const { rows } = await sql`select 1 from ${sql.id(table)} limit 1`.execute(tx);
    if (rows.length > 0) filled.push(table);
  }
  if (filled.length > 0) throw inUse(`it has rows in ${filled.join(', ')}`, elsewhere);

  const running = await tx
    .selectFrom('replicas')
    .select('name')
    .where('expires_at', '>', NOW)
    .orderBy('name')
    .execute();
  if (running.length === 0) return;
  throw inUse(
    `replicas are running (${running.map(({ name }) => name).join(', ')})`,
    'Stop every replica, then restore. One that was killed counts until its lease lapses.',
  );
}

async function interruptOperations(tx: Tx): Promise<number> {
  const unfinished = await selectOperations(tx, SYSTEM).where('result', 'is', null).execute();
  for (const operation of unfinished) {
    const { host } = operation;
    await finishOperation(tx, operation, { host, epoch: 0 }, 'interrupted', {
      ok: false,
      errorCode: 'outcome_unknown',
      message:
        'Drover was restored from a backup that was taken during this operation. ' +
        `The outcome is unknown; \`drover host plan ${host}\` shows what it runs.`,
    });
  }
  return unfinished.length;
}

/** Turns the copied rows into an installation of their own, which assumes nothing about hosts. */
async function settle(tx: Tx, { backup, tokens }: RestoreOptions): Promise<Restored> {
  // With a new id, neither this installation nor the original can change the other's hosts.
  const installation = randomUUID();
  await tx.updateTable('installation').set({ id: installation }).execute();
  await tx.updateTable('hosts').set({ online: false, watcher_id: null }).execute();
  const hosts = await tx
    .selectFrom('hosts')
    .select('name')
    .where('removed_at', 'is', null)
    .execute();
  const access = await settleAccess(tx, tokens);
  await recordEvent(tx, SYSTEM, {
    type: 'installation.restored',
    data: { installation, from: backup.installation, takenAt: backup.takenAt, ...access },
  });
  await pauseRestoredRollouts(tx);
  return {
    installation,
    hosts: hosts.length,
    interruptedOperations: await interruptOperations(tx),
    pausedSchedules: await pauseRestoredSchedules(tx),
    ...access,
  };
}

/** One transaction: a restore that fails or is killed leaves the database as it was. */
export function restoreBackup(db: Db, options: RestoreOptions): Promise<Restored> {
  return db.transaction().execute(async (tx) => {
    await beginBulkWork(tx);
    // Also checked before taking the locks, which would block the replicas of a database in use.
    await refuseIfInUse(tx);
    await lockUntilCommit(tx, MIGRATIONS_LOCK);
    await applyMigrations(tx);
    await sql`lock table ${sql.join(Object.keys(TABLES).map((name) => sql.id(name)))}`.execute(tx);
    await refuseIfInUse(tx);

    await loadBackup(tx, options.archive, options.backup);
    await reseal(tx, options.sealer);
    return settle(tx, options);
  });
}
