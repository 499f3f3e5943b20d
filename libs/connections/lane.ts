import { DroverError } from '#api/error';
import type { Bridge } from '#host-shell/bridge';
import { FairQueue } from './fair-queue.ts';

/** Each bridge is a process on the host, so one that was opened for a burst or a rare selection is closed when idle. */
const SPARE_IDLE_MS = 30_000;
const KEPT_LANES = new Set(['reads', 'mutations', 'slow', 'queries', 'settings', 'feed 0']);

/**
 * A lane has up to `bridges` bridges with `perBridge` calls on each. A hub runs 16 reads of one connection side by
 * side, and its other calls one at a time. Only `atOnce` calls go out until some are overdue, so a second bridge
 * opens only when the first is held up.
 */
const ONE_BRIDGE = { bridges: 1, perBridge: 16, atOnce: 16, perSession: 4, overdueMs: 50 };
const LIMITS: Partial<Record<string, typeof ONE_BRIDGE>> = {
  reads: { bridges: 8, perBridge: 12, atOnce: 12, perSession: 4, overdueMs: 250 },
  mutations: { bridges: 8, perBridge: 1, atOnce: 1, perSession: 1, overdueMs: 50 },
  slow: { bridges: 8, perBridge: 1, atOnce: 8, perSession: 3, overdueMs: 1_000 },
};

/** A bridge that stays open until `release`. */
export interface Lease {
  readonly bridge: Bridge;
  readonly release: () => void;
  /** Gives the lane's later callers a new bridge. */
  readonly retire: () => void;
}

interface Slot {
  readonly opening: Promise<Bridge>;
  readonly openedAt: number;
  /** Fails those who wait for it to open. */
  readonly abandon: (error: DroverError) => void;
  bridge?: Bridge;
  leases: number;
  isRetired: boolean;
  idleTimer?: NodeJS.Timeout;
}

/** The bridges for one kind of call to one host, which open on demand, and the queue in front of them. */
export class Lane {
  readonly queue: FairQueue;
  readonly #limits: typeof ONE_BRIDGE;
  readonly #isKept: boolean;
  readonly #open: () => Promise<Bridge>;
  /** Oldest first. A retired one stays until its last lease ends. */
  readonly #slots = new Set<Slot>();

  constructor(name: string, open: () => Promise<Bridge>) {
    const limits = (this.#limits = LIMITS[name] ?? ONE_BRIDGE);
    this.queue = new FairQueue({ ...limits, total: limits.bridges * limits.perBridge });
    this.#isKept = KEPT_LANES.has(name);
    this.#open = open;
  }

  get bridges(): Bridge[] {
    return [...this.#slots].flatMap(({ bridge }) => (bridge?.client.isOpen ? bridge : []));
  }

  /** For a lane with one user, who needs no lease. */
  bridge(): Promise<Bridge> {
    return this.#choose().opening;
  }

  async lease(): Promise<Lease> {
    const slot = this.#choose();
    slot.leases += 1;
    clearTimeout(slot.idleTimer);
    const release = (): void => {
      slot.leases -= 1;
      this.#closeIfUnused(slot);
    };
    try {
      const bridge = slot.bridge ?? (await slot.opening);
      return { bridge, release, retire: () => this.#retire(slot) };
    } catch (error) {
      release();
      throw error;
    }
  }

  retire(openedBefore = Infinity): void {
    for (const slot of this.#slots) if (slot.openedAt < openedBefore) this.#retire(slot);
  }

  /** Ends every call, sent or not. The next call opens a new bridge. */
  close(reason: string): void {
    this.queue.clear(reason);
    for (const slot of this.#slots) {
      slot.abandon(
        new DroverError('hub_unavailable', `The call was not sent: ${reason}.`, 'Try again.'),
      );
      slot.bridge?.client.close(reason);
      this.#retire(slot);
    }
  }

  /** The oldest bridge with room, so that the others fall idle. */
  #choose(): Slot {
    const full: Slot[] = [];
    for (const slot of this.#slots) {
      if (slot.bridge?.client.isOpen === false) this.#retire(slot);
      if (slot.isRetired) continue;
      if (slot.leases < this.#limits.perBridge) return slot;
      full.push(slot);
    }
    if (full.length < this.#limits.bridges) return this.#add();
    return full.reduce((quietest, slot) => (slot.leases < quietest.leases ? slot : quietest));
  }

  #add(): Slot {
    let abandon!: Slot['abandon'];
    const opened = this.#open();
    const opening = new Promise<Bridge>((resolve, reject) => {
      opened.then(resolve, reject);
      abandon = reject;
    });
    const openedAt = performance.now();
    const slot: Slot = { opening, openedAt, abandon, leases: 0, isRetired: false };
    this.#slots.add(slot);
    opening.then(
      (bridge) => (slot.bridge = bridge),
      () => {
        this.#retire(slot);
        opened.then(({ client }) => client.close()).catch(() => {});
      },
    );
    return slot;
  }

  #retire(slot: Slot): void {
    slot.isRetired = true;
    this.#closeIfUnused(slot);
  }

  #closeIfUnused(slot: Slot): void {
    if (slot.leases > 0) return;
    clearTimeout(slot.idleTimer);
    if (slot.isRetired) {
      this.#slots.delete(slot);
      slot.bridge?.client.close('the bridge was retired');
    } else if (!this.#isKept || slot !== this.#slots.values().next().value) {
      slot.idleTimer = setTimeout(() => this.#retire(slot), SPARE_IDLE_MS).unref();
    }
  }
}
