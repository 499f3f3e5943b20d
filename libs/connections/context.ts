import type { VaultMasker } from '#access/vault-masker';
import type { Dialer, WatchContext } from '#hosts/context';

/** What a replica's links to the hosts use. */
export interface LinkContext extends Dialer, WatchContext {
  readonly masker: VaultMasker;
  readonly protocolVersion: string;
}
