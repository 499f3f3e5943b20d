import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { splitLines } from '#appwire/lines';
import { APPWIRE_VERSION, FEATURE_NAMES, type Feature, featuresOf } from '#appwire/protocol';
import { excludedContent } from '#appwire/selection';
import { hubPath, type TestFleet } from './fleet.ts';

/** Methods that a hub runs beside a connection's queue, not in it. */
const CONCURRENT = /^(ping|thread\/read|thread\/turns\/list|evener\/thread\/forceStop)$/;
/** Longer requests are counted and not parsed, so that they cannot stall the test's own process. */
const MAX_PARSED_CHARS = 1024 * 1024;

/** One bridge, as the hub sees it. */
export class Peer {
  /** The excluded content of each subscription, by ref. */
  readonly subscriptions = new Map<string, number>();
  queue: Promise<unknown> = Promise.resolve();

  constructor(readonly socket: Socket) {}

  write(line: string | Buffer) {
    this.socket.write(line);
    return this.socket.write('\n');
  }
}

export interface Request {
  id: number;
  method: string;
  params: any;
  /** Exactly as it arrived. */
  line: string;
  peer: Peer;
}

/** A handler returns the result, a Buffer of its exact text, or `ANSWERED`. It throws an error body. */
export type Handler = (request: Request) => unknown;
export const ANSWERED = Symbol('the handler has written its own answer');

export function hubError(code: number, evenerErrorInfo: string, data: object = {}) {
  return { code, message: `scripted ${evenerErrorInfo}`, data: { evenerErrorInfo, ...data } };
}

export function threadOf(ref: string, fields: object = {}) {
  const id = ref.split(':')[1];
  const times = { createdAt: 1, updatedAt: 1 };
  return {
    id,
    sessionId: id,
    source: 'local',
    status: { type: 'idle' },
    ...times,
    evener: { ref },
    ...fields,
  };
}

/** A promise and the function that resolves it. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

function program(socketPath: string) {
  const check = {
    protocol: APPWIRE_VERSION,
    version: 'scripted',
    launch_flags: ['api-log'],
    hub_endpoint_schema: 1,
  };
  const endpoint = { state: 'running', running: { pid: process.pid, boot_id: 'scripted' } };
  const pipe = `const hub = require("net").connect(${JSON.stringify(socketPath)});
    process.stdin.pipe(hub).pipe(process.stdout);
    hub.on("error", () => {}).on("close", () => process.stdout.write("", () => process.exit()));`;
  return `#!/bin/sh
case "$1 $2" in
  launch-check*) echo '${JSON.stringify(check)}' ;;
  "hub endpoint") echo '${JSON.stringify(endpoint)}' ;;
  "hub attach") exec '${process.execPath}' -e '${pipe}' ;;
  *) exit 2 ;;
esac
`;
}

/** A hub inside the test's process, which Drover reaches over real SSH like any other. */
export class ScriptedHub {
  readonly peers = new Set<Peer>();
  readonly #requests: Request[] = [];
  readonly #watchers = new WeakSet<Peer>();
  readonly #handlers = new Map<string, Handler>();
  readonly #server = createServer((socket) => this.#accept(socket)).unref();

  private constructor(
    readonly name: string,
    readonly features: readonly Feature[],
  ) {
    this.reset();
  }

  /** It ends with its fleet: each bridge closes when its SSH session does. */
  static async attach(
    fleet: TestFleet,
    name: string,
    features: readonly Feature[] = FEATURE_NAMES,
  ) {
    const hub = new ScriptedHub(name, features);
    const socketPath = join(fleet.dir, `${name}.sock`);
    await once(hub.#server.listen(socketPath), 'listening');
    const path = hubPath(await fleet.addHost(name));
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, program(socketPath), { mode: 0o755 });
    await fleet.api.post(`/v1/hosts/${name}/attach`);
    return hub;
  }

  /** Forgets the requests so far, and every handler that a test has set. */
  reset() {
    this.#requests.length = 0;
    this.#handlers.clear();
    const serverInfo = { name: 'scripted', version: '0' };
    const features = featuresOf(this.features);
    this.on('initialize', () => ({
      serverInfo,
      protocolVersion: APPWIRE_VERSION,
      sourceId: 'local',
      features,
    }));
    this.on('ping', () => ({}));
    this.on('thread/list', () => ({ data: [] }));
    this.on('thread/read', (request) => this.read(request));
    this.on('thread/unsubscribe', ({ params, peer }) => void peer.subscriptions.delete(params.ref));
  }

  on(method: string, handler: Handler) {
    this.#handlers.set(method, handler);
  }

  /** Like most of Evener's builds, it subscribes even a caller that did not ask. */
  read({ params, peer }: Request, fields: object = {}) {
    const ref = params.ref ?? `local:${params.threadId}`;
    peer.subscriptions.set(ref, excludedContent(params));
    return { thread: threadOf(ref, fields), requestGeneration: params.requestGeneration };
  }

  /** Calls of a method from the relay. The watcher's own are left out. */
  calls(method: string) {
    return this.#requests.filter(
      (request) => request.method === method && !this.#watchers.has(request.peer),
    );
  }

  subscribersOf(ref: string) {
    return [...this.peers].filter(
      (peer) => peer.subscriptions.has(ref) && !this.#watchers.has(peer),
    );
  }

  /** To the session's subscribers. */
  notify(ref: string, method: string, params: object = {}) {
    const line = JSON.stringify({
      method,
      params: { threadId: ref.split(':')[1], ref, ...params },
    });
    for (const peer of this.subscribersOf(ref)) peer.write(line);
  }

  /** To every connection. */
  broadcast(line: string | Buffer) {
    for (const peer of this.peers) peer.write(line);
  }

  get isWatched() {
    return [...this.peers].some((peer) => this.#watchers.has(peer));
  }

  tellWatcher(line: string) {
    for (const peer of this.peers) if (this.#watchers.has(peer)) peer.write(line);
  }

  /** Ends the relay's bridges and leaves the watcher's, so the host stays attached. */
  dropBridges() {
    for (const peer of this.peers) if (!this.#watchers.has(peer)) peer.socket.destroy();
  }

  #accept(socket: Socket) {
    const peer = new Peer(socket);
    this.peers.add(peer);
    socket.on('error', () => {}).on('close', () => this.peers.delete(peer));
    const onLine = (line: string) => {
      const head =
        line.length > MAX_PARSED_CHARS ? `${line.slice(0, line.indexOf(',"params"'))}}` : line;
      const request: Request = { ...JSON.parse(head), line, peer };
      if (request.id === undefined) return;
      if (request.method === 'thread/list') this.#watchers.add(peer);
      this.#requests.push(request);
      if (CONCURRENT.test(request.method)) void this.#answer(request);
      else peer.queue = peer.queue.then(() => this.#answer(request));
    };
    socket.on('data', splitLines(onLine));
  }

  async #answer(request: Request) {
    const { id, method, peer } = request;
    try {
      const handler = this.#handlers.get(method);
      if (!handler) throw hubError(-32601, 'methodNotFound');
      let result = handler(request);
      if (result instanceof Promise) result = await result;
      if (result === ANSWERED) return;
      peer.socket.write(`{"id":${id},"result":`);
      peer.socket.write(Buffer.isBuffer(result) ? result : JSON.stringify(result ?? {}));
      peer.write('}');
    } catch (error) {
      peer.write(JSON.stringify({ id, error }));
    }
  }
}
