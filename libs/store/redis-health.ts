import { type Redis, ReplyError } from 'ioredis';
import { isReadOnly, redial, REDIS_TIMEOUT_MS, tryWrite } from './redis.ts';

export type RedisState = 'ok' | 'unreachable' | 'read_only' | 'cluster';

/**
 * Checks whether a connection can write. It also checks periodically, so that a failover is found before a call fails.
 */
export class RedisHealth {
  readonly #redis: Redis;
  readonly #namespace: string;
  readonly #heartbeat: NodeJS.Timeout;
  #failure: Error | undefined;

  constructor(redis: Redis, namespace: string) {
    this.#redis = redis.on('error', (error) => (this.#failure = error));
    this.#namespace = namespace;
    this.#heartbeat = setInterval(() => void this.check(), REDIS_TIMEOUT_MS);
  }

  /** Why Redis is unavailable, such as a wrong password or certificate. */
  get failure(): string {
    const error: NodeJS.ErrnoException | undefined = this.#failure;
    return error?.message || error?.code || 'no reply';
  }

  async check(): Promise<RedisState> {
    // A read-only refusal makes the connection reconnect. Until it has, the last failure stands.
    if (this.#redis.status === 'ready') {
      try {
        await tryWrite(this.#redis, this.#namespace);
        this.#failure = undefined;
        return 'ok';
      } catch (error) {
        // Another check's refusal may have closed the connection under this one.
        if (error instanceof ReplyError || this.#redis.status === 'ready')
          this.#failure = error as Error;
        if (!(error instanceof ReplyError) && this.#redis.status === 'ready') redial(this.#redis);
      }
    }
    if (this.#failure && isReadOnly(this.#failure)) return 'read_only';
    return /^(CROSSSLOT|CLUSTERDOWN|MOVED) |in cluster mode/.test(this.failure)
      ? 'cluster'
      : 'unreachable';
  }

  stop(): void {
    clearInterval(this.#heartbeat);
  }
}
