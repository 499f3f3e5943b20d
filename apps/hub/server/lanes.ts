import { WireCode, wireError } from '#appwire/errors';
import { READ_OUTPUT } from '#appwire/output';
import { isObject } from '#appwire/protocol';
import { actionUnavailable } from '#hub/refusals';

const CONCURRENT_METHODS = new Set([
  'thread/read',
  'thread/turns/list',
  'evener/activity/read',
  READ_OUTPUT,
]);
/** These may wait a minute for an agent. No later request can depend on them, so they do not block the queue. */
const STARTING_METHODS = new Set(['thread/start', 'model/list']);
const RETRY_SAFE = /^(turn\/.*|thread\/clear|notes\/human\/set|urls\/remove)$/;
const MAX_CONCURRENT = 16;
const MAX_QUEUED = 64;
/** A lower limit, so that mutations which are safe to retry are refused first. */
const MAX_QUEUED_BEFORE_MUTATION = 32;

/**
 * Orders one connection's requests: reads run concurrently, and the rest one at a time. A start waits for the requests
 * before it, but does not block those after it.
 */
export class Lanes {
  #serial: Promise<void> = Promise.resolve();
  #queued = 0;
  #concurrent = 0;
  #starting = 0;
  #isForceStopping = false;

  /** `run` must not reject. Throws if the queue has no room for it. */
  schedule(method: string, params: unknown, run: () => Promise<void>): void {
    if (method === 'ping') return void run();
    if (method === 'evener/thread/forceStop') {
      if (this.#isForceStopping) {
        throw actionUnavailable('a force stop is under way on this connection; wait for it');
      }
      this.#isForceStopping = true;
      return void run().then(() => (this.#isForceStopping = false));
    }
    if (CONCURRENT_METHODS.has(method) && this.#concurrent < MAX_CONCURRENT) {
      this.#concurrent += 1;
      return void run().then(() => (this.#concurrent -= 1));
    }
    if (this.#queued >= (RETRY_SAFE.test(method) ? MAX_QUEUED_BEFORE_MUTATION : MAX_QUEUED)) {
      const message = `${this.#queued} requests are waiting on this connection; try again shortly`;
      throw wireError(WireCode.unavailable, 'connectionBackpressure', message, {
        clientMutationId: isObject(params) ? params.clientMutationId : undefined,
        mutationOutcome: 'notAccepted',
        retryDisposition: 'automatic',
        cause: 'queueSaturated',
      });
    }
    this.#queued += 1;
    this.#serial = this.#serial.then(() => {
      this.#queued -= 1;
      if (!STARTING_METHODS.has(method) || this.#starting >= MAX_CONCURRENT) return run();
      this.#starting += 1;
      return void run().then(() => (this.#starting -= 1));
    });
  }
}
