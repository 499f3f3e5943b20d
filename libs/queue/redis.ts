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

/** Fails commands at once while disconnected, and keeps reconnecting. */
export function connectRedis(url: string, options: RedisOptions = {}): Redis {
  const redis = new Redis(url, {
    enableOfflineQueue: false,
    commandTimeout: REDIS_TIMEOUT_MS,
    maxRetriesPerRequest: 0,
    retryStrategy: (attempt) => Math.min(attempt * 100, 1_000),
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
    'Redis is not answering, and this call runs as a job.',
    'Check Redis, then try again.',
  );
}

/** A connection whose far end has vanished would otherwise stay "ready". */
export function redial(redis: Redis): void {
  redis.stream.destroy();
}
