import type { Selectable } from 'kysely';
import { intendedProvider } from '#access/provider-names';
import { holdersOf, requestRevokes, withheldFrom, withhold } from '#access/revokes';
import { providerName, type Vault } from '#access/vault';
import { type Actor, canSee, requireScope, SYSTEM } from '#api/actor';
import { timestamp } from '#api/common';
import type {
  CredentialStatus,
  HostKeyReport,
  KeyReport,
  PushBody,
  RevokeBody,
} from '#api/credentials';
import { DroverError, explain, hasCode, invalidRequest } from '#api/error';
import { mapConcurrently } from '#async/map-concurrently';
import { notAttached, type HostCache, type CachedHost } from '#connections/host-cache';
import type { JobContext } from '#hosts/context';
import { chooseHosts } from '#hosts/host-choice';
import { removedHolders } from '#hosts/kept-keys';
import { transact } from '#store/database';
import type { Database } from '#store/schema';
import { currentMoment, NOW } from '#store/values';
import type { KeyResult } from './key-transfer.ts';
import { type KeySync, SYNC_KEYS } from './key-worker.ts';
import { pushProblem, REVOKED_HERE } from './push-outcome.ts';

const HOSTS_AT_ONCE = 8;

type Status = CredentialStatus['statuses'][number];

function namesOf(hosts: CachedHost[]): string[] {
  return hosts.map(({ name }) => name);
}

function stateOf(
  row: Selectable<Database['credential_deliveries']>,
  revision?: string,
): Status['state'] {
  if (row.state === 'revoking') return 'revoking';
  if (row.withheld) return 'revoked';
  if (row.state === 'revoked') return 'missing';
  if (row.state !== 'delivered') return row.state;
  return row.revision === revision ? 'current' : 'outdated';
}

/** Named hosts may hold a key that Drover never had. But a typo must not be reported as cleared. */
function refuseUnknownRevoke(provider: string, { hosts }: RevokeBody): void {
  const meant = intendedProvider(provider);
  if (hosts && !meant) return;
  throw new DroverError(
    'not_found',
    `Drover has no key for ${provider}, and has pushed none.`,
    meant ? `Did you mean ${meant}?` : 'Check the name, or name the hosts to clear it on.',
  );
}

/** Gets the vault's keys onto hosts and off them again, and knows which host has which. */
export class Credentials {
  readonly #context: JobContext;
  readonly #hostCache: HostCache;
  readonly #vault: Vault;

  constructor(context: JobContext, hostCache: HostCache, vault: Vault) {
    this.#context = context;
    this.#hostCache = hostCache;
    this.#vault = vault;
  }

