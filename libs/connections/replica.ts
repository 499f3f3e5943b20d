import type { Sealer } from '#access/sealer';
import type { WatchContext } from '#hosts/context';
import manifest from '#package' with { type: 'json' };
import type { Db } from '#store/database';
import { fromNow, NOW } from '#store/values';

/** The share of the lease that passes between renewals. Just under a quarter, so no tick misses it. */
const RENEW_AFTER = 0.23;
const FORGET_AFTER_MS = 10 * 60_000;

interface LeaseContext extends WatchContext {
  readonly leaseDb: Db;
  readonly sealer: Sealer;
  readonly replicaName: string;
}

/** This process's own lease, on which its watchers and links depend. */
export class ReplicaLease {
  readonly #context: LeaseContext;
  readonly #watches: boolean;
  readonly #lapseListeners: (() => void)[] = [];
  #forwardUntil = 0;
  #renewAt = 0;
  #clockOffsetMs = 0;

  constructor(context: LeaseContext, { watches }: { watches: boolean }) {
    this.#context = context;
    this.#watches = watches;
  }

  /** False once other replicas may assume that this one is dead. */
  mayForward(): boolean {
    return performance.now() < this.#forwardUntil;
  }

  onLapse(listener: () => void): void {
    this.#lapseListeners.push(listener);
  }

  async renewIfDue(): Promise<void> {
    if (performance.now() >= this.#renewAt) await this.renew();
  }

  async renew(): Promise<void> {
    const { leaseDb, replicaId, replicaName, timing, sealer } = this.#context;
    // Counted from before the write, so this deadline falls no later than the one in Postgres.
    const sentAt = performance.now();
    const lease = {
      expires_at: fromNow(timing.leaseMs),
      silent_at: fromNow(timing.silenceMs),
      secret_key_ids: sealer.keyIds,
      version: manifest.version,
      clock_offset_ms: this.#clockOffsetMs,
    };
    try {
      const before = Date.now();
      const { now } = await leaseDb
        .insertInto('replicas')
        .values({ id: replicaId, name: replicaName, watches: this.#watches, ...lease })
        .onConflict((conflict) => conflict.column('id').doUpdateSet(lease))
        .returning(NOW.as('now'))
        .executeTakeFirstOrThrow();
      // Only what the query's own duration cannot explain. The next renewal records it.
      const databaseMs = now.getTime();
      this.#clockOffsetMs = Math.min(Math.max(databaseMs, before), Date.now()) - databaseMs;
    } finally {
      // Checked after a success too: past the deadline, other replicas may have assumed that its links are closed.
      if (!this.mayForward()) for (const listener of this.#lapseListeners) listener();
    }
    this.#forwardUntil = sentAt + timing.silenceMs;
    const isNews = Math.abs(this.#clockOffsetMs - lease.clock_offset_ms) > 1_000;
    this.#renewAt = isNews ? 0 : sentAt + timing.leaseMs * RENEW_AFTER;
  }

  /** Gives up the lease at once. Call it after closing every link. */
  async resign(): Promise<void> {
    this.#forwardUntil = 0;
    await this.#context.db
      .updateTable('replicas')
      .set({ expires_at: NOW, silent_at: NOW })
      .where('id', '=', this.#context.replicaId)
      .execute();
  }
}

export async function pruneReplicas(db: Db): Promise<void> {
  await db.deleteFrom('replicas').where('silent_at', '<', fromNow(-FORGET_AFTER_MS)).execute();
}
