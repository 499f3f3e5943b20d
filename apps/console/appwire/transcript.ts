import { storedOutputOf } from '#appwire/output';
import type { JsonObject } from '#appwire/protocol';
import type {
  ItemPosition,
  OverlayItem,
  Snapshot,
  ThreadItem,
  ThreadReadResult,
  Turn,
  TurnsPage,
} from '#appwire/threads';
import { comparePositions, History, itemsIn } from './history.ts';
import { isShorter, kinship, type Lineage } from './lineage.ts';
import { Overlays } from './overlays.ts';
import { type Row, rowsOf } from './rows.ts';

export const MAX_ITEMS = 50_000;
/** Room for what arrives live once paging has stopped at `MAX_ITEMS`. */
const MAX_LIVE_ITEMS = MAX_ITEMS + 10_000;
const MAX_MISSED_PAGES = 50;

/** History that was missed: it lies before `cursor`, back to `until`. */
interface Gap {
  cursor: string;
  until: ItemPosition | undefined;
  pages: number;
}

/** One session's history and overlay, kept by AppWire's rules for clients. It does no I/O. */
export class Transcript {
  #history = new History();
  #overlays = new Overlays(this.#history);
  /** Absent while invalid: updates are dropped, and the next read replaces everything. */
  #lineage: Lineage | undefined;
  #olderCursor: string | undefined;
  #gap: Gap | undefined;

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

  get gapCursor(): string | undefined {
    return this.#gap?.cursor;
  }

  rows(): Row[] {
    return rowsOf(this.#history, this.#overlays);
  }

  /** What is held stays on show until it is replaced. */
  invalidate(): void {
    this.#lineage = undefined;
  }

  /** Takes the newest page. False if it is older than what is held. */
  applyRead(read: ThreadReadResult): boolean {
    const held = this.#lineage;
    const kin = held ? kinship(held, read) : 'other';
    if (held && (kin === 'older' || (kin === 'same' && isShorter(held, read)))) return false;
    const { bootGeneration, epoch, snapshot, olderCursor, changes } = read;
    if (kin === 'other') {
      this.#history = new History();
      this.#overlays = new Overlays(this.#history);
      this.#gap = undefined;
      this.#olderCursor = olderCursor || undefined;
    } else if (held && isShorter(read, held)) this.#noteGap(read);
    this.#lineage = { bootGeneration, epoch, snapshot };
    this.#mergePage(read.thread.turns, read.authoritative);
    if (kin === 'same') this.#mergeChanges(changes?.turns, changes?.items);
    this.#overlays.replace(read.overlay ?? []);
    return true;
  }

  /** Takes the page before `cursor`. False if it is of another history, which needs a new read. */
  applyPage(cursor: string, page: TurnsPage): boolean {
    const [held, gap] = [this.#lineage, this.#gap];
    if (!held || (cursor !== gap?.cursor && cursor !== this.#olderCursor)) return true;
    const kin = kinship(held, page);
    if (kin === 'other') this.invalidate();
    if (kin !== 'same') return false;
    // A page that is older than the updates is still valid, but must not overwrite them.
    const [first] = this.#mergePage(page.data, page.authoritative && !isShorter(held, page));
    const next = page.nextCursor === cursor ? undefined : page.nextCursor || undefined;
    if (cursor === gap?.cursor) this.#narrowGap(gap, first?.position, next);
    else this.#olderCursor = next;
    this.#overlays.retire();
    return true;
  }

  /** False if the session has to be read again. */
  applyNotification(method: string, params: JsonObject): boolean {
    const held = this.#lineage;
    if (method === 'evener/thread/resync') {
      // A resync that a hub made names no lineage.
      const { bootGeneration = held?.bootGeneration, epoch = held?.epoch } = params as Lineage;
      if (held && kinship(held, { ...held, bootGeneration, epoch }) === 'other') this.invalidate();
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
    const kin = kinship(held, update);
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

  #mergePage(turns: Turn[] | undefined, isAuthoritative: boolean | undefined): ThreadItem[] {
    const items = itemsIn(turns);
    if (isAuthoritative) this.#history.yieldTo(items);
    this.#history.merge(turns ?? [], items);
    return items;
  }

  /** Anything may have happened after the newest item held, and to any that was still running. */
  #noteGap({ thread, olderCursor }: ThreadReadResult): void {
    const { items } = this.#history;
    const unsettled = (items.find(({ status }) => status === 'inProgress') ?? items.at(-1))
      ?.position;
    const earlier = this.#gap?.until;
    const until = earlier && comparePositions(earlier, unsettled) < 0 ? earlier : unsettled;
    const first = itemsIn(thread.turns)[0]?.position;
    if (unsettled) this.#narrowGap({ until, pages: 0 }, first, olderCursor || undefined);
    else this.#olderCursor = olderCursor || undefined;
  }

  #narrowGap(
    { until, pages }: Omit<Gap, 'cursor'>,
    reached: ItemPosition | undefined,
    cursor: string | undefined,
  ): void {
    this.#gap = undefined;
    if (!cursor || (reached && comparePositions(reached, until) <= 0)) return;
    if (pages < MAX_MISSED_PAGES) this.#gap = { cursor, until, pages: pages + 1 };
    else {
      this.#history.dropBefore(reached);
      this.#olderCursor = cursor;
    }
  }
}
