import type { VaultMasker } from '#access/vault-masker';
import type { Timing } from '#hosts/context';
import type { Log } from '#store/redis';
import type { Store } from '#store/store';
import type { ListingChecker } from './listing-checker.ts';

/** What keeping the session table and the search index uses. */
export interface DirectoryContext extends Store {
  readonly masker: VaultMasker;
  readonly timing: Timing;
  readonly log: Log;
  readonly listings: ListingChecker;
  readonly indexesMessages: boolean;
}
