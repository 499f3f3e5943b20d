import type { VaultMasker } from '#access/vault-masker';
import type { Log } from '#store/redis';
import type { Store } from '#store/store';

/** What the relay uses besides its links. */
export interface RelayContext extends Store {
  readonly masker: VaultMasker;
  readonly log: Log;
  readonly replicaId: string;
}
