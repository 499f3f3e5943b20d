import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { IdempotencyKeys } from '#access/idempotency';
import { openInstallation } from '#access/installation';
import { Sealer } from '#access/sealer';
import { TokenRechecker } from '#access/token-rechecker';
import { Vault } from '#access/vault';
import { VAULT_TOPIC, VaultMasker } from '#access/vault-masker';
import type { Actor } from '#api/actor';
import { hasCode } from '#api/error';
import type { SearchQuery, SearchResults } from '#api/search';
import type { LinkContext } from '#connections/context';
import { HostCache } from '#connections/host-cache';
import { Links } from '#connections/links';
import { ReplicaLease } from '#connections/replica';
import { Credentials } from '#credentials/credentials';
import type { Dispatch } from '#deploys/accept';
import type { DeployContext } from '#deploys/context';
import { hostNotices, NoticeBoard } from '#directory/notices';
import { searchSessions } from '#directory/search';
import { ClientSettings } from '#navigation/client-settings';
import { Navigation } from '#navigation/navigation';
import { factsOf } from '#navigation/thread-facts';
import { type Broadcast, BROADCAST_TOPIC } from '#relay/broadcast';
import { Relay } from '#relay/relay';
import { type Db, openDatabase, openReplicaDatabase } from '#store/database';
import { maskingPlugin } from '#store/masked-columns';
import { migrate } from '#store/migrate';
import { RateCounter } from '#store/rate-counter';
import type { Log } from '#store/redis';
import { Wakeups } from '#store/wakeups';
import { budgetNotices } from '#usage/notices';
import type { Webhooks } from '#webhooks/context';
import { TargetGuard } from '#webhooks/target';
import { Jobs } from '#work/jobs';
import { JobQueue } from '#work/redis-queue';
import { Authenticator } from './auth/authenticator.ts';
import { CallLimiter } from './auth/call-limiter.ts';
import { Traffic } from './metrics/traffic.ts';
import type { Role } from './role.ts';
import { badSetting, type Settings, type Stores } from './settings.ts';

/** Everything that a replica is made of. Nothing here runs until the background is started. */
export interface Services extends DeployContext, LinkContext {
  settings: Settings;
  /** Stands in for `db` in background work, which has connections of its own. */
  workDb: Db;
  leaseDb: Db;
  calls: CallLimiter;
  lease: ReplicaLease;
  links: Links;
  relay: Relay;
  navigation: Navigation;
  traffic: Traffic;
  notices: NoticeBoard;
  search: (actor: Actor, query: SearchQuery) => Promise<SearchResults>;
  authenticator: Authenticator;
  tokenRechecker: TokenRechecker;
  idempotency: IdempotencyKeys;
  /** Aborts when the replica begins to stop. */
  draining: AbortController;
  vault: Vault;
  clientSettings: ClientSettings;
  credentials: Credentials;
  webhooks: Webhooks;
  queues: { jobs: JobQueue; operations: JobQueue; webhooks: JobQueue };
  dispatch: Dispatch;
  close(): Promise<void>;
}

