import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** Time for the server to act on a late chunk before it too loses the connection. */
const LINGER_MS = 2000;

interface Pair {
  client: Socket;
  server: Socket;
  stalled: boolean;
}

/** A loopback TCP proxy in front of a server that the test started, for breaking the network. */
export class Proxy {
  port = 0;
  accepted = 0;
  readonly #pairs = new Set<Pair>();
  readonly #listener = createServer((client) => this.#accept(client));
  #refusing = false;
  #stallAfterBytes = Infinity;
  #intercept: ((pair: Pair, chunk: Buffer) => boolean) | undefined;

  /** Changing `targetPort` leads new connections to another server, as a load balancer would. */
  private constructor(public targetPort: number) {}

  static async start(targetPort: number) {
    const proxy = new Proxy(targetPort);
    await once(proxy.#listener.listen(0, '127.0.0.1'), 'listening');
    proxy.port = (proxy.#listener.address() as AddressInfo).port;
    return proxy;
  }

  get address() {
    return `127.0.0.1:${this.port}`;
  }

  get openConnections() {
    return this.#pairs.size;
  }

  get hasStalled() {
    return [...this.#pairs].some((pair) => pair.stalled);
  }

  /** The same URL, by way of this proxy. */
  inFrontOf(url: string) {
    return Object.assign(new URL(url), { port: this.port }).href;
  }

  /** Drops every connection, and new ones until `restore`. */
  cut() {
    this.#refusing = true;
    for (const { client, server } of this.#pairs) {
      client.destroy();
      server.destroy();
    }
    this.#pairs.clear();
  }

  /** The open connections go silent for good, and only the server is told. New ones work. */
  vanish() {
    for (const pair of this.#pairs) {
      pair.stalled = true;
      pair.server.destroy();
    }
  }

  /** Stalls the next connection that has sent this much. */
  stallAfter(bytes: number) {
    this.#stallAfterBytes = bytes;
  }

  /** The open connections carry nothing for this long, and lose nothing. */
  async stall(ms: number) {
    const sockets = [...this.#pairs].flatMap(({ client, server }) => [client, server]);
    for (const socket of sockets) socket.cork();
    await sleep(ms);
    for (const socket of sockets) socket.uncork();
  }

  /**
   * The first chunk that is chosen within `waitMs` reaches the server `lateMs` after its sender has
   * lost the connection. Resolves false if there was none.
   */
  async deliverLate(isChosen: (chunk: Buffer) => boolean, lateMs: number, waitMs: number) {
    const caught = new Promise<[Socket, Buffer]>((resolve) => {
      this.#intercept = (pair, chunk) => {
        if (!isChosen(chunk)) return false;
        this.#intercept = undefined;
        this.#pairs.delete(pair);
        pair.server.unpipe().resume();
        resolve([pair.server, chunk]);
        return true;
      };
    });
    const [server, chunk] = await Promise.race([caught, sleep(waitMs, [], { ref: false })]);
    this.#intercept = undefined;
    if (!server || !chunk) return false;
    await sleep(lateMs);
    server.write(chunk);
    await sleep(LINGER_MS);
    server.destroy();
    return true;
  }

  restore() {
    this.#refusing = false;
    for (const pair of this.#pairs) {
      if (pair.server.destroyed) continue;
      pair.stalled = false;
      pair.client.resume();
    }
  }

  close() {
    this.cut();
    this.#listener.close();
  }

  #accept(client: Socket) {
    this.accepted += 1;
    client.on('error', () => {}).setNoDelay(true);
    if (this.#refusing) return void client.destroy();
    const server = connect(this.targetPort, '127.0.0.1')
      .on('error', () => {})
      .setNoDelay(true);
    const pair = { client, server, stalled: false };
    this.#pairs.add(pair);
    client.on('data', (chunk) => {
      if (this.#intercept?.(pair, chunk)) return void client.destroy();
      server.write(chunk);
      if (client.bytesRead < this.#stallAfterBytes) return;
      this.#stallAfterBytes = Infinity;
      pair.stalled = true;
      client.pause();
    });
    server.pipe(client, { end: false });
    server.on('close', () => pair.stalled || client.end());
    client.on('close', () => this.#pairs.delete(pair) && server.destroy());
  }
}
