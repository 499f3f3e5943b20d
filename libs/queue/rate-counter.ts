import type { Redis } from 'ioredis';
import { connectRedis, redial } from './redis.ts';

/** Every request waits for its count, so a slow Redis is given up on early. */
const TIMEOUT_MS = 250;
const REST_MS = 2_000;
const WINDOW_MS = 60_000;

const COUNT = `local count = redis.call('incr', KEYS[1])
if count == 1 then redis.call('pexpire', KEYS[1], ARGV[1]) end
return {count, redis.call('pttl', KEYS[1])}`;

/** Counts across replicas, in windows of a minute. Without Redis, nothing is over its limit. */
export class RateCounter {
  readonly #redis: Redis;
  readonly #namespace: string;
  #restUntil = 0;

  constructor(url: string, namespace: string) {
    this.#redis = connectRedis(url, { commandTimeout: TIMEOUT_MS });
    this.#namespace = namespace;
  }

  /** Counts one use. Returns the seconds until the window ends, if that use is past the limit. */
  async waitFor(key: string, limit: number): Promise<number | undefined> {
    if (limit === 0 || this.#redis.status !== 'ready') return undefined;
    if (performance.now() < this.#restUntil) return undefined;
    try {
      const counted = await this.#redis.eval(COUNT, 1, `${this.#namespace}:rate:${key}`, WINDOW_MS);
      const [count, leftMs] = counted as [number, number];
      return count > limit ? Math.max(1, Math.ceil(leftMs / 1000)) : undefined;
    } catch {
      this.#restUntil = performance.now() + REST_MS;
      redial(this.#redis);
      return undefined;
    }
  }

  close(): void {
    this.#redis.disconnect();
  }
}