/** Migrates the database and checks the secret key. The caller destroys `db`. */
export async function openStore(
  { databaseUrl, secretKey, oldSecretKey }: Stores,
  log?: Log,
  db: Db = openDatabase(databaseUrl),
): Promise<Pick<Services, 'db' | 'sealer' | 'installation'>> {
  const applied = await migrate(databaseUrl).catch((error: unknown) => {
    if (!hasCode(error, 'store_unavailable')) throw error;
    throw badSetting(
      'DATABASE_URL',
      `cannot be used: ${error.message.slice(0, -1)}`,
      'Check it, and the database.',
    );
  });
  if (applied.length > 0) log?.info({ applied }, 'migrated the database');
  const sealer = new Sealer(secretKey, oldSecretKey);
  try {
    return { db, sealer, installation: await openInstallation(db, sealer) };
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

export async function assemble(
  settings: Settings,
  stores: Stores,
  role: Role,
  log: Log,
): Promise<Services> {
  const { timing, ssh, replicaName, protocolVersion } = settings;
  const database = openReplicaDatabase(stores.databaseUrl);
  const store = await openStore(stores, log, database.work);
  const { sealer, installation } = store;
  const masker = new VaultMasker(store.db, sealer);
  const masking = maskingPlugin(() => masker.current);
  const [db, workDb] = [database.requests.withPlugin(masking), database.work.withPlugin(masking)];

  // Named after the installation, so that several can share one Redis.
  const namespace = `drover:${installation.id}`;
  const wakeups = new Wakeups(stores.redisUrl, namespace);
  const queue = (name: string): JobQueue =>
    new JobQueue({ url: stores.redisUrl, namespace, name, leaseMs: timing.leaseMs, log });
  // Separate queues, because an attach job waits for the operation that installs its hub.
  const queues = {
    jobs: queue('jobs'),
    operations: queue('operations'),
    webhooks: queue('webhooks'),
  };
  const jobs = new Jobs({ db, wakeups, timing, log }, queues.jobs);
  const identity = { replicaId: randomUUID(), replicaName, protocolVersion };
  const databases = { db, workDb, leaseDb: database.leases };
  const shared = { ...store, ...identity, ...databases, masker, wakeups, jobs, log, timing, ssh };

  const lease = new ReplicaLease(shared, { watches: role !== 'relay' });
  const hostCache = new HostCache(workDb);
  const links = new Links({ ...shared, db: workDb }, hostCache, lease);
  const vault = new Vault(db, sealer, async (provider, stored) => {
    // The key is stored whether or not this works, and the next tick tries again.
    await masker.refresh().catch(() => {});
    wakeups.publish(VAULT_TOPIC);
    const params = JSON.stringify({ provider, activeSource: stored ? 'store' : 'none' });
    wakeups.publish(BROADCAST_TOPIC, { method: 'evener/auth/updated', params } satisfies Broadcast);
  });
  const tokenRechecker = new TokenRechecker(workDb, timing.silenceMs);
  const calls = new CallLimiter(database.requestPool, tokenRechecker);
  const draining = new AbortController();
  setMaxListeners(0, draining.signal);
  const traffic = new Traffic();
  const relay = new Relay(shared, hostCache, links, {
    startTimer: (lane) => traffic.relaySeconds.startTimer({ lane }),
    usageDays: settings.retention.usageDays,
  });
  const counter = new RateCounter(stores.redisUrl, namespace);
  const retentionMs = settings.idempotencyHours * 60 * 60_000;
  return {
    authenticator: new Authenticator(db, counter, calls, settings),
    calls,
    idempotency: new IdempotencyKeys(db, sealer, { leaseMs: timing.leaseMs, retentionMs }),
    settings,
    ...shared,
    tokenRechecker,
    draining,
    lease,
    hostCache,
    links,
    vault,
    clientSettings: new ClientSettings(db, wakeups),
    queues,
    webhooks: {
      db,
      sealer,
      wakeups,
      queue: queues.webhooks,
      guard: new TargetGuard(settings.webhooks.allowed),
      policy: settings.webhooks,
    },
    relay,
    navigation: new Navigation(shared),
    traffic,
    notices: new NoticeBoard(db, [hostNotices, budgetNotices]),
    search: (actor, query) =>
      searchSessions(db, actor, query, {
        indexesMessages: settings.indexesMessages,
        describe: factsOf,
      }),
    credentials: new Credentials(shared, hostCache, vault),
    dispatch: ({ id }) => void queues.operations.offer(String(id), 0).catch(() => {}),
    async close() {
      await relay.close();
      tokenRechecker.close();
      counter.close();
      wakeups.close();
      for (const each of Object.values(queues)) each.close();
      await workDb.destroy();
    },
  };
}
