import { setMaxListeners } from 'node:events';
import type { AppWireClient } from '#appwire/client';
import { isObject, LOCAL_SOURCE } from '#appwire/protocol';
import { parseRef } from '#appwire/refs';
import { backoff, coalesce, pause } from '#async/repeat';
import type { Tx } from '#store/database';
import type { DirectoryContext } from './context.ts';
import { type Harvest, readHarvest } from './harvest-read.ts';
import { type IndexedSession, indexSessions, saveHarvest, unsettled } from './search-index.ts';
import type { SessionHost } from './session-table.ts';

const LOOK_BATCH = 200;
const MAX_WAITING = 10_000;
const FAILURES_BEFORE_WARNING = 6;
const MAX_RETRY_MS = 10 * 60_000;
/** Histories that are read at once from one host. */
const READERS = { fresh: 3, backlog: 1 };
/** A replica that takes over a fleet must not fill its database pool with old sessions. */
const MAX_BACKLOG_QUERIES = 3;

type Lane = keyof typeof READERS;

/** A feature that reads finished turns. It is called for each watch bridge. */
export type HarvestReader = (
  host: SessionHost,
  client: AppWireClient,
) => HarvestOptions['onHarvest'];

export interface HarvestOptions {
  keepsText: boolean;
  /** Runs in the transaction that records the progress. It may be given a turn more than once. */
  onHarvest(tx: Tx, id: string, harvest: Harvest): Promise<void>;
  /** Reading a live session subscribes to its content. This restores the watcher's own subscription. */
  resubscribe(id: string): void;
}

const backlogSlots = Array.from({ length: MAX_BACKLOG_QUERIES }, () => Promise.resolve());

function withBacklogSlot<Result>(query: () => Promise<Result>): Promise<Result> {
  const result = backlogSlots.shift()!.then(query);
  backlogSlots.push(result.then(ignore, ignore));
  return result;
}

function ignore(): void {}

function endsTurn({ turns }: Record<string, unknown>): boolean {
  return (
    Array.isArray(turns) && turns.some((turn) => isObject(turn) && turn.status !== 'inProgress')
  );
}

/**
 * Copies one host's finished turns into Postgres, over its watcher's bridge, until that closes. All progress is in
 * Postgres, so the next watcher continues from there.
 */
export class Harvester {
  readonly #unexamined = new Set<string>();
  readonly #waiting = { fresh: new Set<string>(), backlog: new Set<string>() };
  readonly #readers = { fresh: 0, backlog: 0 };
  readonly #reading = new Set<string>();
  /** Sessions that are known to have ended a turn, whatever their stamp says. */
  readonly #ended = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #backingOff = new Set<string>();
  readonly #examine = coalesce(() => this.#examineAll());
  readonly #closed = new AbortController();
  #knowsTable = false;
  /** The last list's sessions were all found read, and nothing has happened since. */
  #isCaughtUp = false;

