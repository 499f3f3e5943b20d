import { storedOutputOf } from '#appwire/output';
import type { JsonObject } from '#appwire/protocol';
import type {
  OverlayItem,
  Snapshot,
  ThreadItem,
  ThreadReadResult,
  Turn,
  TurnsPage,
} from '#appwire/threads';
import type { EarlierPages } from '#client/follower';
import { comparePositions, History, itemsIn } from './history.ts';
import { isShorter, compareLineage, type Lineage } from './lineage.ts';
import { Overlays } from './overlays.ts';
import { type Row, rowsOf } from './rows.ts';

export const MAX_ITEMS = 50_000;
/** Room for what arrives live once paging has stopped at `MAX_ITEMS`. */
const MAX_LIVE_ITEMS = MAX_ITEMS + 10_000;

/** One session's history and overlay, kept by AppWire's rules for clients. It does no I/O. */
export class Transcript {
  #history = new History();
  #overlays = new Overlays(this.#history);
  /** Absent while invalid: updates are dropped, and the next read replaces everything. */
  #lineage: Lineage | undefined;
  #olderCursor: string | undefined;

  get isValid(): boolean {
    return this.#lineage !== undefined;
  }

  get isFull(): boolean {
    return this.#history.items.length >= MAX_ITEMS;
  }

  get snapshot(): Snapshot | undefined {
    return this.#lineage?.snapshot;
  }

  get olderCursor(): string | undefined {
    return this.#olderCursor;
  }

  rows(): Row[] {
    return rowsOf(this.#history, this.#overlays);
  }

  /** What is held stays on show until it is replaced. */
  invalidate(): void {
    this.#lineage = undefined;
  }

  /**
   * Whether nothing was missed before this page of a read. Anything may have happened after the
   * newest item held, and to any that was still running.
   */
  isReachedBy(read: ThreadReadResult, page: Turn[]): boolean {
    const held = this.#lineage;
    if (!held || compareLineage(held, read) !== 'same' || !isShorter(read, held)) return true;
    const { items } = this.#history;
    const until = (items.find(({ status }) => status === 'inProgress') ?? items.at(-1))?.position;
    const first = itemsIn(page)[0]?.position;
    return !until || (first !== undefined && comparePositions(first, until) <= 0);
  }

  /** Takes the newest page and those that were missed. False if they cannot follow what is held. */
  applyRead(
    read: ThreadReadResult,
    { pages, isCut }: EarlierPages = { pages: [], isCut: false },
  ): boolean {
    const held = this.#lineage;
    const kin = held && !isCut ? compareLineage(held, read) : 'other';
    if (held && (kin === 'older' || (kin === 'same' && isShorter(held, read)))) return false;
    if (pages.some((page) => compareLineage(read, page) !== 'same')) return false;
    const { bootGeneration, epoch, snapshot, changes } = read;
    if (kin === 'other') {
      this.#history = new History();
      this.#overlays = new Overlays(this.#history);
    }
    if (this.#history.items.length === 0)
      this.#olderCursor = (pages[0] ? pages[0].nextCursor : read.olderCursor) || undefined;
    this.#lineage = { bootGeneration, epoch, snapshot };
    for (const page of pages) this.#mergePage(page, page.data);
    this.#mergePage(read, read.thread.turns);
    if (kin === 'same') this.#mergeChanges(changes?.turns, changes?.items);
    this.#overlays.replace(read.overlay ?? []);
    return true;
  }

  /** Takes the page before `cursor`. False if it is of another history, which needs a new read. */
  applyPage(cursor: string, page: TurnsPage): boolean {
    const held = this.#lineage;
    if (!held || cursor !== this.#olderCursor) return false;
    const kin = compareLineage(held, page);
    if (kin === 'other') this.invalidate();
    if (kin !== 'same') return false;
    this.#mergePage(page, page.data);
    this.#olderCursor = page.nextCursor === cursor ? undefined : page.nextCursor || undefined;
    this.#overlays.retire();
    return true;
  }

  /** False if the session has to be read again. */
  applyNotification(method: string, params: JsonObject): boolean {
    const held = this.#lineage;
    if (method === 'evener/thread/resync') {
      // A resync that a hub made names no lineage.
      const { bootGeneration = held?.bootGeneration, epoch = held?.epoch } = params as Lineage;
      if (held && compareLineage(held, { ...held, bootGeneration, epoch }) === 'other')
        this.invalidate();
      return false;
    }
    if (!held) return true;
    if (method === 'history/updated') this.#applyUpdate(held, params);
    else if (method === 'overlay/upserted') this.#overlays.upsert(params.item as OverlayItem);
    else if (method === 'overlay/reset') this.#overlays.reset(params.streamId as string);
    else if (method === 'overlay/end') this.#overlays.end(params.roundId as string);
    else if (method === 'overlay/delta') {
      const field = params.field === 'output' ? 'output' : 'text';
      this.#overlays.extend(
        params.key as string,
        field,
        params.delta as string,
        storedOutputOf(params),
      );
    }
    return this.isValid;
  }

  #applyUpdate(held: Lineage, update: Lineage & { turns?: Turn[]; items?: ThreadItem[] }): void {
    const kin = compareLineage(held, update);
    if (kin === 'other' || this.#history.items.length > MAX_LIVE_ITEMS) return this.invalidate();
    if (kin === 'older') return;
    if (!isShorter(held, update)) this.#lineage = { ...held, snapshot: update.snapshot };
    this.#mergeChanges(update.turns, update.items);
    this.#overlays.retire();
  }

  /** Changes to items older than those held are skipped. They arrive when their page is loaded. */
  #mergeChanges(turns: Turn[] | undefined, items: ThreadItem[] | undefined): void {
    const floor = this.#olderCursor ? this.#history.items[0]?.position : undefined;
    const inReach = (items ?? []).filter(({ position }) => comparePositions(position, floor) >= 0);
    this.#history.merge(turns ?? [], inReach);
  }

  #mergePage(page: TurnsPage, turns: Turn[] | undefined): void {
    const items = itemsIn(turns);
    // A page that is older than the updates is still valid, but must not overwrite them.
    if (page.authoritative && !isShorter(this.#lineage ?? {}, page))
      this.#history.dropConflicting(items);
    this.#history.merge(turns ?? [], items);
  }
}
