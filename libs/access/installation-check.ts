import { sql } from 'kysely';
import { DroverError, hasCode } from '#api/error';
import { CachedQuery } from '#store/cached-query';
import type { Db } from '#store/database';
import { appliedMigrations, refuseIfTooNew } from '#store/migrate';
import type { Timer } from '#work/worker';
import type { Installation } from './installation.ts';

/** Names no column, since a newer schema may have others. */
const STATE = sql`select installation::text from installation
  union all select migrations::text from migrations`;

async function refuseIfRestored(db: Db, installation: Installation): Promise<void> {
  const { id } = await db.selectFrom('installation').select('id').executeTakeFirstOrThrow();
  if (id === installation.id) return;
  const message = 'The database has been restored from a backup since this replica started.';
  throw new DroverError('conflict', message, 'Start it again.');
}

/** Follows key rotations, and reports anything that would keep this replica from starting now. */
export function installationTimer(
  db: Db,
  installation: Installation,
  onUnfit: (reason: DroverError) => void,
): Timer {
  const state = new CachedQuery(db, STATE, async () => {
    try {
      refuseIfTooNew(await appliedMigrations(db));
      await refuseIfRestored(db, installation);
      await installation.reloadSshKeys();
    } catch (error) {
      if (!hasCode(error, 'conflict', 'forbidden')) throw error;
      onUnfit(error);
    }
  });
  return { name: 'installation', when: state.isStale, run: state.refresh };
}
