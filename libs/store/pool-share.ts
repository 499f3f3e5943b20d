import type pg from 'pg';
import { CONNECT_TIMEOUT_MS, type ConnectionPool, storeUnavailable } from './pool.ts';

/** Some of a pool's connections, so that one kind of work cannot take those that another needs. */
export class PoolShare {
  readonly #pool: ConnectionPool;
  readonly #size: number;
  readonly #waiting = new Set<() => void>();
  readonly #taken = new Set<{ at: number }>();

  constructor(pool: ConnectionPool, size: number) {
    this.#pool = pool;
    this.#size = size;
  }

  get inUse(): number {
    return this.#taken.size;
  }

  inUseLongerThan(ms: number): number {
    const before = performance.now() - ms;
    return [...this.#taken].filter(({ at }) => at < before).length;
  }

  /** One deadline covers the wait for a free connection and the dialling. */
  connect(): Promise<pg.PoolClient> {
    return new Promise((resolve, reject) => {
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        this.#waiting.delete(take);
        reject(storeUnavailable(new Error('no connection in time')));
      }, CONNECT_TIMEOUT_MS + 100);
      const take = (): void =>
        void this.#take()
          .then((client) => (isLate ? client.release() : resolve(client)), reject)
          .finally(() => clearTimeout(timer));
      if (this.inUse < this.#size) take();
      else this.#waiting.add(take);
    });
  }

  /** Ends the whole pool. */
  end(): Promise<void> {
    return this.#pool.end();
  }

  async #take(): Promise<pg.PoolClient> {
    const taken = { at: performance.now() };
    this.#taken.add(taken);
    const client = await this.#pool.connect().catch((error: unknown) => {
      this.#giveBack(taken);
      throw error;
    });
    const release = (): void => {
      client.release();
      this.#giveBack(taken);
    };
    return { query: client.query.bind(client), release } as pg.PoolClient;
  }

  #giveBack(taken: { at: number }): void {
    this.#taken.delete(taken);
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) next();
  }
}
