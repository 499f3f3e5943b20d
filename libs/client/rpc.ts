import { hasCode, isRetryable } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { NoReply, WireError } from '#appwire/errors';
import { OUTAGE_MS, retry, type RetryOptions } from './retry.ts';

/** Drover refuses these before it acts, so any call may be sent again. */
function isRateLimited(error: unknown): boolean {
  if (error instanceof WireError) return error.data?.droverCode === 'too_many_requests';
  return hasCode(error, 'too_many_requests');
}

export interface RpcOptions extends RetryOptions {
  /** How long a call is repeated at first. 0 sends it once, until `waitOutOutages` is called. */
  forMs: number;
  /** How long to wait for one answer. */
  timeoutMs?: number;
  /** Puts a call's last failure in the caller's terms. */
  translate?: (error: unknown) => unknown;
}

/** Calls Drover's AppWire methods, over a connection that is opened when needed and again when lost. */
export abstract class Rpc {
  readonly timeoutMs: number | undefined;
  readonly #options: RpcOptions;
  #connection: Promise<AppWireClient> | undefined;
  /** A server that was never reached is more likely at another address than briefly away. */
  #wasReached = false;

  constructor(options: RpcOptions) {
    this.#options = { ...options };
    this.timeoutMs = options.timeoutMs;
  }

  /** Opens a connection that is ready for calls. */
  protected abstract open(): Promise<AppWireClient>;

  /** A later call connects again. */
  close(): void {
    this.#connection?.then((client) => client.close()).catch(() => {});
    this.#connection = undefined;
  }

  /** From now on, calls wait for a replica or host that is briefly away. */
  waitOutOutages(): void {
    this.#options.forMs = OUTAGE_MS;
  }

  /** For a read, or a mutation that the host deduplicates by its `clientMutationId`. */
  call<Result>(method: string, params: object): Promise<Result> {
    return this.withRetries((client) => client.request(method, params, this.timeoutMs));
  }

  /** For a call that might act twice if it were sent twice. */
  callOnce<Result>(method: string, params: object): Promise<Result> {
    return this.withRetries((client) => client.request(method, params, this.timeoutMs), false);
  }

  /** Repeats `attempt` after a rate limit, and if it is repeatable also during a short outage. */
  async withRetries<Result>(
    attempt: (client: AppWireClient) => Promise<Result>,
    isRepeatable: boolean = true,
  ): Promise<Result> {
    const options = this.#options;
    const once = (): Promise<Result> => this.#attempt(attempt);
    const isOutage = (error: unknown): boolean =>
      isRepeatable &&
      !isRateLimited(error) &&
      (error instanceof NoReply || (this.#wasReached && isRetryable(error)));
    try {
      if (options.forMs === 0) return await once();
      const admitted = (): Promise<Result> =>
        retry(once, isRateLimited, { ...options, forMs: OUTAGE_MS });
      const result = await retry(admitted, isOutage, options);
      this.waitOutOutages();
      return result;
    } catch (error) {
      options.signal?.throwIfAborted();
      throw options.translate ? options.translate(error) : error;
    }
  }

  async #attempt<Result>(attempt: (client: AppWireClient) => Promise<Result>): Promise<Result> {
    this.#options.signal?.throwIfAborted();
    let client: AppWireClient | undefined;
    try {
      client = await this.#connect();
      this.#wasReached = true;
      return await attempt(client);
    } catch (error) {
      // A replica that has gone silent is not asked again on the same socket.
      if (error instanceof NoReply) client?.close();
      throw error;
    }
  }

  /** Calls that come while a connection is being opened share it. */
  #connect(): Promise<AppWireClient> {
    if (this.#connection) return this.#connection;
    const connection = (this.#connection = this.open());
    const forget = (): void => {
      if (this.#connection === connection) this.#connection = undefined;
    };
    void connection.then((client) => client.closed.then(forget), forget);
    return connection;
  }
}
