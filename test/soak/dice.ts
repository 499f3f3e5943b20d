import { createHash } from 'node:crypto';

/** Seeded choices. Each part of the soak has its own, so that one's pace cannot change another's. */
export class Dice {
  #rolls = 0;

  constructor(
    readonly seed: number,
    readonly part: string,
  ) {}

  /** Both ends are included. */
  between(low: number, high: number): number {
    const digest = createHash('sha256')
      .update(`${this.seed} ${this.part} ${this.#rolls++}`)
      .digest();
    return low + (digest.readUInt32BE() % (high - low + 1));
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)]!;
  }
}
