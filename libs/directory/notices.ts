import { sql } from 'kysely';
import { type Actor, canSee, hasScope, type Labels, requireScope } from '#api/actor';
import type { Notice, NoticeList } from '#api/notices';
import { coalesce } from '#async/repeat';
import { IS_ATTACHED } from '#hosts/hosts';
import type { Db } from '#store/database';

/** A notice, for the tokens that would see a host with these labels. */
export interface SeenWith {
  notice: Notice;
  labels: Labels;
}

/** Returns an actor's new list of notices, or undefined if it has not changed. */
export type NoticeChange = (actor: Actor) => NoticeList | undefined;

/** No notice is shown for a host that was detached on purpose, or has never been reached. */
export async function hostNotices(db: Db): Promise<SeenWith[]> {
  const { rows } = await sql<{ name: string; labels: Labels; live: number }>`
    select name, labels, (select count(*) from sessions where host = hosts.name and live
      and incarnation_id = hosts.incarnation_id and not subagent) as live
    from hosts where intent = 'attached' and removed_at is null and last_seen_at is not null
      and not ${IS_ATTACHED} order by name`.execute(db);
  return rows.map(({ name, labels, live }) => ({
    labels,
    notice: {
      id: `hostOffline:${name}`,
      kind: 'hostOffline',
      subject: name,
      affectedSessions: live || undefined,
      message: `${name} is offline.`,
    },
  }));
}

function listFor(actor: Actor, all: SeenWith[]): NoticeList {
  return { notices: all.filter(({ labels }) => canSee(actor, labels)).map(({ notice }) => notice) };
}

/**
 * One replica's view of the notices. Lists come from the last refresh, so a client is always told when a notice that it
 * has seen ends.
 */
export class NoticeBoard {
  readonly refresh: () => Promise<void>;
  readonly #listeners = new Set<(change: NoticeChange) => void>();
  #all: SeenWith[] = [];

  constructor(db: Db, sources: ((db: Db) => Promise<SeenWith[]>)[]) {
    this.refresh = coalesce(async () => {
      const all = (await Promise.all(sources.map((source) => source(db)))).flat();
      const before = this.#all;
      this.#all = all;
      if (JSON.stringify(all) !== JSON.stringify(before)) this.#announce(before, all);
    });
  }

  async list(actor: Actor): Promise<NoticeList> {
    requireScope(actor, 'read');
    await this.refresh();
    return listFor(actor, this.#all);
  }

  /** Returns the function that stops listening. */
  onChange(listener: (change: NoticeChange) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #announce(before: SeenWith[], all: SeenWith[]): void {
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
