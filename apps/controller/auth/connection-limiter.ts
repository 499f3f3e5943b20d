import { type Actor, limitKeyOf } from '#api/actor';
import { DroverError } from '#api/error';

/** Limits the sockets and streams that each caller holds open at this replica. */
export class ConnectionLimiter {
  readonly #what: string;
  readonly #limits: { each: number; all: number };
  readonly #held = new Map<string, number>();
  #total = 0;

  constructor(what: string, limits: { each: number; all: number }) {
    this.#what = what;
    this.#limits = limits;
  }

  /** Returns the function that frees the slot. */
  take(actor: Actor): () => void {
    const key = limitKeyOf(actor);
    const { each, all } = this.#limits;
    const held = this.#held.get(key) ?? 0;
    if (held >= each || this.#total >= all) {
      const message = `A replica serves ${all} ${this.#what} at once, and ${each} for one caller.`;
      throw new DroverError('too_many_requests', message, 'Try again.');
    }
    this.#held.set(key, held + 1);
    this.#total += 1;
    return () => {
      const left = this.#held.get(key)! - 1;
      if (left > 0) this.#held.set(key, left);
      else this.#held.delete(key);
      this.#total -= 1;
    };
  }
}
