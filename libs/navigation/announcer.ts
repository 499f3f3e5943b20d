// Sends this replica's clients the invalidations that the projection has logged, in order and once each.
import { type RawBuilder, sql } from 'kysely';
import type { Labels } from '#api/actor';
import { formatSelector } from '#api/labels';
import { pack, type Packet } from '#appwire/packet';
import { encode } from '#appwire/splice';
import { coalesce } from '#async/repeat';
import type { Db } from '#store/database';
import { asOnlyWriter } from './projection.ts';
import { openView } from './views.ts';

export interface Listener {
  notify(method: string, packet: Packet): void;
  /** The view's generation has ended. A client learns of the next one only by reconnecting. */
  orphaned(): void;
}

/** A view that this replica has clients for. */
export class Channel {
  readonly listeners = new Set<Listener>();
  readonly generationId: string;
  /** The sequence number of the last invalidation that the listeners were sent. */
  sequence: number;
  serial: number;

  constructor(view: { id: string; sequence: number; serial: number }) {
    this.generationId = view.id;
    this.sequence = view.sequence;
    this.serial = view.serial;
  }

  send(method: string, params: object): void {
    const packet = pack([encode({ method, params })]);
    for (const listener of this.listeners) listener.notify(method, packet);
  }
}

interface Entry {
  id: string;
  /** The view's last serial, or null if it no longer exists. */
  head: number | null;
  serial: number | null;
  invalidated: { sequence: number } | null;
  attention: object | null;
}

/** A channel is kept this long without listeners, which covers the time from `open` to a socket. */
const LINGER_MS = 60_000;

export class Announcer {
  readonly #db: Db;
  readonly #channels = new Map<string, { channel: Channel; usedAt: number }>();

  readonly poll: () => Promise<void> = coalesce(() => this.#poll());

  constructor(db: Db) {
    this.#db = db;
  }

  /** The channel is at least as up to date as any replica was when this was called. */
  async open(selector: Labels): Promise<Channel> {
    const name = formatSelector(selector);
    if (this.#channels.has(name)) await this.poll();
    if (!this.#channels.has(name)) {
      const channel = new Channel(await openView(this.#db, selector));
      // Another call has opened it meanwhile, perhaps from an older reading.
      if (this.#channels.has(name)) return this.open(selector);
      this.#channels.set(name, { channel, usedAt: 0 });
    }
    const kept = this.#channels.get(name)!;
    kept.usedAt = performance.now();
    return kept.channel;
  }

  /** Keeps the views that have clients here from being pruned. */
  async renew(): Promise<void> {
    for (const [name, { channel, usedAt }] of this.#channels) {
      const isIdle = channel.listeners.size === 0 && performance.now() - usedAt > LINGER_MS;
      if (isIdle) this.#end(name, channel);
    }
    if (this.#channels.size === 0) return;
    await sql`update navigation_views set used_at = now()
      where id in (select id from ${this.#held()}) and used_at < now() - interval '1 hour'`.execute(
      this.#db,
    );
  }

  /** True in SQL if a poll would find something. */
  hasNews(): RawBuilder<boolean> {
    return sql`exists (select from ${this.#held()} left join navigation_views view using (id)
      where view.serial is distinct from held.serial)`;
  }

  /** A table of each channel's view and the last serial that it announced. */
  #held(): RawBuilder<unknown> {
    const channels = [...this.#channels.values()].map(({ channel }) => channel);
    return sql`unnest(${channels.map(({ generationId }) => generationId)}::uuid[],
      ${channels.map(({ serial }) => serial)}::bigint[]) as held (id, serial)`;
  }

  async #poll(): Promise<void> {
    const channels = new Map(
      [...this.#channels].map(([name, { channel }]) => [channel.generationId, { name, channel }]),
    );
    if (channels.size === 0) return;
    const { rows } = await sql<Entry>`
      select held.id, view.serial as head, log.serial, invalidated, attention
      from ${this.#held()}
      left join navigation_views view on view.id = held.id
      left join navigation_log log on log.view_id = held.id and log.serial > held.serial
      order by log.serial`.execute(this.#db);
    for (const { id, head, serial, invalidated, attention } of rows) {
      const { name, channel } = channels.get(id)!;
      if (head === null || head < channel.serial) {
        // The view is behind what was already announced, so Postgres was restored to an earlier time.
        if (head !== null) await this.#discard(id);
        this.#end(name, channel);
      }
      channel.serial = serial ?? channel.serial;
      channel.sequence = invalidated?.sequence ?? channel.sequence;
      if (invalidated) channel.send('evener/navigation/invalidated', invalidated);
      if (attention) channel.send('evener/attention/changed', attention);
    }
  }

  async #discard(id: string): Promise<void> {
    await asOnlyWriter(this.#db, (tx) =>
      tx.deleteFrom('navigation_views').where('id', '=', id).execute(),
    );
  }

  #end(name: string, channel: Channel): void {
    if (this.#channels.get(name)?.channel === channel) this.#channels.delete(name);

    for (const listener of channel.listeners) listener.orphaned();
  }
}
