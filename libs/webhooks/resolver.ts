import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { MAX_WEBHOOKS } from './limits.ts';

const SLOW_MS = 2_000;

type Lookup = (name: string) => Promise<LookupAddress[]>;

/**
 * Node runs two lookups at a time and can cancel neither, so two dead name servers would hold up
 * every other name, those of SSH hosts included. Names that last timed out share one place.
 */
export class Resolver {
  readonly #lookup: Lookup;
  readonly #running = new Map<string, Promise<LookupAddress[]>>();
  readonly #slow = new Set<string>();
  #slowLane: Promise<unknown> = Promise.resolve();

  constructor(find: Lookup = (name) => lookup(name, { all: true })) {
    this.#lookup = find;
  }

  resolve(name: string): Promise<LookupAddress[]> {
    let found = this.#running.get(name);
    if (found) return found;
    if (this.#slow.has(name)) {
      found = this.#slowLane.then(() => this.#timed(name));
      this.#slowLane = found.catch(() => {});
    } else {
      found = this.#timed(name);
    }
    found = found.finally(() => this.#running.delete(name));
    this.#running.set(name, found);
    return found;
  }

  async #timed(name: string): Promise<LookupAddress[]> {
    const started = Date.now();
    try {
      const found = await this.#lookup(name);
      // A name that merely queued behind a dead one must not stay in its lane.
      this.#slow.delete(name);
      return found;
    } catch (error) {
      if (this.#slow.size >= MAX_WEBHOOKS) this.#slow.clear();
      if (Date.now() - started >= SLOW_MS) this.#slow.add(name);
      throw error;
    }
  }
}
