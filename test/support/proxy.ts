import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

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
      server.write(chunk);
      if (client.bytesRead < this.#stallAfterBytes) return;
      this.#stallAfterBytes = Infinity;
      pair.stalled = true;
      client.pause();
    });
    server.pipe(client, { end: false });
    server.on('close', () => pair.stalled || client.end());
    client.on('close', () => {
      server.destroy();
      this.#pairs.delete(pair);
    });
  }
}
