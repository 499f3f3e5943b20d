import { type Bridge, openBridge } from '#host/bridge';
import type { SshPool } from '#ssh/pool';
import type { Fleet } from './context.ts';
import { dialHost, hubLocation } from './dial.ts';
import type { Host } from './hosts.ts';

/** One replica's way to one generation of a host: a bridge for each lane, opened on demand. */
export class Link {
  readonly #fleet: Fleet;
  readonly #host: Host;
  readonly #ssh: SshPool;
  readonly #mayForward: () => boolean;
  readonly #opening = new Map<string, Promise<Bridge>>();
  readonly #open = new Map<string, Bridge>();
  #holds = 0;
  #usedAt = performance.now();
  #closed = false;

  constructor(fleet: Fleet, host: Host, mayForward: () => boolean) {
    this.#fleet = fleet;
    this.#host = host;
    this.#ssh = dialHost(fleet, host);
    this.#mayForward = () => !this.#closed && mayForward();
  }

  /** Zero while anything holds the link or waits for an answer on it. */
  get idleMs(): number {
    const waiting = [...this.#open.values()].some(({ client }) => client.pendingCalls > 0);
    return this.#holds > 0 || waiting ? 0 : performance.now() - this.#usedAt;
  }

  /** Keeps the link from being closed as idle, until the returned function is called. */
  hold(): () => void {
    this.#holds += 1;
    return () => {
      this.#holds -= 1;
      this.#usedAt = performance.now();
    };
  }

  /** A hub serves one connection's mutations in turn, so what may be slow gets a lane of its own. */
  bridge(lane: string): Promise<Bridge> {
    this.#usedAt = performance.now();
    const open = this.#open.get(lane);
    if (open?.client.isOpen) return Promise.resolve(open);
    const opening = this.#opening.get(lane) ?? this.#openLane(lane);
    this.#opening.set(lane, opening);
    return opening;
  }

  close(reason: string): void {
    this.#closed = true;
    for (const { client } of this.#open.values()) client.close(reason);
    this.#ssh.close();
  }

  async #openLane(lane: string): Promise<Bridge> {
    try {
      const location = hubLocation(this.#host);
      const { protocolVersion } = this.#fleet;
      const bridge = await openBridge(this.#ssh, location, protocolVersion, this.#mayForward);
      this.#open.set(lane, bridge);
      return bridge;
    } finally {
      this.#opening.delete(lane);
    }
  }
}
