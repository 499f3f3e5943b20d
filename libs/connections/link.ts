import { type Bridge, openBridge } from '#host-shell/bridge';
import { hubLocation, sshTarget } from '#hosts/dial';
import type { Host } from '#hosts/hosts';
import { SshPool } from '#ssh/pool';
import type { LinkContext } from './context.ts';

/** Slow calls get a bridge each, up to this many. Beyond it they wait behind one another. */
const SLOW_LANES = Array.from({ length: 8 }, (_, index) => `slow ${index}`);
/** Each bridge is a process on the host, so one that was opened for a burst or a rare selection is closed when idle. */
const SPARE_IDLE_MS = 30_000;
const KEPT_LANES = new Set(['reads', 'mutations', 'slow 0', 'feed 0']);
/** These carry a hub's settings, which a client that read them masked would write back masked. */
const UNMASKED_LANES = new Set(['queries', 'settings', 'keys']);

/** A bridge that stays open until `release`. */
export interface Lease {
  readonly bridge: Bridge;
  readonly release: () => void;
  /** Gives the lane's later callers a new bridge. */
  readonly retire: () => void;
}

interface Lane {
  readonly name: string;
  readonly opening: Promise<Bridge>;
  readonly openedAt: number;
  bridge?: Bridge;
  leases: number;
  idleTimer?: NodeJS.Timeout;
}

/**
 * One replica's SSH connection to one generation of a host. It opens a bridge for each lane (kind of call) on demand.
 */
export class Link {
  readonly #context: LinkContext;
  readonly #host: Host;
  readonly #ssh: SshPool;
  readonly #mayForward: () => boolean;
  readonly #lanes = new Map<string, Lane>();
  /** Every open bridge, the retired ones included. */
  readonly #bridges = new Set<Bridge>();
  #holds = 0;
  #usedAt = performance.now();
  #closed = false;

  constructor(
    context: LinkContext,
    host: Host,
    mayForward: () => boolean,
    isKeyMoved: () => boolean,
  ) {
    this.#context = context;
    this.#host = host;
    this.#ssh = new SshPool(sshTarget(context, host, isKeyMoved));
    this.#mayForward = () => !this.#closed && mayForward();
  }

  /** Zero while anything holds the link or waits for an answer on it. */
  get idleMs(): number {
    const waiting = [...this.#bridges].some(({ client }) => client.pendingCalls > 0);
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

  /** A hub runs one connection's mutations one at a time, so calls that may be slow get a lane of their own. */
  bridge(lane: string): Promise<Bridge> {
    return this.#lane(lane).opening;
  }

  /** For `slow`, the least busy of the slow lanes. A bridge from before `openedAfter` is retired. */
  async lease(name: string, openedAfter = 0): Promise<Lease> {
    const chosen = name === 'slow' ? this.#quietestSlowLane() : name;
    const existing = this.#lanes.get(chosen);
    if (existing && existing.openedAt < openedAfter) this.#retire(existing);
    const lane = this.#lane(chosen);
    const unhold = this.hold();
    lane.leases += 1;
    clearTimeout(lane.idleTimer);
    const release = (): void => {
      unhold();
      lane.leases -= 1;
      this.#closeIfUnused(lane);
    };
    try {
      return {
        bridge: lane.bridge ?? (await lane.opening),
        release,
        retire: () => this.#retire(lane),
      };
    } catch (error) {
      release();
      throw error;
    }
  }

  /** The bridge for the subscriptions that leave out this content. */
  leaseFeed(excluded: number): Promise<Lease> {
    return this.lease(`feed ${excluded}`);
  }

  /** After a force stop, a hub takes that session's actions only from newer connections. */
  retireCallBridges(): void {
    for (const lane of this.#lanes.values()) {
      if (lane.name === 'mutations' || SLOW_LANES.includes(lane.name)) this.#retire(lane);
    }
  }

  close(reason: string): void {
    this.#closed = true;
    for (const { client } of this.#bridges) client.close(reason);
    this.#ssh.close();
  }

  #quietestSlowLane(): string {
    const loads = SLOW_LANES.map((name) => this.#lanes.get(name)?.leases ?? 0);
    return SLOW_LANES[loads.indexOf(Math.min(...loads))]!;
  }

  #lane(name: string): Lane {
    this.#usedAt = performance.now();
    const existing = this.#lanes.get(name);
    if (existing && existing.bridge?.client.isOpen !== false) return existing;

    const { protocolVersion, masker } = this.#context;
    const opening = openBridge(
      this.#ssh,
      hubLocation(this.#host),
      protocolVersion,
      this.#mayForward,
      UNMASKED_LANES.has(name) ? undefined : () => masker.current,
    );
    const lane: Lane = { name, opening, openedAt: performance.now(), leases: 0 };
    this.#lanes.set(name, lane);
    opening.then(
      (bridge) => {
        lane.bridge = bridge;
        this.#bridges.add(bridge);
        void bridge.client.closed.then(() => this.#bridges.delete(bridge));
      },
      () => this.#retire(lane),
    );
    return lane;
  }

  #retire(lane: Lane): void {
    if (this.#lanes.get(lane.name) === lane) this.#lanes.delete(lane.name);
    this.#closeIfUnused(lane);
  }

  #closeIfUnused(lane: Lane): void {
    if (lane.leases > 0) return;
    clearTimeout(lane.idleTimer);
    if (this.#lanes.get(lane.name) !== lane) {
      lane.bridge?.client.close('the bridge was retired');
    } else if (!KEPT_LANES.has(lane.name)) {
      lane.idleTimer = setTimeout(() => this.#retire(lane), SPARE_IDLE_MS).unref();
    }
  }
}
