import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { secretKeyId } from '#access/sealer';
import { DroverError, invalidRequest } from '#api/error';
import { note, Output } from '#cli/terminal/output';
import { askSecret } from '#cli/terminal/prompt';
import { removingAfter } from '#cli/terminal/temporary';
import { checkPassphrase } from '#controller/backup/passphrase';
import { takeBackup } from '#controller/backup/take';
import { DataFile } from '#controller/data-dir';
import { withDirectStore } from '#controller/direct-store';
import type { Settings } from '#controller/settings';
import { givenPassphrase, type PassphraseOption, settingsInUse } from './store.ts';

export interface BackupOptions extends PassphraseOption {
  json?: boolean;
  withoutKey?: boolean;
  force?: boolean;
}

async function choosePassphrase(options: BackupOptions): Promise<string | undefined> {
  if (options.withoutKey) return undefined;
  const given = givenPassphrase(options);
  const asks = given === undefined && process.stdin.isTTY;
  const question = 'Passphrase (with none, only the secret key opens the backup): ';
  const passphrase = asks ? (await askSecret(question)).trim() : given;
  if (!passphrase) return undefined;
  checkPassphrase(passphrase);
  if (!asks || (await askSecret('The same again: ')).trim() === passphrase) return passphrase;
  throw invalidRequest('The two passphrases differ.', 'Run the command again.');
}

async function checkDestination(file: string, { force, json }: BackupOptions): Promise<void> {
  if (file === '-') {
    if (!process.stdout.isTTY && !json) return;
    throw invalidRequest(
      `A backup cannot share standard output with ${json ? '--json' : 'a terminal'}.`,
      'Name a file, or redirect the output. `docker compose exec` needs -T for that.',
    );
  }
  const found = await stat(file).catch(() => undefined);
  if (found && !found.isFile()) {
    throw invalidRequest(
      `${file} is not a regular file.`,
      'Name a file, or - for standard output.',
    );
  }
  if (!found?.size || force) return;
  throw new DroverError('conflict', `${file} exists.`, 'Name another file, or add --force.');
}

/** The file appears only when it is whole and on disk. */
function intoFile<Result>(file: string, write: (to: Writable) => Promise<Result>): Promise<Result> {
  const partial = `${file}.${process.pid}.partial`;
  return removingAfter(partial, async () => {
    const stream = createWriteStream(partial, { flags: 'wx', mode: 0o600, flush: true });
    try {
      await once(stream, 'open');
      const result = await write(stream);
      await rename(partial, file);
      return result;
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (!syscall) throw error;
      const next = 'Check that its directory exists, is writable and has room.';
      throw invalidRequest(`Cannot write ${file} (${code}).`, next);
    } finally {
      stream.destroy();
    }
  });
}

/** Where the secret key is kept, then the old one. */
function keyNames({ stores, dataDir }: Settings): string[] {
  return [
    stores.secretKey ? 'DROVER_SECRET_KEY' : join(dataDir, DataFile.secretKey),
    stores.oldSecretKey ? 'DROVER_OLD_SECRET_KEY' : join(dataDir, DataFile.oldSecretKey),
  ];
}

export async function backup(file: string, options: BackupOptions): Promise<void> {
  const settings = settingsInUse();
  await checkDestination(file, options);
  const passphrase = await choosePassphrase(options);
  const { takenAt, totalRows, needed, leftOut, unopened } = await withDirectStore(
    settings,
    note,
    async ({ db, secretKeys }) => {
      const write = (to: Writable): ReturnType<typeof takeBackup> =>
        takeBackup(db, { secretKeys, passphrase }, to);
      const taken = await (file === '-' ? write(process.stdout) : intoFile(file, write));
      // Until a rotation has re-sealed the values, only the old key is needed.
      const needed = keyNames(settings).filter((_, index) => {
        const key = secretKeys[index];
        return key !== undefined && taken.secretKeyIds.includes(secretKeyId(key));
      });
      return { ...taken, needed };
    },
    { onlyReads: true },
  );

  const includesKey = passphrase !== undefined;
  const withKey = includesKey
    ? ', with the secret key, encrypted under your passphrase'
    : ', encrypted under the secret key';
  const done = `Backed up ${totalRows} rows as of ${takenAt}${withKey}.`;
  if (file === '-') note(done);
  else new Output(options).result({ file, takenAt, rows: totalRows, includesKey }, done);
  if (leftOut.length > 0) note(`Left out tables that are not Drover's: ${leftOut.join(', ')}.`);
  if (unopened.length > 0) {
    note(
      `\nWARNING: THE SECRET KEY DOES NOT OPEN ${unopened.length} OF THIS BACKUP'S VALUES, SO A RESTORE WOULD LOSE THEM.\n` +
        'During a rotation, take it again with both keys. Otherwise `drover doctor` names them.',
    );
  }
  if (includesKey) return;
  note(
    '\nWARNING: THIS BACKUP DOES NOT INCLUDE THE SECRET KEY, AND CANNOT BE RESTORED WITHOUT IT.\n' +
      `Keep a copy of ${needed.join(' and ')} separately, away from this machine.\n` +
      'To include the key, set DROVER_BACKUP_PASSPHRASE or give --passphrase-file.',
  );
}