  constructor(
    private readonly context: DirectoryContext,
    private readonly host: SessionHost,
    private readonly client: AppWireClient,
    private readonly options: HarvestOptions,
  ) {
    setMaxListeners(0, this.#closed.signal);
    void client.closed.then(() => this.#closed.abort());
    client.onNotification((method, params) => {
      if (method !== 'history/updated' || !isObject(params) || !endsTurn(params)) return;
      const ref = parseRef(params.ref);
      if (ref?.source !== LOCAL_SOURCE || ref.id.length > 256) return;
      if (this.#ended.size < MAX_WAITING) this.#ended.add(ref.id);
      this.#enqueue('fresh', ref.id);
    });
  }

  /** Called after a list of these sessions has been saved in the session table. */
  listed(ids: string[], isSame: boolean): void {
    if (isSame && this.#isCaughtUp) return;
    this.#isCaughtUp = true;
    for (const id of ids) if (this.#unexamined.size < MAX_WAITING) this.#unexamined.add(id);
    void this.#examine();
  }

  /** Called after this session's row has changed. A read that has failed still waits for its backoff. */
  changed(id: string): void {
    if (!this.#backingOff.has(id)) this.#enqueue('fresh', id);
  }

  /** An unsettled session is read again when its turn's end is announced, or after a list in case that was missed. */
  #isBehind(lane: Lane, { id, stamp, readStamp, hasText }: IndexedSession): boolean {
    const isRead = readStamp === stamp || (lane === 'fresh' && readStamp === unsettled(stamp));
    return !isRead || this.#ended.has(id) || (this.options.keepsText && !hasText);
  }

  async #examineAll(): Promise<void> {
    const { db, log } = this.context;
    try {
      if (!this.#knowsTable) {
        // The table may have sessions that no list names, and the previous watcher may have left them unread.
        const known = db.selectFrom('sessions').select('id').where('host', '=', this.host.name);
        for (const { id } of await withBacklogSlot(() => known.execute())) this.#unexamined.add(id);
        this.#knowsTable = true;
      }
      while (this.#unexamined.size > 0 && this.client.isOpen) {
        const ids = [...this.#unexamined].slice(0, LOOK_BATCH);
        const sessions = await withBacklogSlot(() => indexSessions(db, this.host.name, ids));
        for (const id of ids) this.#unexamined.delete(id);
        for (const session of sessions) {
          if (!this.#isBehind('backlog', session)) continue;
          this.#isCaughtUp = false;
          if (!this.#backingOff.has(session.id)) this.#enqueue('backlog', session.id);
        }
      }
    } catch (err) {
      this.#isCaughtUp = false;
      // The next list tries this again.
      if (this.client.isOpen) log.warn({ err, host: this.host.name }, 'the search index is behind');
    }
  }

  #enqueue(lane: Lane, id: string): void {
    this.#isCaughtUp = false;
    if (this.#waiting[lane].size < MAX_WAITING) this.#waiting[lane].add(id);
    this.#startReaders();
  }

  #startReaders(): void {
    for (const lane of ['fresh', 'backlog'] as const) {
      for (const id of this.#waiting[lane]) {
        if (this.#readers[lane] >= READERS[lane] || !this.client.isOpen) break;
        if (!this.#reading.has(id)) void this.#read(lane, id);
      }
    }
  }

  async #read(lane: Lane, id: string): Promise<void> {
    this.#waiting[lane].delete(id);
    this.#reading.add(id);
    this.#readers[lane] += 1;
    try {
      await this.#harvest(lane, id);
      this.#failures.delete(id);
    } catch (error) {
      void this.#retry(lane, id, error);
    }
    this.#readers[lane] -= 1;
    this.#reading.delete(id);
    this.#startReaders();
  }

  async #harvest(lane: Lane, id: string): Promise<void> {
    const run: typeof withBacklogSlot = lane === 'fresh' ? (query) => query() : withBacklogSlot;
    const { db } = this.context;
    const { keepsText } = this.options;
    const [session] = await run(() => indexSessions(db, this.host.name, [id]));
    const isDue = session && this.#isBehind(lane, session);
    this.#ended.delete(id);
    if (!isDue) return;
    const progress = keepsText && !session.hasText ? undefined : session;
    const harvest = await readHarvest(this.client, id, progress).finally(() => {
      if (session.isLive) this.options.resubscribe(id);
    });
    const alongside = (tx: Tx): Promise<void> => this.options.onHarvest(tx, id, harvest);
    const isSaved = await run(() => saveHarvest(db, session, harvest, { keepsText, alongside }));
    if (!isSaved) throw new Error('its row changed while its history was read');
  }

  /** Retries for as long as the session has a row. */
  async #retry(lane: Lane, id: string, err: unknown): Promise<void> {
    if (!this.client.isOpen || this.#backingOff.has(id)) return;
    const failures = (this.#failures.get(id) ?? 0) + 1;
    this.#failures.set(id, failures);
    if (failures === FAILURES_BEFORE_WARNING) {
      const where = { err, host: this.host.name, session: id };
      this.context.log.warn(where, "a session's history is missing from search and usage");
    }
    this.#backingOff.add(id);
    await pause(backoff(failures, MAX_RETRY_MS), this.#closed.signal);
    this.#backingOff.delete(id);
    this.#ended.add(id);
    this.#enqueue(lane, id);
  }
}
