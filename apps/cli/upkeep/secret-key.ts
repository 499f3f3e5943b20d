import { checkSecretKey } from '#access/installation';
import { Sealer } from '#access/sealer';
import { rotateSecretKey } from '#access/secret-key';
import { DroverError, invalidRequest } from '#api/error';
import { note, Output } from '#cli/terminal/output';
import { withDirectStore } from '#controller/direct-store';
import { MIGRATIONS } from '#migrations/index';
import type { Db } from '#store/database';
import { appliedMigrations } from '#store/migrate';
import { settingsInUse } from './store.ts';

/** Another release may seal values in places that this one does not know. */
async function requireOwnSchema(db: Db): Promise<void> {
  const applied = (await appliedMigrations(db)).map(({ name }) => name);
  if (applied.toSorted().join() === Object.keys(MIGRATIONS).toSorted().join()) return;
  throw new DroverError(
    'conflict',
    "The database's schema is not this release's. Nothing was changed.",
    'Rotate with the release that last migrated it.',
  );
}

export async function rotate(options: { json?: boolean }): Promise<void> {
  const settings = settingsInUse();
  const rotation = await withDirectStore(settings, note, async ({ db, secretKeys }) => {
    const sealer = new Sealer(...secretKeys);
    if (sealer.keyIds.length < 2) {
      throw invalidRequest(
        'DROVER_OLD_SECRET_KEY is not set, or is the same as DROVER_SECRET_KEY.',
        'Restart every replica with the new key as DROVER_SECRET_KEY and the old one as ' +
          'DROVER_OLD_SECRET_KEY. Then run this with the same settings.',
      );
    }
    await requireOwnSchema(db);
    await checkSecretKey(db, sealer);
    return rotateSecretKey(db, sealer, settings.timing.silenceMs + settings.timing.leaseMs);
  });
  new Output(options).result(
    rotation,
    `Values re-sealed: ${rotation.resealed}. None needs the old key now.\n` +
      'Take a new backup, then remove the old key. Earlier backups need it, or their passphrase.',
  );
  if (rotation.unopened.length > 0) {
    note(`Neither key opens ${rotation.unopened.length} values. \`drover doctor\` names them.`);
  }
}
