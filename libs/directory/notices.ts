import { type RawBuilder, sql } from 'kysely';
import { type Actor, canSee, hasScope, type Labels, requireScope } from '#api/actor';
import type { Notice, NoticeList } from '#api/notices';
import { IS_ATTACHED } from '#hosts/hosts';
import { CachedQuery } from '#store/cached-query';
import type { Db } from '#store/database';

/** A notice, for the tokens that would see a host with these labels. */
export interface SeenWith {
  notice: Notice;
  labels: Labels;
}

/** Returns an actor's new list of notices, or undefined if it has not changed. */
export type NoticeChange = (actor: Actor) => NoticeList | undefined;

/** Makes the query that one kind of notice comes from. */
export type NoticeSource = (
  db: Db,
  keep: (notices: SeenWith[]) => void,
) => Pick<CachedQuery<unknown>, 'refresh' | 'isStale'>;

interface OfflineHost {
  name: string;
  labels: Labels;
  live: number;
}

/** No notice is shown for a host that was detached on purpose, or has never been reached. */
const OFFLINE_HOSTS = sql<OfflineHost>`
  select name, labels, (select count(*) from sessions where host = hosts.name and live
    and incarnation_id = hosts.incarnation_id and not subagent) as live
  from hosts where intent = 'attached' and removed_at is null and last_seen_at is not null
    and not ${IS_ATTACHED} order by name`;

function offlineNotice({ name, labels, live }: OfflineHost): SeenWith {
  return {
    labels,
    notice: {
      id: `hostOffline:${name}`,
      kind: 'hostOffline',
      subject: name,
      affectedSessions: live || undefined,
      message: `${name} is offline.`,
    },
  };
}

export const hostNotices: NoticeSource = (db, keep) =>
  new CachedQuery(db, OFFLINE_HOSTS, (rows) => keep(rows.map(offlineNotice)));

function listFor(actor: Actor, all: SeenWith[]): NoticeList {
  return { notices: all.filter(({ labels }) => canSee(actor, labels)).map(({ notice }) => notice) };
}

/**
 * One replica's view of the notices. Lists come from the last refresh, so a client is always told when a notice that it
 * has seen ends.
 */
export class NoticeBoard {
  readonly refresh: () => Promise<unknown>;
  readonly isStale: () => RawBuilder<boolean>;
  readonly #listeners = new Set<(change: NoticeChange) => void>();
  readonly #bySource: SeenWith[][];

  constructor(db: Db, sources: NoticeSource[]) {
    this.#bySource = sources.map(() => []);
    const queries = sources.map((source, at) => source(db, (notices) => this.#keep(at, notices)));
    this.refresh = () => Promise.all(queries.map((query) => query.refresh()));
    this.isStale = () =>
      sql`${sql.join(
        queries.map((query) => query.isStale()),
        sql` or `,
      )}`;
  }

  async list(actor: Actor): Promise<NoticeList> {
    requireScope(actor, 'read');
    await this.refresh();
    return listFor(actor, this.#bySource.flat());
  }

  /** Returns the function that stops listening. */
  onChange(listener: (change: NoticeChange) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #keep(source: number, notices: SeenWith[]): void {
    if (JSON.stringify(notices) === JSON.stringify(this.#bySource[source])) return;
    const before = this.#bySource.flat();
    this.#bySource[source] = notices;
    const all = this.#bySource.flat();
    const bySelector = new Map<string, NoticeList | undefined>();
    const change: NoticeChange = (actor) => {
      if (!hasScope(actor, 'read')) return undefined;
      const key = JSON.stringify(actor.selector);
      if (!bySelector.has(key)) {
        const list = listFor(actor, all);
        const isSame = JSON.stringify(list) === JSON.stringify(listFor(actor, before));
        bySelector.set(key, isSame ? undefined : list);
      }
      return bySelector.get(key);
    };
    for (const listener of this.#listeners) listener(change);
  }
}
