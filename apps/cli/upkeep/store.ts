import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { invalidRequest } from '#api/error';
import { secretSetting } from '#controller/secret-files';
import { readSettings, type Settings } from '#controller/settings';

export interface PassphraseOption {
  passphraseFile?: string;
}

/** A replica's settings, for a command that must not make an empty database by mistake. */
export function settingsInUse(): Settings {
  const settings = readSettings(process.env);
  const { stores, dataDir } = settings;
  if (stores.databaseUrl !== undefined || existsSync(join(dataDir, 'postgres'))) return settings;
  throw invalidRequest(
    `DATABASE_URL is not set, and ${dataDir} holds no database.`,
    'Run this with the settings of a replica.',
  );
}

export function givenPassphrase({ passphraseFile }: PassphraseOption): string | undefined {
  const env = passphraseFile ? { DROVER_BACKUP_PASSPHRASE_FILE: passphraseFile } : process.env;
  return secretSetting(env, 'DROVER_BACKUP_PASSPHRASE');
}
