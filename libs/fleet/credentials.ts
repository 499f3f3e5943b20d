import { providerName, type Vault } from '#access/vault';
import { type Actor, canSee, requireScope, SYSTEM } from '#api/actor';
import { timestamp } from '#api/common';
import type { CredentialStatus, HostKeyReport, PushBody, RevokeBody } from '#api/credentials';
import { DroverError, explain, hasCode } from '#api/error';
import { recordEvent } from '#events/log';
import { transact } from '#store/database';
import { currentMoment, fromNow, NOW } from '#store/values';
import type { Fleet } from './context.ts';
import { chooseHosts } from './host-choice.ts';
import { IS_ATTACHED } from './hosts.ts';
import { mapInTurns } from './in-turns.ts';
import type { KeyResult } from './key-transfer.ts';
import { type KeySync, SYNC_KEYS } from './key-worker.ts';
import { notAttached, type Roster, type RosterHost } from './roster.ts';

const HOSTS_AT_ONCE = 8;

type Status = CredentialStatus['statuses'][number];

/** Gets the vault's keys onto hosts and off them again, and knows which host has which. */
export class Credentials {
  readonly #fleet: Fleet;
  readonly #roster: Roster;
  readonly #vault: Vault;

  constructor(fleet: Fleet, roster: Roster, vault: Vault) {
    this.#fleet = fleet;
    this.#roster = roster;
    this.#vault = vault;
  }

  /** Every key to one host. A failure of the host as a whole is thrown. */
  async pushTo(actor: Actor, name: string): Promise<HostKeyReport> {
    requireScope(actor, 'credentials:write');
    const host = await this.#roster.require(actor, name.trim());
    const askedAt = await currentMoment(this.#fleet.db);
    const providers = await this.#storedProviders();
    if (providers.length > 0) return this.#sync(actor, host, { push: { providers, askedAt } });
    if (!host.attached) throw notAttached(host);
    return { host: host.name, results: [], liveSessions: [] };
  }

  /** One host's failure is that host's result, and does not stop the others. */
  async push(actor: Actor, request: PushBody): Promise<HostKeyReport[]> {
    requireScope(actor, 'credentials:write');
    const askedAt = await currentMoment(this.#fleet.db);
    const stored = await this.#storedProviders();
    const providers = [...new Set(request.providers?.map(providerName) ?? stored)].sort();
    const missing = providers.find((provider) => !stored.includes(provider));
    if (missing !== undefined || providers.length === 0) {
      const message = missing ? `The vault has no key for ${missing}.` : 'The vault is empty.';
      throw new DroverError('not_found', message, 'Store one with `drover credential set`.');
    }
    const names =
      request.selector === undefined
        ? request.hosts
        : await chooseHosts(this.#fleet.db, actor, request);
    const hosts = await this.#select(actor, names, (host) => host.intent === 'attached');
    return mapInTurns(hosts, HOSTS_AT_ONCE, (host) =>
      this.#syncOrReport(actor, host, { push: { providers, askedAt } }, providers),
    );
  }

  /** Committed before any host is asked, so one that is offline is cleared when it returns. */
  async revoke(actor: Actor, name: string, request: RevokeBody): Promise<HostKeyReport[]> {
    requireScope(actor, 'credentials:write');
    const provider = providerName(name);
    const candidates = await this.#select(actor, request.hosts, () => true);
    const hosts = await transact(this.#fleet.db, async (tx) => {
      const stored = await tx
        .updateTable('credentials')
        .set({ revoke_asked_at: NOW })
        .where('provider', '=', provider)
        .returning('provider')
        .executeTakeFirst();
      const known = await tx
        .selectFrom('credential_deliveries')
        .select(['host', 'may_hold'])
        .where('provider', '=', provider)
        .execute();
      if (!stored && known.length === 0 && !request.hosts) {
        const message = `Drover has no key for ${provider}, and has pushed none.`;
        throw new DroverError(
          'not_found',
          message,
          'Check the name, or name the hosts to clear it on.',
        );
      }
      const holding = new Set(known.filter((row) => row.may_hold).map((row) => row.host));
      const chosen = candidates.filter((host) => request.hosts ?? holding.has(host.name));
      if (chosen.length === 0) return [];

      const revoking = { state: 'revoking', may_hold: true, reason: null } as const;
      await tx
        .insertInto('credential_deliveries')
        .values(
          chosen.map(({ name: host, incarnation_id }) => ({
            host,
            incarnation_id,
            provider,
            ...revoking,
          })),
        )
        .onConflict((conflict) =>
          conflict.columns(['host', 'provider']).doUpdateSet({ ...revoking, at: NOW }),
        )
        .execute();
      const asked = { type: 'credential.revoke_requested', data: { provider } } as const;
      for (const { name } of chosen) await recordEvent(tx, actor, { ...asked, host: name });
      return chosen;
    });
    return mapInTurns(hosts, HOSTS_AT_ONCE, (host) =>
      this.#syncOrReport(actor, host, { revoked: provider }, [provider]),
    );
  }

  /** Queues the revokes that wait for hosts which are now attached. */
  async resumeRevokes(): Promise<void> {
    const { db, jobs, timing } = this.#fleet;
    const due = await db
      .updateTable('credential_deliveries')
      .set({ at: NOW })
      .where('state', '=', 'revoking')
      .where('at', '<', fromNow(-timing.leaseMs))
      .where('host', 'in', db.selectFrom('hosts').select('name').where(IS_ATTACHED))
      .returning('host')
      .execute();
    for (const host of new Set(due.map((row) => row.host))) {
      await jobs.submit(SYNC_KEYS, SYSTEM, host, {});
    }
  }

  /** Each stored key on each host, and each revoke that is still pending. */
  async status(actor: Actor): Promise<Status[]> {
    const credentials = await this.#vault.list(actor);
    const deliveries = await this.#fleet.db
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
        const fresh = row.revision === revisions.get(provider) ? 'current' : 'outdated';
        const state = row.state === 'delivered' ? fresh : row.state;
        const [reason, at] = [row.reason ?? undefined, timestamp(row.at)];
        return [{ provider, host, state, drift: state !== 'current', reason, at }];
      }),
    );
  }

  async #storedProviders(): Promise<string[]> {
    return (await this.#vault.list(SYSTEM)).map(({ provider }) => provider);
  }

  async #select(
    actor: Actor,
    names: string[] | undefined,
    byDefault: (host: RosterHost) => boolean,
  ): Promise<RosterHost[]> {
    await this.#roster.refresh();
    const hosts = names
      ? await Promise.all([...new Set(names)].map((name) => this.#roster.require(actor, name)))
      : this.#roster.all().filter((host) => canSee(actor, host.labels) && byDefault(host));
    return hosts.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async #sync(actor: Actor, host: RosterHost, work: KeySync): Promise<HostKeyReport> {
    if (!host.attached) throw notAttached(host);
    return this.#fleet.jobs.run(SYNC_KEYS, actor, host.name, work);
  }

  async #syncOrReport(
    actor: Actor,
    host: RosterHost,
    work: KeySync,
    providers: string[],
  ): Promise<HostKeyReport> {
    const action: KeyResult['action'] = work.push ? 'failed' : 'pending';
    try {
      return await this.#sync(actor, host, work);
    } catch (error) {
      if (action === 'failed' && hasCode(error, 'store_unavailable')) throw error;
      const results = providers.map((instance) => ({ instance, action, reason: explain(error) }));
      return { host: host.name, results, liveSessions: [] };
    }
  }
}
