import { NoReply } from '#appwire/errors';
import { type Bridge, openBridge } from '#host-shell/bridge';
import { hubLocation, sshTarget } from '#hosts/dial';
import type { Host } from '#hosts/hosts';
import { SshPool } from '#ssh/pool';
import type { LinkContext } from './context.ts';
import type { Claim, Place } from './fair-queue.ts';
import { Lane, type Lease } from './lane.ts';

/** These carry a hub's settings, which a client that read them masked would write back masked. */
const UNMASKED_LANES = new Set(['queries', 'settings', 'keys']);

/**
 * One replica's SSH connection to one generation of a host. It has a lane for each kind of call.
 */
export class Link {
  readonly #context: LinkContext;
  readonly #host: Host;
  readonly #ssh: SshPool;
  readonly #mayForward: () => boolean;
  readonly #lanes = new Map<string, Lane>();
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
    const waiting = this.#bridges.some(({ client }) => client.pendingCalls > 0);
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

  /** The link's SSH, for a command that is not worth a login. Undefined for another generation of the host. */
  sshTo({ generation }: Host): SshPool | undefined {
    return generation === this.#host.generation ? this.#ssh : undefined;
  }

  /** For a lane with one user, who needs no queue. */
  bridge(lane: string): Promise<Bridge> {
    return this.lane(lane).bridge();
  }

  /** A bridge with room for one call, after waiting in the queue. Without a claim, it skips the queue. */
  async lease(name: string, claim?: Claim): Promise<Lease> {
    const lane = this.lane(name);
    const unhold = this.hold();
    let place: Place | undefined;
    const leave = (): void => {
      place?.release();
      unhold();
    };
    try {
      place = claim && (await lane.queue.enter(claim));
      if (claim?.caller.isExpelled?.())
        throw new NoReply('closed', false, 'the token ended while the call waited');
      const { bridge, release, retire } = await lane.lease();
      place?.sent();
      return {
        bridge,
        retire,
        release: () => {
          release();
          leave();
        },
      };
    } catch (error) {
      leave();
      throw error;
    }
  }

  lane(name: string): Lane {
    this.#usedAt = performance.now();
    const lane = this.#lanes.get(name) ?? new Lane(name, () => this.#openBridge(name));
    this.#lanes.set(name, lane);
    return lane;
  }

  /** After a force stop, a hub takes that session's actions only from newer connections. */
  retireCallBridges(): void {
    for (const name of ['mutations', 'slow']) this.#lanes.get(name)?.retire();
  }

  /** Whether the hub ignores a ping on every open bridge. A hub answers one at once, however busy its sessions are. */
  async isSilentFor(ms: number): Promise<boolean> {
    const pings = this.#bridges.map(({ client }) => client.request('ping', {}, ms));
    return Promise.any(pings).then(
      () => false,
      ({ errors }: AggregateError) =>
        errors.some((error) => error instanceof NoReply && error.reason === 'timeout'),
    );
  }

  /** Spares the watcher's bridge, by which the host comes back online. */
  endCalls(reason: string): void {
    for (const [name, lane] of this.#lanes) if (name !== 'watch') lane.close(reason);
  }

  close(reason: string): void {
    this.#closed = true;
    this.endCalls(reason);
    for (const { client } of this.#bridges) client.close(reason);
    this.#ssh.close();
  }

  get #bridges(): Bridge[] {
    return [...this.#lanes.values()].flatMap((lane) => lane.bridges);
  }

  #openBridge(lane: string): Promise<Bridge> {
    const { protocolVersion, masker } = this.#context;
    return openBridge(
      this.#ssh,
      hubLocation(this.#host),
      protocolVersion,
      this.#mayForward,
      UNMASKED_LANES.has(lane) ? undefined : () => masker.current,
    );
  }
}
