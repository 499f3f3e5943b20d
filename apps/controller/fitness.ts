import { DroverError, hasCode } from '#api/error';
import type { Fleet } from '#hosts/context';
import { appliedMigrations, refuseIfTooNew } from '#store/migrate';

async function refuseIfRestored({ db, installation }: Fleet): Promise<void> {
  const { id } = await db.selectFrom('installation').select('id').executeTakeFirstOrThrow();
  if (id === installation.id) return;
  const message = 'The database has been restored from a backup since this replica started.';
  throw new DroverError('conflict', message, 'Start it again.');
}

/** Follows changes of keys, and reports what would keep this replica from starting now. */
export async function followInstallation(
  fleet: Fleet,
  onUnfit: (reason: DroverError) => void,
): Promise<void> {
  try {
    refuseIfTooNew(await appliedMigrations(fleet.db));
    await refuseIfRestored(fleet);
    await fleet.installation.reloadSshKeys();
  } catch (error) {
    if (!hasCode(error, 'conflict', 'forbidden')) throw error;
    onUnfit(error);
  }
}
