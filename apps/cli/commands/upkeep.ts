// These commands load their code when they run, so that the others start quickly.
import { type Command, Option } from 'commander';
import type { BackupOptions } from '#cli/upkeep/backup';
import type { RestoreOptions } from '#cli/upkeep/restore';
import { addCommand, examples, type JsonOption } from './options.ts';

const DIRECT = "\nIt works on the database itself, so run it with the server's settings.";

function passphraseOption(): Option {
  const about = 'as DROVER_BACKUP_PASSPHRASE_FILE (default: DROVER_BACKUP_PASSPHRASE, or ask)';
  return new Option('--passphrase-file <file>', about);
}

export function addUpkeepCommands(program: Command): void {
  addCommand(program, 'backup <file>', 'write an encrypted backup while serving; - is stdout')
    .addOption(passphraseOption())
    .addOption(
      new Option(
        '--without-key',
        'encrypt it under the secret key, and leave that key out',
      ).conflicts('passphraseFile'),
    )
    .option('--force', 'replace the file if it exists')
    .addHelpText('after', DIRECT)
    .addHelpText('after', examples('drover backup drover.backup'))
    .action(async (file: string, options: BackupOptions) => {
      await (await import('#cli/upkeep/backup')).backup(file, options);
    });

  addCommand(program, 'restore <file>', 'restore a backup into an unused database; - is stdin')
    .addOption(passphraseOption())
    .option('--revoke-tokens', "revoke the backup's tokens for good (default: suspend them)")
    .addOption(
      new Option('--keep-tokens', 'suspend nothing: what was revoked since works again').conflicts(
        'revokeTokens',
      ),
    )
    .option('--check', 'only check that the backup is whole and that its key is at hand')
    .addHelpText('after', DIRECT)
    .addHelpText('after', examples('drover restore drover.backup'))
    .action(async (file: string, options: RestoreOptions) => {
      await (await import('#cli/upkeep/restore')).restore(file, options);
    });

  const secretKey = program.command('secret-key').description('the key that seals stored secrets');
  addCommand(secretKey, 'rotate', 're-seal from DROVER_OLD_SECRET_KEY to DROVER_SECRET_KEY')
    .addHelpText('after', `${DIRECT} Every replica must have both keys first.`)
    .addHelpText('after', examples('drover secret-key rotate'))
    .action(async (options: JsonOption) => {
      await (await import('#cli/upkeep/secret-key')).rotate(options);
    });
}
