import type { AppWireClient } from '#appwire/client';

/** A way to Drover's AppWire methods that waits out short outages. */
export interface Rpc {
  call<Result>(method: string, params: object): Promise<Result>;
  withRetries<Result>(attempt: (client: AppWireClient) => Promise<Result>): Promise<Result>;
  /** Hears that a feed fell too far behind to catch up on everything. */
  onGap(message: string): void;
}
