// What Drover does around a call that takes a session's history away.
import { revokeClearedShares } from '#access/cleared-shares';
import type { Actor } from '#api/actor';
import { explain } from '#api/error';
import { NoReply, WireError } from '#appwire/errors';
import { pick, shapeOf, small } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import type { Caller } from '#connections/fair-queue';
import type { CachedHost } from '#connections/host-cache';
import type { Links } from '#connections/links';
import { type Harvest, type Progress, readHarvest, threadIdOf } from '#directory/harvest-read';
import { indexSessions } from '#directory/search-index';
import { transact } from '#store/database';
import { countTurns } from '#usage/counting';
import type { Answer, Carrier } from './carrier.ts';
import type { RelayContext } from './context.ts';

const QUEUE_WAIT_MS = 60_000;
const THREAD_ID = shapeOf({ thread: { id: 'id' } });

export const ERASES_HISTORY = new Set(['thread/clear', 'evener/session/delete']);

export class Erasure {
  constructor(
    private readonly context: RelayContext,
    private readonly links: Links,
    private readonly carrier: Carrier,
    private readonly usageDays: number,
  ) {}

  /** Counts usage first: the watcher may be behind, and could not count these turns once they are erased. */
  async countUnread(caller: Caller, host: CachedHost, id: string): Promise<void> {
    const { db } = this.context;
    const [progress] = await indexSessions(db, host.name, [id]);
    const harvest = await this.#read(caller, host, id, progress);
    if (harvest) await transact(db, (tx) => countTurns(tx, host, harvest, this.usageDays));
  }

  /** If this fails, the watcher revokes them when it reads the cleared session. */
  async revokeShares(actor: Actor, host: string, id: string, { result }: Answer): Promise<void> {
    const askedAt = performance.now();
    try {
      const threadId = threadIdOf(small((await inSlices(pick(result, THREAD_ID))).id), id);
      const seen = { host, sessionId: id, threadId, askedAt };
      await transact(this.context.db, (tx) => revokeClearedShares(tx, actor, seen));
    } catch (error) {
      this.context.log.warn({ host, cause: explain(error) }, 'share links outlast a clear for now');
    }
  }

  async #read(
    caller: Caller,
    host: CachedHost,
    id: string,
    progress?: Progress,
  ): Promise<Harvest | undefined> {
    const link = await this.links.toAttached(host);
    const { bridge, release } = await link.lease('reads', { caller, waitMs: QUEUE_WAIT_MS });
    try {
      return await readHarvest(bridge.client, id, progress);
    } catch (error) {
      // A history that cannot be read must still be possible to delete.
      if (error instanceof WireError || error instanceof NoReply) return undefined;
      throw error;
    } finally {
      release();
      this.carrier.unsubscribeSoon(bridge, id);
    }
  }
}