  /** Pushes every key to one host. Throws if the host as a whole fails. */
  async pushTo(actor: Actor, name: string): Promise<HostKeyReport> {
    requireScope(actor, 'credentials:write');
    const host = await this.#hostCache.require(actor, name.trim());
    const askedAt = await currentMoment(this.#context.db);
    const providers = await this.#storedProviders();
    await this.#refuseSuspended(providers);
    if (providers.length > 0) return this.#sync(actor, host, { push: { providers, askedAt } });
    if (!host.attached) throw notAttached(host);
    return { host: host.name, results: [], liveSessions: [] };
  }

  /** One host's failure is that host's result, and does not stop the others. */
  async push(actor: Actor, request: PushBody): Promise<KeyReport> {
    requireScope(actor, 'credentials:write');
    const { force } = request;
    if (force && !request.hosts) {
      throw invalidRequest('A forced push must name its hosts.', 'Add --host for each.');
    }
    const askedAt = await currentMoment(this.#context.db);
    const stored = await this.#storedProviders();
    const providers = [...new Set(request.providers?.map(providerName) ?? stored)].sort();
    const missing = providers.find((provider) => !stored.includes(provider));
    if (missing !== undefined || providers.length === 0) {
      const message = missing ? `The vault has no key for ${missing}.` : 'The vault is empty.';
      throw new DroverError('not_found', message, 'Store one with `drover credential set`.');
    }
    await this.#refuseSuspended(providers);
    const names =
      request.selector === undefined
        ? request.hosts
        : await chooseHosts(this.#context.db, actor, request);
    const hosts = await this.#select(actor, names, (host) => host.intent === 'attached');
    const reports = await mapConcurrently(hosts, HOSTS_AT_ONCE, (host) =>
      this.#pushOrReport(actor, host, { providers, askedAt, force }),
    );
    return { hosts: reports, problem: pushProblem(request, reports) };
  }

  /** Deletes a key from the vault, and revokes it on its holders. Undefined if there was none. */
  async clear(actor: Actor, name: string): Promise<HostKeyReport[] | undefined> {
    const holders = await this.#vault.clear(actor, name);
    if (!holders) return undefined;
    const hosts = await this.#select(actor, undefined, (host) => holders.has(host.name));
    return this.#carryOutRevoke(actor, providerName(name), hosts);
  }

  /** Committed before any host is asked, so one that is offline is cleared when it returns. */
  async revoke(actor: Actor, name: string, request: RevokeBody): Promise<HostKeyReport[]> {
    requireScope(actor, 'credentials:write');
    const provider = providerName(name);
    const candidates = await this.#select(actor, request.hosts, () => true);
    const hosts = await transact(this.#context.db, async (tx) => {
      const stored = await tx
        .updateTable('credentials')
        .set({ revoke_asked_at: NOW })
        .where('provider', '=', provider)
        .returning('provider')
        .executeTakeFirst();
      const known = await tx
        .selectFrom('credential_deliveries')
        .select('host')
        .where('provider', '=', provider)
        .limit(1)
        .execute();
      if (!stored && known.length === 0) refuseUnknownRevoke(provider, request);
      const holders = new Set(await holdersOf(tx, provider));
      const chosen = candidates.filter((host) => request.hosts ?? holders.has(host.name));
      // A host that never received the key must not get it from the next push either.
      if (stored) await withhold(tx, provider, namesOf(candidates));
      const removed = request.hosts ? [] : await removedHolders(tx, actor, provider);
      await requestRevokes(tx, actor, provider, [...namesOf(chosen), ...removed]);
      return chosen;
    });
    return this.#carryOutRevoke(actor, provider, hosts);
  }

  /** Each stored key on each host, and each revoke that is still pending. */
  async status(actor: Actor): Promise<Status[]> {
    const credentials = await this.#vault.list(actor);
    const deliveries = await this.#context.db
      .selectFrom('credential_deliveries')
      .selectAll()
      .execute();
    const byKey = new Map(deliveries.map((row) => [`${row.provider} ${row.host}`, row]));
    const revisions = new Map(credentials.map(({ provider, revision }) => [provider, revision]));
    const revoking = deliveries.filter(({ state }) => state === 'revoking');
    const providers = new Set([...revisions.keys(), ...revoking.map((row) => row.provider)]);
    const hosts = await this.#select(actor, undefined, () => true);

    return [...providers].sort().flatMap((provider) =>
      hosts.flatMap(({ name: host }): Status[] => {
        const row = byKey.get(`${provider} ${host}`);
        if (!revisions.has(provider) && row?.state !== 'revoking') return [];
        if (!row) return [{ provider, host, state: 'missing', drift: true }];
        const state = stateOf(row, revisions.get(provider));
        const reason = (state === 'revoked' ? null : row.reason) ?? undefined;
        const drift = state !== 'current' && state !== 'revoked';
        return [{ provider, host, state, drift, reason, at: timestamp(row.at) }];
      }),
    );
  }

  async #storedProviders(): Promise<string[]> {
    return (await this.#vault.list(SYSTEM)).map(({ provider }) => provider);
  }

  /** Checked only here: only a restore suspends a key, and no push job survives a restore. */
  async #refuseSuspended(providers: string[]): Promise<void> {
    const held = (await this.#vault.list(SYSTEM))
      .filter(({ provider, suspended }) => suspended && providers.includes(provider))
      .map(({ provider }) => provider);
    if (held.length === 0) return;
    throw new DroverError(
      'conflict',
      `A restore has suspended the key for ${held.join(', ')}, in case it was revoked after the backup.`,
      'Run `drover credential reinstate` if it was not. Otherwise set a new key, or clear it.',
    );
  }

  async #select(
    actor: Actor,
    names: string[] | undefined,
    byDefault: (host: CachedHost) => boolean,
  ): Promise<CachedHost[]> {
    await this.#hostCache.refresh();
    const hosts = names
      ? await Promise.all([...new Set(names)].map((name) => this.#hostCache.require(actor, name)))
      : this.#hostCache.all().filter((host) => canSee(actor, host.labels) && byDefault(host));
    return hosts.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async #sync(actor: Actor, host: CachedHost, work: KeySync): Promise<HostKeyReport> {
    if (!host.attached) throw notAttached(host);
    return this.#context.jobs.run(SYNC_KEYS, actor, host.name, work);
  }

  async #pushOrReport(
    actor: Actor,
    host: CachedHost,
    push: NonNullable<KeySync['push']>,
  ): Promise<HostKeyReport> {
    try {
      return await this.#sync(actor, host, { push });
    } catch (error) {
      if (hasCode(error, 'store_unavailable')) throw error;
      const withheld = push.force ? [] : await withheldFrom(this.#context.db, host.name);
      const results = push.providers.map((instance): KeyResult =>
        withheld.includes(instance)
          ? { instance, action: 'skipped', reason: REVOKED_HERE }
          : { instance, action: 'failed', reason: explain(error) },
      );
      return { host: host.name, results, liveSessions: [] };
    }
  }

  #carryOutRevoke(actor: Actor, provider: string, hosts: CachedHost[]): Promise<HostKeyReport[]> {
    return mapConcurrently(hosts, HOSTS_AT_ONCE, (host) =>
      this.#sync(actor, host, { revoked: provider }).catch((error: unknown): HostKeyReport => ({
        host: host.name,
        results: [{ instance: provider, action: 'pending', reason: explain(error) }],
        liveSessions: [],
      })),
    );
  }
}
