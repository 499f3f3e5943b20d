import { setMaxListeners } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { AppWireClient } from '#appwire/client';
import { isObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { pause } from '#async/repeat';
import type { SessionHost } from '#directory/session-table';
import { NO_CONTENT } from '#directory/session-watch';
import type { Db } from '#store/database';
import { type RunningTurn, saveRunningSpend } from './open-turns.ts';
import { isNothing, minus, NO_SPEND, orElse, type Spend, spendOf } from './spend.ts';

const SAVE_EVERY_MS = 1000;
/** A hub does not announce a change in a thread's totals, so they are read at every third save. */
const SAVES_PER_READ = 3;
const MAX_SESSIONS = 5000;

interface Announced {
  instanceId: unknown;
  turnId: unknown;
  spend: Spend;
}

/**
 * Tracks what one host's running turns spend, until its watcher's bridge closes. Only changed figures are written, so
 * an idle host costs nothing.
 */
export class SpendMeter {
  readonly #running = new Map<string, RunningTurn>();
  /** By session. An announcement can come before the harvest that finds its turn. */
  readonly #announced = new Map<string, Announced>();
  readonly #closed = new AbortController();

  constructor(
    private readonly db: Db,
    private readonly host: SessionHost,
    private readonly client: AppWireClient,
  ) {
    setMaxListeners(0, this.#closed.signal);
    void client.closed.then(() => this.#closed.abort());
    client.onNotification((method, params) => {
      if (!isObject(params)) return;
      const ref = parseRef(params.ref);
      if (ref?.source !== LOCAL_SOURCE) return;
      if (method === 'thread/closed') this.follow(ref.id, undefined);
      if (method !== 'history/updated' || !Array.isArray(params.turns)) return;
      const open = params.turns.filter(isObject).findLast(({ status }) => status === 'inProgress');
      const spend = open ? spendOf(open) : NO_SPEND;
      const hasRoom = this.#announced.has(ref.id) || this.#announced.size < MAX_SESSIONS;
      if (isNothing(spend) || !hasRoom) return;
      this.#announced.set(ref.id, { instanceId: params.threadId, turnId: open?.id, spend });
    });
  }

  /** Says which turn a session is running now, if any. */
  follow(sessionId: string, turn: RunningTurn | undefined): void {
    if (!turn) this.#running.delete(sessionId);
    else if (this.#running.size < MAX_SESSIONS) {
      this.#running.set(sessionId, turn);
      void this.#measure(sessionId, turn);
    }
  }

  async #measure(sessionId: string, turn: RunningTurn): Promise<void> {
    let [fromTotals, saved] = [NO_SPEND, NO_SPEND];
    let { model, before } = turn;
    const isRunning = (): boolean => this.client.isOpen && this.#running.get(sessionId) === turn;
    for (let round = 1; isRunning(); round++) {
      await pause(SAVE_EVERY_MS, this.#closed.signal);
      const own = this.#announcedFor(sessionId, turn);
      try {
        const isDue = !own.currency && round % SAVES_PER_READ === 0 && isRunning();
        const now = isDue ? await this.#readTotals(sessionId, turn) : undefined;
        if (now) {
          // A hub may recalculate all of its totals at the new prices when the model changes.
          if (now.model !== model) [model, before] = [now.model, minus(now.totals, fromTotals)];
          fromTotals = minus(now.totals, before);
        }
        const spend = orElse(own, fromTotals);
        if (isDeepStrictEqual(spend, saved)) continue;
        await saveRunningSpend(this.db, this.host, turn, spend);
        saved = spend;
      } catch {
        // The next round tries again. The watcher reports an unreachable host or database.
      }
    }
    const isReplaced = this.#running.get(sessionId)?.id === turn.id;
    if (!isReplaced && this.#announced.get(sessionId)?.turnId === turn.id) {
      this.#announced.delete(sessionId);
    }
  }

  #announcedFor(sessionId: string, { id, instanceId }: RunningTurn): Spend {
    const announced = this.#announced.get(sessionId);
    const isIt = announced?.turnId === id && (announced.instanceId ?? instanceId) === instanceId;
    return isIt ? announced.spend : NO_SPEND;
  }

  /** Undefined if the thread is no longer on this turn. */
  async #readTotals(
    sessionId: string,
    turn: RunningTurn,
  ): Promise<{ totals: Spend; model: string } | undefined> {
    const params = { ref: formatRef(LOCAL_SOURCE, sessionId), includeTurns: false, ...NO_CONTENT };
    const { thread } = await this.client.request<{ thread?: unknown }>('thread/read', params);
    if (!isObject(thread) || !isObject(thread.evener)) return undefined;
    if (thread.id !== turn.instanceId || thread.evener.activeTurnId !== turn.id) return undefined;
    const model = typeof thread.modelProvider === 'string' ? thread.modelProvider : '';
    return { totals: spendOf(thread.evener), model };
  }
}
