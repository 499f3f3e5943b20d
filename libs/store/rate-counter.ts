import type { Redis } from 'ioredis';
import { connectRedis, redial } from './redis.ts';

/** Every request waits for its count, so a slow Redis is given up on early. */
const TIMEOUT_MS = 250;
const REST_MS = 2_000;
const WINDOW_MS = 60_000;
const MAX_WINDOWS = 100_000;

const COUNT = `local count = redis.call('incr', KEYS[1])
if count == 1 then redis.call('pexpire', KEYS[1], ARGV[1]) end
return {count, redis.call('pttl', KEYS[1])}`;

interface Window {
  count: number;
  endsAt: number;
}

/**
 * Counts in windows of a minute, across replicas through Redis. Each replica keeps the counts that
 * it has seen, and goes on from them while Redis is away or has lost them.
 */
export class RateCounter {
  readonly #redis: Redis;
  readonly #namespace: string;
  /** Oldest first. */
  readonly #windows = new Map<string, Window>();
  #restUntil = 0;

  constructor(url: string, namespace: string) {
    this.#redis = connectRedis(url, { commandTimeout: TIMEOUT_MS });
    this.#namespace = namespace;
  }

  /** Counts one use. Returns the seconds until the window ends, if that use is past the limit. */
  async waitFor(key: string, limit: number): Promise<number | undefined> {
    if (limit === 0) return undefined;
    const own = this.#windowOf(key);
    let count = ++own.count;
    const shared = await this.#countInRedis(key);
    if (shared && shared.count >= count) {
      count = shared.count;
      own.count = Math.max(own.count, count);
      own.endsAt = shared.endsAt;
    }
    if (count <= limit) return undefined;
    return Math.max(1, Math.ceil((own.endsAt - performance.now()) / 1000));
  }

  close(): void {
    this.#redis.disconnect();
  }

  #windowOf(key: string): Window {
    const now = performance.now();
    const open = this.#windows.get(key);
    if (open && open.endsAt > now) return open;
    this.#windows.delete(key);
    for (const [oldest, { endsAt }] of this.#windows) {
      if (endsAt > now && this.#windows.size < MAX_WINDOWS) break;
      this.#windows.delete(oldest);
    }
    const fresh = { count: 0, endsAt: now + WINDOW_MS };
    this.#windows.set(key, fresh);
    return fresh;
  }

  async #countInRedis(key: string): Promise<Window | undefined> {
    const askedAt = performance.now();
    if (this.#redis.status !== 'ready' || askedAt < this.#restUntil) return undefined;
    try {
      const counted = await this.#redis.eval(COUNT, 1, `${this.#namespace}:rate:${key}`, WINDOW_MS);
      const [count, leftMs] = counted as [number, number];
      return { count, endsAt: askedAt + leftMs };
    } catch {
      this.#restUntil = performance.now() + REST_MS;
      redial(this.#redis);
      return undefined;
    }
  }
}
