import { rm } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { registerAdminToken } from '#access/token-admin';
import { mintToken } from '#access/tokens';
import type { VaultMasker } from '#access/vault-masker';
import { SYSTEM } from '#api/actor';
import type { DroverError } from '#api/error';
import { formatHostPort } from '#ssh/address';
import { readTls } from '#store/tls';
import type { Stop } from '#work/presence';
import { startPresence, startWork } from './background.ts';
import { DataFile } from './data-dir.ts';
import { keptSecret, startPrivateStores, writeDataFile } from './private-stores.ts';
import type { Api } from './rest/api.ts';
import { type AppOptions, buildApp } from './rest/app.ts';
import { serveRpc } from './rpc/endpoint.ts';
import { assemble, type Services } from './services.ts';
import { badSetting, type Settings, type Stores } from './settings.ts';
import { buildWebApp } from './web-listener.ts';

export interface ServerOptions extends AppOptions {
  /** Called if the database has changed so that this replica must stop. */
  onUnfit: (reason: DroverError) => void;
  /** Called with the masker for the vault's keys, before any host is reached. */
  onMasker?: (masker: VaultMasker) => void;
}

async function checkRedis({ queues, log }: Services): Promise<void> {
  const policy = await queues.jobs.evictionPolicy();
  const state = await queues.jobs.state();
  if (state === 'cluster') {
    throw badSetting(
      'REDIS_URL',
      "cannot be used: this Redis is in cluster mode, which refuses the scripts that run Drover's jobs",
      'Use a Redis with cluster mode off. Nothing needs copying: jobs are rebuilt from Postgres.',
    );
  } else if (state === 'read_only') {
    log.warn(
      { setting: 'REDIS_URL' },
      'Redis is a read-only replica; unready until it takes writes',
    );
  } else if (policy === undefined || state === 'unreachable') {
    log.warn(
      { setting: 'REDIS_URL', cause: queues.jobs.failure },
      'Redis is not answering; no job runs until it does',
    );
  } else if (policy !== 'noeviction') {
    log.warn(
      { policy },
      'Redis may evict jobs, which delays them; set maxmemory-policy to noeviction',
    );
  }
}

/** The token that lets client commands on this machine work without settings. */
async function keepLocalAdmin({ db }: Services, dataDir: string): Promise<void> {
  const register = (token: string): Promise<boolean> =>
    registerAdminToken(db, SYSTEM, 'local admin', token);
  if (await register(await keptSecret(dataDir, DataFile.adminToken, mintToken))) return;
  const fresh = mintToken();
  await writeDataFile(dataDir, DataFile.adminToken, fresh);
  await register(fresh);
}

/** A listener on every address is reached from this machine on loopback. */
function localUrl({ address, port }: AddressInfo): string {
  const host = { '0.0.0.0': '127.0.0.1', '::': '::1' }[address] ?? address;
  return `http://${formatHostPort(host, port)}`;
}

async function listen(app: Api, address: Settings['listen'], setting: string): Promise<string> {
  await app.listen(address).catch((error: Error) => {
    throw badSetting(setting, `cannot be used: ${error.message}`, 'Choose another address.');
  });
  return localUrl(app.server.address() as AddressInfo);
}

/** Starts a replica. The returned function shuts it down gracefully. */
export async function startServer({
  settings,
  role,
  log,
  bundledHub,
  consoleDir,
  onUnfit,
  onMasker,
}: ServerOptions): Promise<Stop> {
  const stops: Stop[] = [];
  const stop = async (): Promise<void> => {
    for (const step of stops.toReversed()) await step();
  };
  try {
    const { dataDir, stores: given } = settings;
    let stores: Stores;
    if (given.databaseUrl === undefined) {
      const own = await startPrivateStores(dataDir, given, (line) => log.info(line));
      stops.push(() => own.stop());
      await writeDataFile(dataDir, DataFile.databaseUrl, own.databaseUrl);
      stops.push(() => rm(join(dataDir, DataFile.databaseUrl), { force: true }));
      stores = own;
    } else {
      stores = given;
    }

    const { weakness } = readTls(stores.databaseUrl);
    if (weakness) log.warn({ setting: 'DATABASE_URL' }, `${weakness}; use sslmode=verify-full`);

    const services = await assemble(settings, stores, role, log);
    stops.push(() => services.close());
    onMasker?.(services.masker);
    await checkRedis(services);
    if (!given.databaseUrl) await keepLocalAdmin(services, dataDir);
    stops.push(await startPresence(services, onUnfit));

    const app = await buildApp({ services, settings, role, log, bundledHub, consoleDir });
    const web = role === 'worker' ? undefined : settings.web;
    const webApp = web && (await buildWebApp(app, services, web, log));
    const closeRpc = role === 'worker' ? undefined : serveRpc(app.server, services);
    const stopWork = role === 'relay' ? undefined : startWork(services);
    // Together, so that a call which waits for a job can still get its answer.
    stops.push(() => Promise.all([app.close(), webApp?.close(), closeRpc?.(), stopWork?.()]));

    const url = await listen(app, settings.listen, 'DROVER_LISTEN');
    const webUrl = webApp && (await listen(webApp, web.listen, 'DROVER_WEB_LISTEN'));
    if (!given.databaseUrl) {
      await writeDataFile(dataDir, DataFile.url, url);
      stops.push(() => rm(join(dataDir, DataFile.url), { force: true }));
    }
    const { replicaName: replica, installation } = services;
    const where = given.databaseUrl ? {} : { dataDir };
    log.info(
      { url, webUrl, role, replica, ...where, sshPublicKey: installation.sshPublicKey },
      'listening',
    );
    return stop;
  } catch (error) {
    await stop();
    throw error;
  }
}
