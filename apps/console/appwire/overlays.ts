import { type StoredOutput, storedOutputOf } from '#appwire/output';
import type { OverlayItem, ThreadItem } from '#appwire/threads';
import { type History, keyOf } from './history.ts';

const MAX_OVERLAYS = 512;
/** Four times what a hub keeps of a running command's output. History brings the whole text. */
const MAX_CHARACTERS = 1024 * 1024;
/** An overlay's item is among the newest, unless its `historyKey` says where. */
const SEARCHED_ITEMS = 512;

/** What is still being produced. Each is shown until history has recorded it. */
export class Overlays {
  readonly #byKey = new Map<string, OverlayItem>();
  readonly #ended = new Set<string>();
  readonly #history: History;

  constructor(history: History) {
    this.#history = history;
  }

  get all(): OverlayItem[] {
    return [...this.#byKey.values()];
  }

  replace(overlays: readonly OverlayItem[]): void {
    this.#remove(() => true);
    for (const overlay of overlays) this.upsert(overlay);
  }

  upsert(overlay: OverlayItem): void {
    // The history item may arrive before the overlay that it replaces.
    if (this.#isRetired(overlay)) return;
    this.#byKey.set(overlay.key, overlay);
    const [oldest] = this.#byKey.keys();
    if (this.#byKey.size > MAX_OVERLAYS) this.#remove(({ key }) => key === oldest);
  }

  extend(key: string, field: 'text' | 'output', delta: string, reached?: StoredOutput): void {
    const overlay = this.#byKey.get(key);
    if (!overlay) return;
    const whole = (overlay.item[field] ?? '') + delta;
    const kept = whole.length > MAX_CHARACTERS ? `…${whole.slice(-MAX_CHARACTERS / 2)}` : whole;
    const earlier = storedOutputOf(overlay.item);
    const output = earlier &&
      reached && { ...reached, isExact: earlier.isExact && reached.isExact };
    const item = { ...overlay.item, [field]: kept, ...(output && { drover: { output } }) };
    this.#byKey.set(key, { ...overlay, item });
  }

  reset(streamId: string): void {
    this.#remove((overlay) => overlay.streamId === streamId);
  }

  /** History may lag behind the end of a round, so its overlays stay until that arrives. */
  end(roundId: string): void {
    for (const overlay of this.all) if (overlay.roundId === roundId) this.#ended.add(overlay.key);
    this.retire();
  }

  retire(): void {
    this.#remove((overlay) => this.#isRetired(overlay));
  }

  /** The key of the item in history that a running tool's overlay stands in for. */
  coveredBy(overlay: OverlayItem): string | undefined {
    const item = overlay.kind === 'tool' ? this.#callOf(overlay) : undefined;
    return item && keyOf(item);
  }

  #isRetired(overlay: OverlayItem): boolean {
    const { kind, key, turnId, roundId, item } = overlay;
    if (kind === 'notice') return false;
    if ((this.#history.turn(turnId)?.status ?? 'inProgress') !== 'inProgress') return true;
    if (kind === 'tool') return (this.#callOf(overlay)?.status ?? 'inProgress') !== 'inProgress';
    if (kind === 'preview' && this.#callOf(overlay)) return true;
    const hasEnded = this.#ended.has(key);
    const isItsRecord = (each: ThreadItem): boolean =>
      each.roundId === roundId && (hasEnded || (kind === 'stream' && each.type === item.type));
    return roundId !== undefined && this.#recent(overlay, isItsRecord) !== undefined;
  }

  #callOf(overlay: OverlayItem): ThreadItem | undefined {
    const { historyKey, callId } = overlay;
    if (historyKey) return this.#history.item(historyKey);
    return callId ? this.#recent(overlay, (item) => item.callId === callId) : undefined;
  }

  #recent({ turnId }: OverlayItem, isIt: (item: ThreadItem) => boolean): ThreadItem | undefined {
    return this.#history.items
      .slice(-SEARCHED_ITEMS)
      .findLast((item) => (!turnId || item.turnId === turnId) && isIt(item));
  }

  #remove(isRemoved: (overlay: OverlayItem) => boolean): void {
    for (const { key } of this.all.filter(isRemoved)) {
      this.#byKey.delete(key);
      this.#ended.delete(key);
    }
  }
}
