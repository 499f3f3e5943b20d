import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Sealer, secretKeyId } from '#access/sealer';
import { DroverError, invalidRequest } from '#api/error';
import { unreadable } from '#cli/terminal/input';
import { note, Output } from '#cli/terminal/output';
import { askSecret } from '#cli/terminal/prompt';
import { inTemporaryDirectory } from '#cli/terminal/temporary';
import { type Archive, openArchive, readArchive, type Summary } from '#controller/backup/archive';
import { unlockKeys } from '#controller/backup/passphrase';
import { refuseIfNewer, restoreBackup, type Restored } from '#controller/backup/restore';
import { DataFile, readDataFile } from '#controller/data-dir';
import { withDirectStore } from '#controller/direct-store';
import { readSettings, type Settings } from '#controller/settings';
import { givenPassphrase, type PassphraseOption } from './store.ts';

const PIPE_TIMEOUT_MS = 6 * 60 * 60_000;

export interface RestoreOptions extends PassphraseOption {
  json?: boolean;
  check?: boolean;
  revokeTokens?: boolean;
  keepTokens?: boolean;
}

/** A backup is read twice, so one from a pipe is first copied to a file. */
async function asFile(file: string, use: (path: string) => Promise<void>): Promise<void> {
  if (file === '-' && process.stdin.isTTY) {
    const next = 'Redirect a backup into it. `docker compose run` needs -T for that.';
    throw invalidRequest('Standard input is a terminal.', next);
  }
  if (file !== '-') {
    const found = await stat(file).catch((error: unknown) => {
      throw unreadable(file, error);
    });
    if (found.isFile()) return use(file);
    if (!found.isFIFO()) throw invalidRequest(`${file} is not a file.`, 'Name a backup.');
  }
  return inTemporaryDirectory('restore', async (dir) => {
    const copy = join(dir, 'backup');
    const source = file === '-' ? process.stdin : createReadStream(file);
    const signal = AbortSignal.timeout(PIPE_TIMEOUT_MS);
    await pipeline(source, createWriteStream(copy), { signal }).catch(({ code }) => {
      const next = 'Set TMPDIR to a directory with room for it, or name a file.';
      throw invalidRequest(`Cannot copy the backup to ${tmpdir()} (${String(code)}).`, next);
    });
    await use(copy);
  });
}

async function ownKeys({ stores, dataDir }: Settings): Promise<string[]> {
  const files = stores.databaseUrl ? [] : [DataFile.secretKey, DataFile.oldSecretKey];
  const kept = await Promise.all(files.map((name) => readDataFile(dataDir, name)));
  return [stores.secretKey, stores.oldSecretKey, ...kept].filter((key) => key !== undefined);
}

interface Secrets {
  own: string[];
  /** Given, or typed once it was needed. */
  passphrase: string | undefined;
}

async function needPassphrase(secrets: Secrets): Promise<string | undefined> {
  if (secrets.passphrase === undefined && process.stdin.isTTY) {
    secrets.passphrase = (await askSecret("The backup's passphrase: ")).trim();
  }
  return secrets.passphrase;
}

async function open(path: string, secrets: Secrets): Promise<Archive> {
  async function* candidates(): AsyncIterable<string> {
    const given = secrets.passphrase;
    yield* new Set(given ? [given, ...secrets.own] : secrets.own);
    const typed = !given && (await needPassphrase(secrets));
    if (typed) yield typed;
  }
  const archive = await openArchive(path, candidates());
  if (archive) return archive;
  const problem = secrets.passphrase
    ? 'The passphrase does not open the backup, and neither does a secret key at hand.'
    : 'The backup is encrypted under a passphrase or another secret key.';
  throw invalidRequest(
    `${problem} Nothing was written.`,
    'Give its passphrase as DROVER_BACKUP_PASSPHRASE. If it was taken without one, give the key ' +
      'that it was taken with as DROVER_OLD_SECRET_KEY.',
  );
}

