import { isIP } from 'node:net';
import { Redis, type RedisOptions } from 'ioredis';
import { DroverError } from '#api/error';

export const REDIS_TIMEOUT_MS = 2_000;

export interface Log {
  info(details: object, message: string): void;
  warn(details: object, message: string): void;
  error(details: object, message: string): void;
}

/** Hosted services route by the name in the TLS handshake, which ioredis leaves out. */
function serverName(url: string): RedisOptions {
  if (!url.startsWith('rediss:') || !URL.canParse(url)) return {};
  const { hostname } = new URL(url);
  return hostname.startsWith('[') || isIP(hostname) ? {} : { tls: { servername: hostname } };
}

/** Redis 6 puts a prefix before a script's error. */
export function isReadOnly(error: Error): boolean {
  return /\bREADONLY\b/.test(error.message);
}

/**
 * A write that changes nothing, since neither list exists. A replica refuses it, and so does a
 * cluster, where the two keys are in different slots.
 */
export function tryWrite(redis: Redis, namespace: string): Promise<unknown> {
  return redis.rpoplpush(`${namespace}:probe:a`, `${namespace}:probe:b`);
}

/** Fails commands at once while disconnected, and keeps reconnecting. */
export function connectRedis(url: string, options: RedisOptions = {}): Redis {
  const redis = new Redis(url, {
    enableOfflineQueue: false,
    commandTimeout: REDIS_TIMEOUT_MS,
    maxRetriesPerRequest: 0,
    retryStrategy: (attempt) => Math.min(attempt * 100, 1_000),
    // After a failover, the same address leads a new connection to the new primary.
    reconnectOnError: isReadOnly,
    ...serverName(url),
    ...options,
  } as RedisOptions & { replyMapping?: 'legacy' });
  // Each failed command reports the trouble to its own caller.
  redis.on('error', () => {});
  return redis;
}

export function redisUnavailable(): DroverError {
  return new DroverError(
    'store_unavailable',
    'Redis is not answering or takes no writes, and this call runs as a job.',
    'Check Redis, then try again.',
  );
}

/** A connection whose far end has vanished would otherwise stay "ready". */
export function redial(redis: Redis): void {
  redis.stream.destroy();
}
