import type { Updateable } from 'kysely';
import type { OpenedCredential, Vault } from '#access/vault';
import type { HostKeyReport } from '#api/credentials';
import { explain } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { recordEvent } from '#events/log';
import { transact } from '#store/database';
import type { Database } from '#store/schema';
import { NOW, storable } from '#store/values';
import type { Fleet } from './context.ts';
import { withGate } from './gate.ts';
import type { Job, JobKind } from './jobs.ts';
import {
  type Instances,
  type KeyResult,
  listInstances,
  listLiveSessions,
  matchProvider,
  reasonToSkip,
  sendKey,
} from './key-transfer.ts';
import type { Links } from './links.ts';
import type { Roster, RosterHost } from './roster.ts';

const TIMEOUT_MS = 2 * 60_000;

/** Carries out a host's pending revokes, then pushes the named keys. */
export const SYNC_KEYS: JobKind<{ push: string[] }, HostKeyReport> = {
  name: 'credentials',
  timeoutMs: TIMEOUT_MS,
};

interface Sync {
  fleet: Fleet;
  job: Job<{ push: string[] }>;
  host: RosterHost;
  client: AppWireClient;
  instances: Instances;
}

/** A revoke that was asked for meanwhile stands. */
async function recordDelivery(
  { fleet, job, host }: Sync,
  provider: string,
  change: Updateable<Database['credential_deliveries']> & {
    state: 'delivered' | 'skipped' | 'failed';
  },
  announce: boolean,
): Promise<void> {
  await transact(fleet.db, async (tx) => {
    const { name, incarnation_id } = host;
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
    const data = { provider, state: change.state, revision: change.revision };
    if (announce) await recordEvent(tx, job.actor, { type: 'credential.pushed', host: name, data });
  });
}

async function push(
  sync: Sync,
  instance: string,
  credential: OpenedCredential | undefined,
): Promise<KeyResult> {
  if (!credential) return { instance, action: 'skipped', reason: 'the key has left the vault' };
  const match = matchProvider(sync.instances, instance);
  let result: KeyResult = {
    instance,
    action: 'skipped',
    reason: reasonToSkip(match, credential.value),
  };
  let heldBefore: boolean | undefined;
  if (match && !result.reason) {
    const earlier = await sync.fleet.db
      .selectFrom('credential_deliveries')
      .select('may_hold')
      .where('host', '=', sync.host.name)
      .where('provider', '=', instance)
      .executeTakeFirst();
    heldBefore = earlier?.may_hold ?? false;
    // Written first: if this worker dies, a later revoke must still visit the host.
    const reason = 'the push did not finish';
    await recordDelivery(sync, instance, { state: 'failed', may_hold: true, reason }, false);
    result = await sendKey(sync.client, match.name, credential);
  }
  const { action } = result;
  const state = action === 'skipped' || action === 'failed' ? action : 'delivered';
  const reason = result.reason ? storable(result.reason) : null;
  const may_hold = state === 'skipped' ? heldBefore : undefined;
  const change = { state, reason, revision: credential.revision } as const;
  await recordDelivery(
    sync,
    instance,
    may_hold === undefined ? change : { ...change, may_hold },
    true,
  );
  return result;
}

async function revoke(
  { fleet, job, host, client, instances }: Sync,
  provider: string,
): Promise<KeyResult> {
  const row = { host: host.name, provider };
  const name = matchProvider(instances, provider)?.name ?? provider;
  const failure = await client.request('evener/auth/apiKey/clear', { provider: name }).then(
    () => undefined,
    (error: unknown) => storable(explain(error).slice(0, 500)),
  );
  await transact(fleet.db, async (tx) => {
    await tx
      .updateTable('credential_deliveries')
      .set({ at: NOW, reason: failure ?? null })
      .$if(!failure, (query) => query.set({ state: 'revoked', may_hold: false }))
      .where((where) => where.and(row))
      .execute();
    if (failure) return;
    await recordEvent(tx, job.actor, {
      type: 'credential.revoked',
      host: host.name,
      data: { provider },
    });
  });
  return { instance: provider, action: failure ? 'pending' : 'cleared', reason: failure };
}

export async function syncKeys(
  fleet: Fleet,
  { roster, links, vault }: { roster: Roster; links: Links; vault: Vault },
  job: Job<{ push: string[] }>,
): Promise<HostKeyReport> {
  const host = await roster.require(job.actor, job.host);
  // Not the host's gate: only pushes and revokes take turns here, so the last one asked for wins.
  const turn = {
    host: `${host.name}:keys`,
    purpose: 'keys',
    waitMs: TIMEOUT_MS,
    signal: job.signal,
  };
  return withGate(fleet, turn, async () => {
    const { client } = await (await links.toAttached(host)).bridge('keys');
    const sync = { fleet, job, host, client, instances: await listInstances(host.name, client) };
    const revoking = await fleet.db
      .selectFrom('credential_deliveries')
      .select('provider')
      .where('host', '=', host.name)
      .where('state', '=', 'revoking')
      .orderBy('provider')
      .execute();

    const revoked: KeyResult[] = [];
    for (const { provider } of revoking) revoked.push(await revoke(sync, provider));
    const credentials = job.input.push.length > 0 ? await vault.open() : [];
    const pushed: KeyResult[] = [];
    for (const name of job.input.push) {
      job.signal.throwIfAborted();
      pushed.push(
        await push(
          sync,
          name,
          credentials.find(({ provider }) => provider === name),
        ),
      );
    }

    const changed = [...revoked, ...pushed].some(({ action }) => /updated|cleared/.test(action));
    return {
      host: host.name,
      results: job.input.push.length > 0 ? pushed : revoked,
      liveSessions: changed ? await listLiveSessions(host.name, client) : [],
    };
  });
}
