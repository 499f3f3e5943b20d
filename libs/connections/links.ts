import { randomUUID } from 'node:crypto';
import { DroverError } from '#api/error';
import { coalesce } from '#async/repeat';
import { Topic } from '#hosts/context';
import { transact } from '#store/database';
import type { LinkContext } from './context.ts';
import { isWanted, notAttached, type HostCache, type CachedHost } from './host-cache.ts';
import { Link } from './link.ts';
import type { ReplicaLease } from './replica.ts';

const IDLE_MS = 5 * 60_000;

interface Slot {
  readonly id: string;
  readonly generation: number;
  readonly opening: Promise<Link>;
  link?: Link;
}

/**
 * This replica's links. Each has a row in Postgres from before it dials until after it has closed. That is how an
 * update or removal learns that no replica can reach the old entry any more.
 */
export class Links {
  readonly #context: LinkContext;
  readonly #hostCache: HostCache;
  readonly #lease: ReplicaLease;
  readonly #slots = new Map<string, Slot>();
  /** Closed links whose rows are still to be deleted, with their hosts. */
  readonly #unconfirmed = new Map<string, string>();

  readonly confirmClosed: () => Promise<void> = coalesce(() => this.#deleteRows());

  constructor(context: LinkContext, hostCache: HostCache, lease: ReplicaLease) {
    this.#context = context;
    this.#hostCache = hostCache;
    this.#lease = lease;
    hostCache.onRefresh(() => this.#closeObsolete());
    lease.onLapse(() => this.closeAll('this replica has lost its lease'));
  }

  get size(): number {
    return this.#slots.size;
  }

  /** For callers that must fail at once, and not dial, when the host is detached or offline. */
  toAttached(host: CachedHost): Promise<Link> {
    return host.attached ? this.to(host) : Promise.reject(notAttached(host));
  }

  to(host: CachedHost): Promise<Link> {
    if (!this.#lease.mayForward()) {
      const message = 'This replica has lost touch with Postgres, so it reaches no host.';
      return Promise.reject(new DroverError('store_unavailable', message, 'Try another replica.'));
    }
    const existing = this.#slots.get(host.name);
    if (existing && existing.generation >= host.generation) return existing.opening;
    if (existing) this.#close(host.name, existing, 'the host was edited');

    const id = randomUUID();
    const slot: Slot = { id, generation: host.generation, opening: this.#open(id, host) };
    this.#slots.set(host.name, slot);
    slot.opening.then(
      (link) => (slot.link = link),
      () => this.#close(host.name, slot, 'it did not open'),
    );
    return slot.opening;
  }

  /** The link that is open now, without dialling. */
  current(name: string): Link | undefined {
    return this.#slots.get(name)?.link;
  }

  closeAll(reason: string): void {
    for (const [name, slot] of this.#slots) this.#close(name, slot, reason);
  }

  async #open(id: string, wanted: CachedHost): Promise<Link> {
    const { db, replicaId } = this.#context;
    const { name, generation } = wanted;
    const host = await transact(db, async (tx) => {
      // The shared lock orders this with an edit: either the edit sees this row, or this sees the edit.
      const row = await tx
        .selectFrom('hosts')
        .selectAll()
        .where('name', '=', name)
        .where('generation', '=', generation)
        .where('intent', '=', 'attached')
        .forShare()
        .executeTakeFirst();
      if (!row) throw notAttached({ ...wanted, intent: 'new' });
      await tx
        .insertInto('links')
        .values({ id, replica_id: replicaId, host: name, generation })
        .execute();
      return row;
    });
    const isCurrent = (): boolean => this.#slots.get(name)?.id === id;
    const isKeyMoved = (): boolean => {
      const listed = this.#hostCache.get(name);
      return listed?.generation === generation && listed.key_moved;
    };
    return new Link(this.#context, host, () => isCurrent() && this.#lease.mayForward(), isKeyMoved);
  }

  #closeObsolete(): void {
    for (const [name, slot] of this.#slots) {
      const host = this.#hostCache.get(name);
      if (!host || host.generation !== slot.generation || !isWanted(host)) {
        this.#close(name, slot, `${name} was edited, detached or removed`);
      } else if ((slot.link?.idleMs ?? 0) > IDLE_MS) {
        this.#close(name, slot, 'the link was idle');
      } else if (!host.online) {
        // A frozen hub closes nothing, so its calls would wait until they time out.
        slot.link?.endCalls(`${name} went offline`);
      }
    }
  }

  #close(name: string, slot: Slot, reason: string): void {
    if (this.#slots.get(name) !== slot) return;
    this.#slots.delete(name);
    slot.link?.close(reason);
    slot.opening
      .then((link) => link.close(reason))
      .catch(() => {})
      .then(() => {
        this.#unconfirmed.set(slot.id, name);
        return this.confirmClosed();
      })
      // While Postgres is down the row stays listed, and the replica's next tick tries again.
      .catch(() => {});
  }

  async #deleteRows(): Promise<void> {
    const closed = [...this.#unconfirmed];
    if (closed.length === 0) return;
    const ids = closed.map(([id]) => id);
    await this.#context.db.deleteFrom('links').where('id', 'in', ids).execute();
    for (const [id, name] of closed) {
      this.#unconfirmed.delete(id);
      this.#context.wakeups.publish(Topic.links(name));
    }
  }
}
