import { sql, type Updateable } from 'kysely';
import { withheldFrom } from '#access/revokes';
import type { OpenedCredential, Vault } from '#access/vault';
import type { HostKeyReport } from '#api/credentials';
import { explain } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { formatRef } from '#appwire/refs';
import type { HostCache, CachedHost } from '#connections/host-cache';
import type { Links } from '#connections/links';
import { recordEvent } from '#events/log';
import type { JobContext } from '#hosts/context';
import { confirmGate, type GateClaim, withGate } from '#hosts/gate';
import { transact, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import { type Moment, NOW, storable } from '#store/values';
import type { Job, JobKind } from '#work/jobs';
import {
  clearKey,
  type Instances,
  type KeyResult,
  listInstances,
  listLiveSessions,
  matchProvider,
  MAX_NAMED_SESSIONS,
  NO_SUCH_PROVIDER,
  reasonToSkip,
  sendKey,
} from './key-transfer.ts';
import { REVOKED_HERE } from './push-outcome.ts';

const TIMEOUT_MS = 2 * 60_000;

export interface KeySync {
  /** The keys to push, when the push was requested, and whether to include revoked keys. */
  push?: { providers: string[]; askedAt: Moment; force?: boolean };
  /** The revoke to report on, whichever job carries it out. */
  revoked?: string;
}

/** Carries out a host's pending revokes, then any push. */
export const SYNC_KEYS: JobKind<KeySync, HostKeyReport> = {
  name: 'credentials',
  timeoutMs: TIMEOUT_MS,
};

interface Sync {
  context: JobContext;
  job: Job<KeySync>;
  host: CachedHost;
  keysGate: GateClaim;
  client: AppWireClient;
  instances: Instances;
  /** The providers for which the host already had the pushed key. */
  unchanged: Set<string>;
}

type Push = NonNullable<KeySync['push']>;

/** Runs one key job at a time for a host. It does not take the host's gate, which a deploy may hold. */
export function withKeysGate<Result>(
  context: JobContext,
  { host, signal }: Job<unknown>,
  work: (keysGate: GateClaim) => Promise<Result>,
): Promise<Result> {
  const want = { host: `${host}:keys`, purpose: 'keys', waitMs: TIMEOUT_MS, signal };
  return withGate(context, want, work);
}

type Delivery = Updateable<Database['credential_deliveries']> & {
  state: 'delivered' | 'skipped' | 'failed';
};

/** Leaves a pending revoke as it is. */
async function saveDelivery(
  tx: Tx,
  { name, incarnation_id }: CachedHost,
  provider: string,
  change: Delivery,
): Promise<void> {
  await tx
    .insertInto('credential_deliveries')
    .values({ may_hold: false, ...change, host: name, provider, incarnation_id })
    .onConflict((conflict) =>
      conflict
        .columns(['host', 'provider'])
        .doUpdateSet({ ...change, at: NOW })
        .where('credential_deliveries.state', '!=', 'revoking'),
    )
    .execute();
}

function updateDelivery(tx: Tx, { name }: CachedHost, provider: string) {
  return tx
    .updateTable('credential_deliveries')
    .where('host', '=', name)
    .where('provider', '=', provider);
}

/**
 * Records that the host may get the key, so that a revoke reaches it even if this worker dies. Returns whether it might
 * have held one before, or else why the key must not be sent.
 */
function announcePush(
  { context, host, keysGate, unchanged }: Sync,
  { provider, revision }: OpenedCredential,
  { askedAt, force }: Push,
): Promise<boolean | string> {
  return transact(context.db, async (tx) => {
    await confirmGate(tx, keysGate);
    // The shared lock orders this with a revoke: either the revoke sees this host, or this sees the revoke.
    const wanted = await tx
      .selectFrom('credentials')
      .select('provider')
      .where('provider', '=', provider)
      .where(sql<boolean>`coalesce(revoke_asked_at < ${askedAt}::timestamptz, true)`)
      .forShare()
      .executeTakeFirst();
    if (!wanted) return 'the key was revoked or cleared after this push was asked for';
    // This lock orders it with an update or removal of the host, which records the keys that it must clear.
    const sameEntry = await tx
      .selectFrom('hosts')
      .select('name')
      .where('name', '=', host.name)
      .where('generation', '=', host.generation)
      .where('removed_at', 'is', null)
      .forShare()
      .executeTakeFirst();
    if (!sameEntry) return 'the host was edited or removed during this push';
    const earlier = await tx
      .selectFrom('credential_deliveries')
      .select(['may_hold', 'state', 'withheld', 'revision'])
      .where('host', '=', host.name)
      .where('provider', '=', provider)
      .executeTakeFirst();
    if (earlier?.withheld && !force) return REVOKED_HERE;
    if (earlier?.state === 'delivered' && earlier.revision === revision) unchanged.add(provider);
    if (earlier?.state === 'revoking') return 'a revoke of this key is still pending on the host';
    await saveDelivery(tx, host, provider, {
      state: 'failed',
      may_hold: true,
      withheld: false,
      reason: 'the push did not finish',
    });
    return earlier?.may_hold ?? false;
  });
}

async function push(
  sync: Sync,
  instance: string,
  asked: Push,
  credential: OpenedCredential | undefined,
): Promise<KeyResult> {
  const { context, job, host } = sync;
  if (!credential) return { instance, action: 'skipped', reason: 'the key has left the vault' };
  if (!asked.force && (await withheldFrom(context.db, host.name)).includes(instance)) {
    return { instance, action: 'skipped', reason: REVOKED_HERE };
  }
  const match = matchProvider(sync.instances, instance);
  const unsent = reasonToSkip(match, credential.value);
  const heldBefore = match && !unsent ? await announcePush(sync, credential, asked) : undefined;
  if (typeof heldBefore === 'string') return { instance, action: 'skipped', reason: heldBefore };
  const sent = match && heldBefore !== undefined;
  const result: KeyResult = sent
    ? await sendKey(sync.client, match.name, credential)
    : { instance, action: 'skipped', reason: unsent };

  const state =
    result.action === 'skipped' || result.action === 'failed' ? result.action : 'delivered';
  const change = {
    state,
    revision: credential.revision,
    reason: result.reason ? storable(result.reason) : null,
  } as const;
  await transact(context.db, async (tx) => {
    if (sent) {
      // If this worker stalled before sending the key, it has just undone a revoke, which must run again.
      await updateDelivery(tx, host, instance)
        .where('state', '=', 'revoked')
        .set({ state: 'revoking', may_hold: true })
        .execute();
    }
    await saveDelivery(
      tx,
      host,
      instance,
      sent && state === 'skipped' ? { ...change, may_hold: heldBefore } : change,
    );
    const data = { provider: instance, state, revision: credential.revision, force: asked.force };
    await recordEvent(tx, job.actor, { type: 'credential.pushed', host: host.name, data });
  });
  return result;
}

async function revoke(
  { context, job, host, keysGate, client, instances }: Sync,
  provider: string,
): Promise<void> {
  const failure = await clearKey(client, instances, provider).then(
    () => undefined,
    (error: unknown) => storable(explain(error).slice(0, 500)),
  );
  await transact(context.db, async (tx) => {
    await confirmGate(tx, keysGate);
    await updateDelivery(tx, host, provider)
      .set({ at: NOW, reason: failure ?? null })
      .$if(!failure, (query) => query.set({ state: 'revoked', may_hold: false }))
      .execute();
    if (failure) return;
    await recordEvent(tx, job.actor, {
      type: 'credential.revoked',
      host: host.name,
      data: { provider },
    });
  });
}

/** The keys have already changed, so the caller must get its report even if the hub fails now. */
function liveSessions({ context, host, client }: Sync): Promise<string[]> {
  return listLiveSessions(host.name, client).catch(async () => {
    const lastKnown = await context.db
      .selectFrom('sessions')
      .select('id')
      .where('host', '=', host.name)
      .where('live', '=', true)
      .limit(MAX_NAMED_SESSIONS)
      .execute();
    return lastKnown.map(({ id }) => formatRef(host.name, id));
  });
}

export interface KeyServices extends JobContext {
  hostCache: HostCache;
  links: Links;
  vault: Vault;
}

export async function syncKeys(context: KeyServices, job: Job<KeySync>): Promise<HostKeyReport> {
  const { hostCache, links, vault } = context;
  const host = await hostCache.require(job.actor, job.host);
  const deliveries = context.db
    .selectFrom('credential_deliveries')
    .select(['provider', 'state', 'reason'])
    .where('host', '=', host.name);
  return withKeysGate(context, job, async (keysGate) => {
    const { client } = await (await links.toAttached(host)).bridge('keys');
    const sync = {
      context,
      job,
      host,
      keysGate,
      client,
      instances: await listInstances(host.name, client),
      unchanged: new Set<string>(),
    };
    for (const { provider } of await deliveries.where('state', '=', 'revoking').execute())
      await revoke(sync, provider);

    const results: KeyResult[] = [];
    const { push: pushing, revoked } = job.input;
    if (pushing) {
      const stored = new Map(
        (await vault.open()).map((credential) => [credential.provider, credential]),
      );
      for (const name of pushing.providers) {
        job.signal.throwIfAborted();
        results.push(await push(sync, name, pushing, stored.get(name)));
      }
    }
    const row = revoked && (await deliveries.where('provider', '=', revoked).executeTakeFirst());
    if (row) {
      const pending = row.state === 'revoking';
      const remark = matchProvider(sync.instances, row.provider) ? undefined : NO_SUCH_PROVIDER;
      results.push({
        instance: row.provider,
        action: pending ? 'pending' : 'cleared',
        reason: pending ? (row.reason ?? undefined) : remark,
      });
    }
    const changed = results.some(
      ({ action, instance }) =>
        action === 'cleared' || (action === 'updated' && !sync.unchanged.has(instance)),
    );
    return {
      host: host.name,
      results,
      liveSessions: changed ? await liveSessions(sync) : [],
    };
  });
}
