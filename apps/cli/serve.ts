import { once } from 'node:events';
import { pino } from 'pino';
import type { VaultMasker } from '#access/vault-masker';
import { registerAdminToken } from '#access/token-admin';
import { mintToken } from '#access/tokens';
import { SYSTEM } from '#api/actor';
import { type DroverError, explain, invalidRequest } from '#api/error';
import { maskFrame } from '#appwire/masked-frame';
import { finish } from '#appwire/work';
import type { Role } from '#controller/role';
import { startServer } from '#controller/server';
import { openStore } from '#controller/services';
import { readSettings } from '#controller/settings';

const SHUTDOWN_DEADLINE_MS = 25_000;

/** Runs a replica until SIGTERM or SIGINT, or until the database no longer suits it. */
export async function serve({ role }: { role: Role }): Promise<void> {
  const settings = readSettings(process.env);
  let masker: VaultMasker | undefined;
  const log = pino({
    level: settings.logLevel,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
    hooks: {
      streamWrite: (line) =>
        masker ? finish(maskFrame(masker.current, Buffer.from(line))).toString() : line,
    },
  });
  const signalled = new Promise<string>((resolve) => {
    process.once('SIGTERM', resolve).once('SIGINT', resolve);
  });
  // The build puts the hub and the console beside this file.
  const bundledHub = new URL('hub.cjs', import.meta.url);
  const consoleDir = new URL('console/', import.meta.url);
  const unfit = new AbortController();
  const dismissed = once(unfit.signal, 'abort').then(() => undefined);
  const onUnfit = (reason: DroverError): void => unfit.abort(reason);
  const onMasker = (given: VaultMasker): void => void (masker = given);
  const stop = await startServer({
    settings,
    role,
    log,
    bundledHub,
    consoleDir,
    onUnfit,
    onMasker,
  });

  const signal = await Promise.race([signalled, dismissed]);
  if (signal) log.info({ signal }, 'stopping');
  else log.fatal(`This replica is stopping. ${explain(unfit.signal.reason)}`);
  // Leaving early loses nothing: leases lapse, and other replicas carry on.
  setTimeout(() => process.exit(1), SHUTDOWN_DEADLINE_MS).unref();
  await stop();
  log.info('stopped');
  process.exit(signal ? 0 : 1);
}

/** Makes an admin token straight in the database, for when there is none to call the API with. */
export async function bootstrapToken(): Promise<string> {
  const { stores, dataDir } = readSettings(process.env);
  if (stores.databaseUrl === undefined) {
    throw invalidRequest(
      'DATABASE_URL is not set.',
      `Run this with the settings of a replica. A server with its own database keeps its token in ${dataDir}/admin-token.`,
    );
  }
  const { db } = await openStore(stores);
  try {
    const token = mintToken();
    await registerAdminToken(db, SYSTEM, 'bootstrap', token);
    return token;
  } finally {
    await db.destroy();
  }
}
