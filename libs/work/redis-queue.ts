import { once } from 'node:events';
import { Queue, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { connectRedis, type Log, redial, REDIS_TIMEOUT_MS, redisUnavailable } from '#store/redis';
import { RedisHealth, type RedisState } from '#store/redis-health';

/** How many checks in a row may find work waiting beside an idle worker. */
const STUCK_CHECKS = 3;

export interface QueueOptions {
  url: string;
  namespace: string;
  name: string;
  leaseMs: number;
  log: Log;
}

/**
 * Delivers the ids of Postgres rows to workers, through BullMQ. A delivery may be lost or repeated:
 * a worker claims the row itself, and a reconciler offers unclaimed rows again.
 */
export class JobQueue {
  readonly #options: QueueOptions;
  readonly #redis: Redis;
  readonly #health: RedisHealth;
  readonly #queue: Queue;
  readonly #running = new Set<Promise<void>>();
  #stopWorker: (() => Promise<void>) | undefined;
  #watchdog: NodeJS.Timeout | undefined;
  #idleChecks = 0;

  constructor(options: QueueOptions) {
    this.#options = options;
    this.#redis = connectRedis(options.url);
    this.#health = new RedisHealth(this.#redis, options.namespace);
    this.#queue = new Queue(options.name, {
      connection: this.#redis,
      prefix: options.namespace,
      skipWaitingForReady: true,
      skipVersionCheck: true,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      streams: { events: { maxLen: 100 } },
    });
    this.#queue.on('error', () => {});
  }

  /** Why Redis is unavailable, such as a wrong password or certificate. */
  get failure(): string {
    return this.#health.failure;
  }

  /** Waits briefly for the first connection, and returns Redis's eviction policy if it came. */
  async evictionPolicy(): Promise<string | undefined> {
    try {
      if (this.#redis.status !== 'ready') {
        await once(this.#redis, 'ready', { signal: AbortSignal.timeout(REDIS_TIMEOUT_MS) });
      }
      return /^maxmemory_policy:(\S+)/m.exec(await this.#redis.info('memory'))?.[1] ?? 'unknown';
    } catch {
      return undefined;
    }
  }

  /** Offers with the same `id` and `attempt` collapse while one is waiting. */
  async offer(id: string, attempt: number): Promise<void> {
    try {
      await this.#queue.add('run', { id }, { jobId: `row-${id}-${attempt}` });
    } catch {
      throw redisUnavailable();
    }
  }

  /** A Redis that takes no writes is as good as unreachable. */
  async health(): Promise<'ok' | 'unreachable' | 'stuck'> {
    const state = await this.state();
    return state === 'ok' || state === 'stuck' ? state : 'unreachable';
  }

  async state(): Promise<RedisState | 'stuck'> {
    const state = await this.#health.check();
    return state === 'ok' && this.#idleChecks >= STUCK_CHECKS ? 'stuck' : state;
  }

  work(concurrency: number, run: (id: string) => Promise<void>): void {
    this.#startWorker(concurrency, run);
    // After an outage, a BullMQ worker can be connected and yet take no jobs.
    const check = async (): Promise<void> => {
      const waiting = await this.#queue.getWaitingCount();
      const idle = waiting > 0 && this.#running.size < concurrency;
      this.#idleChecks = idle ? this.#idleChecks + 1 : 0;
      if (!this.#watchdog || this.#idleChecks === 0 || this.#idleChecks % STUCK_CHECKS) return;
      this.#options.log.warn(
        { queue: this.#options.name },
        'jobs are waiting; replacing the worker',
      );
      const stopOld = this.#stopWorker;
      this.#startWorker(concurrency, run);
      await stopOld?.();
    };
    const recover = (): void => {
      if (this.#redis.status === 'ready') redial(this.#redis);
    };
    this.#watchdog = setInterval(() => void check().catch(recover), 1_000);
  }

  /** Takes no more jobs. Those that are running go on. */
  async stopWorking(): Promise<void> {
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
    await this.#stopWorker?.();
  }

  async drained(): Promise<void> {
    await Promise.all(this.#running);
  }

  close(): void {
    this.#health.stop();
    this.#redis.disconnect();
  }

  #startWorker(concurrency: number, run: (id: string) => Promise<void>): void {
    const { url, name, namespace, leaseMs, log } = this.#options;
    const connection = connectRedis(url, {
      enableOfflineQueue: true,
      commandTimeout: undefined,
      maxRetriesPerRequest: null,
    });
    const process = async ({ data }: { data: { id: string } }): Promise<void> => {
      this.#idleChecks = 0;
      const running = run(data.id).catch((err: unknown) => {
        log.warn({ err, queue: name, id: data.id }, 'a job stopped; it will be offered again');
      });
      this.#running.add(running);
      await running;
      this.#running.delete(running);
    };
    const worker = new Worker(name, process, {
      connection,
      prefix: namespace,
      concurrency,
      // These only matter for a worker that dies between taking an id and claiming its row.
      lockDuration: leaseMs / 2,
      stalledInterval: leaseMs / 4,
      maxStalledCount: 100,
      runRetryDelay: 1_000,
      // A frozen worker can consume the signal for a new job, so the others also poll each second.
      drainDelay: 1,
      skipVersionCheck: true,
    });
    worker.on('error', () => {});
    this.#stopWorker = async () => {
      const closing = worker.close(true).catch(() => {});
      await Promise.race([closing, once(AbortSignal.timeout(REDIS_TIMEOUT_MS), 'abort')]);
      connection.disconnect();
    };
  }
}
