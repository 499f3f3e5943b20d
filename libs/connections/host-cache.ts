import type { RawBuilder } from 'kysely';
import { type Actor, canSee, type Labels } from '#api/actor';
import type { Cordon } from '#api/cordons';
import { DroverError, hasCode } from '#api/error';
import { CORDONS, DEFAULT_HOST, type Host, hostNotFound, IS_ATTACHED } from '#hosts/hosts';
import { CachedQuery } from '#store/cached-query';
import type { Db } from '#store/database';

export interface CachedHost extends Pick<
  Host,
  | 'name'
  | 'generation'
  | 'incarnation_id'
  | 'intent'
  | 'blocked'
  | 'online'
  | 'watcher_id'
  | 'attach_requests'
  | 'last_attach_error'
  | 'key_moved'
> {
  labels: Labels;
  attached: boolean;
  cordons: Cordon[] | null;
}

/** Whether Drover should be keeping a link to this host. */
export function isWanted(host: CachedHost): boolean {
  return host.intent === 'attached' && !host.blocked;
}

export function notAttached(host: CachedHost): DroverError {
  return new DroverError(
    'action_unavailable',
    host.intent === 'attached'
      ? `${host.name} is offline. ${host.last_attach_error ?? ''}`.trim()
      : `${host.name} is not attached.`,
    isWanted(host) ? 'Drover keeps reconnecting.' : `Run \`drover host attach ${host.name}\`.`,
  );
}

/** This replica's copy of the live hosts, so that relaying a frame costs no query. */
export class HostCache {
  readonly #listeners = new Set<() => void>();
  #hosts = new Map<string, CachedHost>();
  #defaultHost: string | null = null;
  #catchingUp: Promise<void> | undefined;

  readonly refresh: () => Promise<void>;
  readonly isStale: () => RawBuilder<boolean>;

  constructor(db: Db) {
    const query = db
      .selectFrom('hosts')
      .select(['name', 'generation', 'incarnation_id', 'labels', 'intent', 'blocked', 'online'])
      .select(['watcher_id', 'attach_requests', 'last_attach_error', 'key_moved'])
      .select([IS_ATTACHED.as('attached'), DEFAULT_HOST.as('default_host'), CORDONS.as('cordons')])
      .where('removed_at', 'is', null);
    const cached = new CachedQuery(db, query, (rows) => {
      this.#hosts = new Map(rows.map((row) => [row.name, row]));
      this.#defaultHost = rows[0]?.default_host ?? null;
      this.notify();
    });
    this.refresh = cached.refresh;
    this.isStale = cached.isStale;
  }

  get defaultName(): string | undefined {
    return this.#defaultHost ?? undefined;
  }

  /** Marks the cache as stale. A call for the default host then waits for the next refresh. */
  invalidate(): void {
    this.#catchingUp = this.refresh().catch(() => {});
  }

  get(name: string): CachedHost | undefined {
    return this.#hosts.get(name);
  }

  all(): CachedHost[] {
    return [...this.#hosts.values()];
  }

  /** Returns the function that stops listening. */
  onRefresh(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Asks Postgres before refusing, since another replica may have just attached the host. */
  async require(actor: Actor, name: string): Promise<CachedHost> {
    if (!this.get(name)?.attached) await this.refreshIfPossible();
    const host = this.get(name);
    if (!host || !canSee(actor, host.labels)) throw hostNotFound(name);
    return host;
  }

  /** The host that stands in for `local`. */
  async requireDefault(actor: Actor): Promise<CachedHost> {
    await this.#catchingUp;
    if (!this.get(this.#defaultHost ?? '')?.attached) await this.refreshIfPossible();
    const host = this.get(this.#defaultHost ?? '');
    if (!host || !canSee(actor, host.labels)) {
      throw new DroverError(
        'action_unavailable',
        'This call names no host, and there is no default host.',
        'Name a host, or choose the default with `drover host default NAME`.',
      );
    }
    if (!host.attached) throw notAttached(host);
    return host;
  }

  async refreshIfPossible(): Promise<void> {
    await this.refresh().catch((error: unknown) => {
      if (!hasCode(error, 'store_unavailable')) throw error;
    });
  }

  /** Also called while nothing changes, for listeners that have something new to compare. */
  notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
