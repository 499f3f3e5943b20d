import type { Db } from '#store/database';
import { findDisturbed, type Listing } from './session-listing.ts';

const HOSTS_AT_ONCE = 500;

/**
 * Finds the hosts whose rows are no longer as their last list left them, as after another replica's
 * write. One query covers many hosts, so an idle host needs none of its own.
 */
export class ListingChecker {
  readonly #db: Db;
  readonly #watched = new Map<Listing, () => void>();

  constructor(db: Db) {
    this.#db = db;
  }

  watch(listing: Listing, onDisturbed: () => void): void {
    this.#watched.set(listing, onDisturbed);
  }

  forget(listing: Listing | undefined): void {
    if (listing) this.#watched.delete(listing);
  }

  async check(): Promise<void> {
    const all = [...this.#watched.keys()];
    while (all.length > 0) {
      const disturbed = await findDisturbed(this.#db, all.splice(0, HOSTS_AT_ONCE));
      for (const listing of disturbed) this.#watched.get(listing)?.();
    }
  }
}
