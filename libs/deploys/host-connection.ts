// A plan, its confirmation and its deploy follow one another closely. Where they run on one replica,
// they share one login, and each later look at the host only confirms the one before.
import { type Bridge, openBridge } from '#host-shell/bridge';
import { type HubLocation, inspectHost, type Inspection } from '#host-shell/inspect';
import { askHealth, type RunningHub } from '#host-shell/probe';
import { hubLocation, sshTarget, untilAborted } from '#hosts/dial';
import type { GateClaim } from '#hosts/gate';
import { type Host, isSamePair } from '#hosts/hosts';
import { SshPool } from '#ssh/pool';
import type { DeployContext } from './context.ts';
import { askIfUp } from './survey.ts';

const KEEP_MS = 30_000;
const MAX_KEPT = 256;

/** This replica's connections that wait for a next step, by host. */
const kept = new Map<string, { connection: HostConnection; stopWatching: () => void }>();

/** Closes the connection if no step takes it soon, or once its host is edited, detached or removed. */
function putAside({ hostCache }: DeployContext, host: Host, connection: HostConnection): void {
  const close = (): void => takeKept(host.name)?.ssh.close();
  const expiry = setTimeout(close, KEEP_MS).unref();
  const stopListening = hostCache.onRefresh(() => {
    const now = hostCache.get(host.name);
    const wasDetached = now?.intent === 'detached' && host.intent !== 'detached';
    if (!now || now.generation > host.generation || wasDetached) close();
  });
  const stopWatching = (): void => {
    clearTimeout(expiry);
    stopListening();
  };
  kept.set(host.name, { connection, stopWatching });
}

function takeKept(name: string): HostConnection | undefined {
  const { connection, stopWatching } = kept.get(name) ?? {};
  stopWatching?.();
  kept.delete(name);
  return connection;
}

export interface Look {
  seen: Inspection;
  /** Undefined if the hub is absent, stopped or broken. */
  running: RunningHub | undefined;
}

/** One login to a host, with what was last seen through it. */
export class HostConnection {
  readonly ssh: SshPool;
  readonly #context: DeployContext;
  #host: Host;
  #seen: Inspection | undefined;
  #bridge: Bridge | undefined;
  #isWanted = false;

  private constructor(context: DeployContext, host: Host) {
    this.ssh = new SshPool(sshTarget(context, host));
    this.#context = context;
    this.#host = host;
  }

  /** Runs `work` over a new login, or with `reuse` over a kept one. Any signal cuts it. */
  static async use<Result>(
    context: DeployContext,
    host: Host,
    { signals, reuse }: { signals: AbortSignal[]; reuse: boolean },
    work: (connection: HostConnection) => Promise<Result>,
  ): Promise<Result> {
    const earlier = takeKept(host.name);
    const fits = reuse && earlier && isSamePair(earlier.#host, host);
    const connection = fits ? earlier : new HostConnection(context, host);
    if (!fits) earlier?.ssh.close();
    connection.#host = host;
    connection.#isWanted = false;
    let isKept = false;
    try {
      const result = await untilAborted(connection.ssh, signals, () => work(connection));
      const isOpen = !signals.some(({ aborted }) => aborted);
      isKept = connection.#isWanted && isOpen && kept.size < MAX_KEPT && !kept.has(host.name);
      if (isKept) putAside(context, host, connection);
      return result;
    } finally {
      if (!isKept) connection.ssh.close();
    }
  }

  /** The host's fence as it was last seen. */
  get lastFence(): string | undefined {
    return this.#seen?.fence;
  }

  /** Leaves the connection open for the next step, if the work ends well. */
  keep(): void {
    this.#isWanted = true;
  }

  async inspect(location: HubLocation, withPrevious = false): Promise<Inspection> {
    this.#seen = await inspectHost(this.ssh, location, { withPrevious, earlier: this.#seen });
    if (!this.#seen.isUnchanged) this.closeBridge();
    return this.#seen;
  }

  /** Asks the hub how it is, over a bridge that stays open for the next time. */
  probe(gate: GateClaim, seen: Inspection): Promise<RunningHub | undefined> {
    const epoch = { bootId: this.#context.replicaId, opSeq: gate.epoch };
    return askIfUp(this.#context, seen, async (protocol) => {
      if (!this.#bridge?.client.isOpen) {
        this.#bridge = await openBridge(this.ssh, seen.location, protocol);
      }
      return askHealth(this.ssh.name, this.#bridge, epoch);
    });
  }

  /** Inspects the host and probes its hub. If nothing has changed, that is one round trip. */
  async look(gate: GateClaim, location = hubLocation(this.#host)): Promise<Look> {
    const earlier = this.#bridge?.client.isOpen ? this.#seen : undefined;
    const [seen, early] = await Promise.all([
      this.inspect(location),
      earlier && this.probe(gate, earlier),
    ]);
    if (seen.isUnchanged && early) return { seen, running: early };
    this.closeBridge();
    return { seen, running: await this.probe(gate, seen) };
  }

  closeBridge(): void {
    this.#bridge?.client.close();
  }
}

/** Runs `work` over this replica's link to the host if it has one, and otherwise over a new login. */
export function withOtherLogin<Result>(
  context: DeployContext,
  host: Host,
  signal: AbortSignal,
  work: (ssh: SshPool) => Promise<Result>,
): Promise<Result> {
  const link = context.links.current(host.name);
  const release = link?.hold();
  const ssh = new SshPool(sshTarget(context, host), link?.sshTo(host));
  return untilAborted(ssh, [signal], work).finally(() => {
    ssh.close();
    release?.();
  });
}
