import { hasCode } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { backoff, pause } from '#async/repeat';
import type { Bridge } from '#host-shell/bridge';
import { hubFacts } from '#host-shell/probe';
import { reportWatch } from '#hosts/attachment';
import type { WatchContext } from '#hosts/context';
import type { Heartbeats } from './heartbeats.ts';
import type { CachedHost } from './host-cache.ts';
import type { Links } from './links.ts';

const PING_INTERVAL_MS = 15_000;
const PING_TIMEOUT_MS = 10_000;
const MAX_BACKOFF_MS = 30_000;
/** A bridge that ends sooner than this counts as a failure, so a flapping hub is not hammered. */
const STABLE_MS = 2_000;

export type OnConnected = (host: CachedHost, client: AppWireClient) => unknown;

export interface WatchListener {
  /** Each new watch bridge. Whatever this starts must end when the bridge's client closes. */
  connected: OnConnected[];
  /** The host answers but its hub is not running. Resolves true if the hub has been started. */
  hubStopped(host: CachedHost): Promise<boolean>;
}

/** Keeps one bridge to one host open, and reports whether it is. */
export class Watcher {
  readonly #context: WatchContext;
  readonly #links: Links;
  readonly #heartbeats: Heartbeats;
  readonly #listener: WatchListener;
  #host: CachedHost;
  #nudge = new AbortController();
  #bridge: Bridge | undefined;
  #stopped = false;
  /** Why the stopped hub could not be started, which is more useful than only saying that it is stopped. */
  #revivalFailure: unknown;

  constructor(
    context: WatchContext,
    links: Links,
    heartbeats: Heartbeats,
    listener: WatchListener,
    host: CachedHost,
  ) {
    this.#context = context;
    this.#links = links;
    this.#heartbeats = heartbeats;
    this.#listener = listener;
    this.#host = host;
    void this.#run();
  }

  get generation(): number {
    return this.#host.generation;
  }

  update(host: CachedHost): void {
    if (host.attach_requests !== this.#host.attach_requests) this.#nudge.abort();
    this.#host = host;
  }

  stop(): void {
    this.#stopped = true;
    this.#nudge.abort();
    this.#bridge?.client.close('the watcher moved');
  }

  async #run(): Promise<void> {
    let failures = 0;
    while (!this.#stopped) {
      this.#nudge = new AbortController();
      try {
        const connectedMs = await this.#watch();
        failures = connectedMs < STABLE_MS ? failures + 1 : 0;
        if (failures > 1) await pause(backoff(failures - 2, MAX_BACKOFF_MS), this.#nudge.signal);
      } catch (error) {
        if (await this.#recover(error)) continue;
        await pause(backoff(failures++, MAX_BACKOFF_MS), this.#nudge.signal);
        if (this.#nudge.signal.aborted) failures = 0;
      }
    }
  }

  /** Resolves, with how long it lasted, when the bridge has ended. */
  async #watch(): Promise<number> {
    const link = await this.#links.to(this.#host);
    const release = link.hold();
    try {
      const bridge = await link.bridge('watch');
      const { client } = bridge;
      const connectedAt = performance.now();
      this.#bridge = bridge;
      this.#revivalFailure = undefined;
      if (this.#stopped) client.close('the watcher moved');
      else for (const listener of this.#listener.connected) listener(this.#host, client);

      const ended = new AbortController();
      void client.closed.then(() => ended.abort());
      const facts = hubFacts(bridge);
      /** The attach request that the last full report served. Undefined while a report is due. */
      let reported: number | undefined;
      const reportAgain = (): void => {
        reported = undefined;
        if (client.isOpen) this.#nudge.abort();
      };
      while (client.isOpen) {
        this.#nudge = new AbortController();
        const served = this.#host.attach_requests;
        await client.request('ping', {}, PING_TIMEOUT_MS).catch(() => client.close('no pong'));
        if (!client.isOpen) break;
        const { name, generation } = this.#host;
        if (reported === served) {
          this.#heartbeats.record({ name, generation, served, facts }, reportAgain);
        } else {
          reported = (await this.#report({ online: true, served, facts })) ? served : undefined;
        }
        const woken = AbortSignal.any([this.#nudge.signal, ended.signal]);
        await pause(reported === undefined ? 1_000 : PING_INTERVAL_MS, woken);
      }
      return performance.now() - connectedAt;
    } finally {
      release();
    }
  }

  /** Reports a failure to connect. True if it is worth trying again at once. */
  async #recover(error: unknown): Promise<boolean> {
    // Trouble with Postgres says nothing about the host.
    if (this.#stopped || hasCode(error, 'store_unavailable')) return false;
    const hubStopped = hasCode(error, 'hub_unavailable') && error.data?.stopped === true;
    await this.#report({ online: false, error: (hubStopped && this.#revivalFailure) || error });
    if (!hubStopped) return false;
    return this.#listener.hubStopped(this.#host).catch(async (cause: unknown) => {
      if (hasCode(cause, 'store_unavailable')) return false;
      this.#revivalFailure = cause;
      await this.#report({ online: false, error: cause });
      return false;
    });
  }

  #report(report: Parameters<typeof reportWatch>[2]): Promise<boolean> {
    return reportWatch(this.#context, this.#host, report).then(
      () => true,
      () => false,
    );
  }
}
