import type { ItemPosition, ThreadItem, Turn } from '#appwire/threads';

const START: ItemPosition = { entry: 0, item: 0 };

export function comparePositions(a = START, b = START): number {
  return a.entry - b.entry || a.item - b.item;
}

export function keyOf(item: ThreadItem): string {
  return item.transcriptKey ?? item.id;
}

export function itemsIn(turns: readonly Turn[] | undefined): ThreadItem[] {
  return (turns ?? []).flatMap(({ id, items }) =>
    (items ?? []).map((item) => ({ ...item, turnId: item.turnId ?? id })),
  );
}

function supersedes(given: { version?: number }, held: { version?: number } | undefined): boolean {
  return !held || (given.version ?? 0) > (held.version ?? 0) || held.version === undefined;
}

/** The recorded items that a client holds, in order. The higher version of each wins. */
export class History {
  #items: ThreadItem[] = [];
  readonly #byKey = new Map<string, ThreadItem>();
  readonly #turns = new Map<string, Turn>();

  get items(): readonly ThreadItem[] {
    return this.#items;
  }

  item(key: string): ThreadItem | undefined {
    return this.#byKey.get(key);
  }

  turn(id: string | undefined): Turn | undefined {
    return id === undefined ? undefined : this.#turns.get(id);
  }

  merge(turns: readonly Turn[], items: readonly ThreadItem[]): void {
    for (const turn of turns) {
      const held = this.#turns.get(turn.id);
      if (supersedes(turn, held)) this.#turns.set(turn.id, { ...turn, items: undefined });
    }
    for (const item of items) {
      const held = this.#byKey.get(keyOf(item));
      if (!supersedes(item, held)) continue;
      if (held) this.#items.splice(this.#items.lastIndexOf(held), 1);
      this.#byKey.set(keyOf(item), item);
      this.#items.splice(this.#indexAfter(item.position), 0, item);
    }
  }

  /** Drops held items within the page's range that the page lacks or has in a different form. */
  dropConflicting(page: readonly ThreadItem[]): void {
    const [first, last] = [page[0], page.at(-1)];
    if (!first || !last) return;
    const versions = new Map(page.map((item) => [keyOf(item), item.version]));
    const isDropped = (item: ThreadItem): boolean =>
      comparePositions(item.position, first.position) >= 0 &&
      comparePositions(item.position, last.position) <= 0 &&
      (!versions.has(keyOf(item)) || versions.get(keyOf(item)) !== item.version);
    for (const item of this.#items) if (isDropped(item)) this.#byKey.delete(keyOf(item));
    this.#items = this.#items.filter((item) => this.#byKey.has(keyOf(item)));
  }

  #indexAfter(position: ItemPosition | undefined): number {
    let [low, high] = [0, this.#items.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (comparePositions(this.#items[middle]?.position, position) <= 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