/** The keys that open the backup's values: this installation's own, or those that it includes. */
async function keysFor(
  { secretKeyIds, lockedKeys }: Summary,
  secrets: Secrets,
  { check }: RestoreOptions,
): Promise<string[]> {
  const { own } = secrets;
  const suffice = secretKeyIds.every((id) => own.some((key) => secretKeyId(key) === id));
  // `--check` also tries the passphrase, because that is the only way in if the keys are lost.
  if (suffice && !(check && secrets.passphrase && lockedKeys)) return own;

  const passphrase = lockedKeys && (await needPassphrase(secrets));
  if (lockedKeys && passphrase) return unlockKeys(lockedKeys, passphrase);
  const asOldKey = 'the key that it was taken with as DROVER_OLD_SECRET_KEY.';
  const bothKeys = 'the two keys of the rotation that it was taken in, as they were set then.';
  throw new DroverError(
    'invalid_request',
    `The backup is sealed with another secret key${lockedKeys ? '' : ', which it does not include'}. Nothing was written.`,
    `Give ${lockedKeys ? 'its passphrase as DROVER_BACKUP_PASSPHRASE, or ' : ''}${secretKeyIds.length > 1 ? bothKeys : asOldKey}`,
  );
}

function adminTokenAdvice({ stores, dataDir }: Settings): string {
  if (stores.databaseUrl)
    return 'Make an admin token with `drover token bootstrap`, and use it from here on.';
  return `Use the new admin token that the server puts in ${join(dataDir, DataFile.adminToken)}. Commands on this machine find it, unless DROVER_TOKEN or \`drover login\` gives another.`;
}

function describe(backup: Summary, restored: Restored, settings: Settings): string {
  const { hosts, activeTokens, suspendedTokens, suspendedShares, suspendedCredentials } = restored;
  const steps = [
    'Start the replicas.',
    activeTokens === 0 && adminTokenAdvice(settings),
    hosts > 0 && 'Run `drover host adopt --all`. Until then, Drover changes no host.',
    suspendedTokens > 0 &&
      'Go through `drover token list`, and `drover token reinstate` each that was not revoked or rotated since. Its webhooks wait until then.',
    suspendedShares > 0 && 'Go through `drover share list`, and `drover share reinstate` likewise.',
    suspendedCredentials > 0 &&
      'Go through `drover credential list`. A key is not pushed until you `drover credential reinstate` it or set it again.',
    restored.pausedSchedules > 0 &&
      'Every schedule is paused. Go through `drover schedule list`, and resume those you want.',
  ].filter(Boolean);
  const facts = [
    `Restored the backup of ${backup.takenAt} as a new installation.`,
    `Hosts: ${hosts}. Operations interrupted: ${restored.interruptedOperations}.`,
    activeTokens > 0 &&
      `Tokens kept: ${activeTokens}. A token, share link or API key that was revoked after the backup works again.`,
    restored.revokedTokens > 0 && `Tokens revoked: ${restored.revokedTokens}.`,
    suspendedTokens + suspendedShares + suspendedCredentials > 0 &&
      `Suspended, in case they were revoked after the backup. Tokens: ${suspendedTokens}. Share links: ${suspendedShares}. API keys: ${suspendedCredentials}.`,
  ].filter(Boolean);
  return [...facts, '\nNext:', ...steps.map((step, index) => `  ${index + 1}. ${step}`)].join('\n');
}

export function restore(file: string, options: RestoreOptions): Promise<void> {
  const [settings, output] = [readSettings(process.env), new Output(options)];
  return asFile(file, async (path) => {
    const secrets = { own: await ownKeys(settings), passphrase: givenPassphrase(options) };
    const archive = await open(path, secrets);
    const backup = await readArchive(archive);
    refuseIfNewer(backup);
    const keys = await keysFor(backup, secrets, options);
    const { takenAt, version, totalRows: rows } = backup;
    if (options.check) {
      const text = `The backup is whole: ${rows} rows as of ${takenAt}, by Drover ${version}. Its key is at hand.`;
      return output.result({ takenAt, version, rows }, text);
    }
    const restored = await withDirectStore(settings, note, async ({ db, secretKeys: [own] }) => {
      const tokens = options.keepTokens ? 'keep' : options.revokeTokens ? 'revoke' : 'suspend';
      return restoreBackup(db, { archive, backup, tokens, sealer: new Sealer(own, ...keys) });
    });
    output.result({ takenAt, version, rows, ...restored }, describe(backup, restored, settings));
  });
}
