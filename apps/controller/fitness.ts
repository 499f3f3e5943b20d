import { DroverError, hasCode } from '#api/error';
import { appliedMigrations, refuseIfTooNew } from '#store/migrate';
import type { Services } from './services.ts';

type Stored = Pick<Services, 'db' | 'installation'>;

async function refuseIfRestored({ db, installation }: Stored): Promise<void> {
  const { id } = await db.selectFrom('installation').select('id').executeTakeFirstOrThrow();
  if (id === installation.id) return;
  const message = 'The database has been restored from a backup since this replica started.';
  throw new DroverError('conflict', message, 'Start it again.');
}

/** Follows key rotations, and reports anything that would keep this replica from starting now. */
export async function followInstallation(
  stored: Stored,
  onUnfit: (reason: DroverError) => void,
): Promise<void> {
  try {
    refuseIfTooNew(await appliedMigrations(stored.db));
    await refuseIfRestored(stored);
    await stored.installation.reloadSshKeys();
  } catch (error) {
    if (!hasCode(error, 'conflict', 'forbidden')) throw error;
    onUnfit(error);
  }
}
