import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { MAX_WEBHOOKS } from './limits.ts';

const SLOW_MS = 2_000;

type Lookup = (name: string) => Promise<LookupAddress[]>;

/**
 * Node runs two lookups at a time and cannot cancel them, so two dead name servers would block every other lookup,
 * including those of SSH hosts. Names whose last lookup timed out therefore share one slot.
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
      // It may have timed out only because it was queued behind a dead name.
      this.#slow.delete(name);
      return found;
    } catch (error) {
      if (this.#slow.size >= MAX_WEBHOOKS) this.#slow.clear();
      if (Date.now() - started >= SLOW_MS) this.#slow.add(name);
      throw error;
    }
  }
}
