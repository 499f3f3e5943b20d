import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { type Packet, SLAB_BYTES } from '#appwire/packet';
import { PEER_LIMITS, TRY_AGAIN_LATER } from '#appwire/peer';
import { type Parts, sizeOf } from '#appwire/splice';

/** How much may be queued for one client, not counting its largest message. */
const MAX_BACKLOG_BYTES = 32 * 1024 * 1024;
/** How much may be queued for all the clients that have stopped reading. */
const MAX_STALLED_BYTES = 256 * 1024 * 1024;
const STALLED_AFTER_MS = 2_000;
/** The socket takes no more than this at a time, so that a close need not wait behind a backlog. */
const WRITE_BYTES = 1024 * 1024;
const MAX_UNSENT_PONGS = 16;
const REVIEW_MS = 1_000;

/** Adjacent packets, and the memory that they keep alive while queued. */
interface Run {
  readonly slab: Buffer;
  readonly start: number;
  end: number;
  rest: Parts | undefined;
  cost: number;
}

/** Writes one client's messages in batches, once per pass of the event loop. It never makes a feed wait. */
export class Outbox {
  static #due: Outbox[] = [];
  /** Those whose sockets are full, with when each filled. */
  static readonly #blocked = new Map<Outbox, number>();

  static {
    setInterval(() => Outbox.#review(), REVIEW_MS).unref();
  }

  readonly #webSocket: WebSocket;
  readonly #socket: Duplex;
  readonly #traffic: { framesSent: number };
  #runs: Run[] = [];
  /** Handed to the socket, and not yet written. */
  #writing: Run[] = [];
  #last: Run | undefined;
  #backlog = 0;
  #largest = 0;
  #unsentPongs = 0;
  #isDue = false;

  constructor(webSocket: WebSocket, socket: Duplex, traffic: { framesSent: number }) {
    this.#webSocket = webSocket;
    this.#socket = socket;
    this.#traffic = traffic;
  }

  get isBusy(): boolean {
    return this.#socket.writableLength > 0;
  }

  send({ slab, start, end, rest }: Packet): void {
    this.#traffic.framesSent += 1;
    const last = this.#last;
    if (last?.slab === slab && last.end === start && !last.rest && !rest) {
      last.end = end;
      return;
    }
    if (this.#webSocket.readyState !== this.#webSocket.OPEN) return;
    const cost = (last?.slab === slab ? 0 : SLAB_BYTES) + (rest ? sizeOf(rest) : 0);
    this.#last = { slab, start, end, rest, cost };
    this.#runs.push(this.#last);
    this.#backlog += cost;
    this.#largest = Math.max(this.#largest, cost);
    if (this.#backlog - this.#largest > MAX_BACKLOG_BYTES) return this.#evict();
    if (this.#isDue) return;
    this.#isDue = true;
    if (Outbox.#due.push(this) === 1) setImmediate(Outbox.#flushAll);
  }

  /** ws would answer every ping, and keep the answers for a client that never reads them. */
  pong(data: Buffer): void {
    if (this.#unsentPongs >= MAX_UNSENT_PONGS) return;
    this.#unsentPongs += 1;
    this.#webSocket.pong(data, false, () => (this.#unsentPongs -= 1));
  }

  /** Sends what is waiting, and then the close. */
  close(code: number, reason: string): void {
    this.#write(Infinity);
    this.#webSocket.close(code, reason);
  }

  discard(): void {
    this.#runs = [];
    this.#last = undefined;
    this.#backlog = this.#largest = 0;
    Outbox.#blocked.delete(this);
  }

  #evict(): void {
    this.discard();
    this.#webSocket.close(TRY_AGAIN_LATER, 'reading too slowly');
  }

  #flush(): void {
    if (!this.#socket.writableNeedDrain) this.#write(WRITE_BYTES);
    if (!this.#socket.writableNeedDrain) {
      this.#isDue = false;
      if (this.#runs.length > 0) this.#flush();
      return;
    }
    Outbox.#blocked.set(this, performance.now());
    this.#socket.once('drain', () => {
      Outbox.#blocked.delete(this);
      this.#writing = [];
      this.#flush();
    });
  }

  /** Whole frames only, and at once, because ws writes its control frames to the same socket. */
  #write(maxBytes: number): void {
    if (this.#webSocket.readyState !== this.#webSocket.OPEN) return this.discard();
    const socket = this.#socket;
    let count = 0;
    socket.cork();
    for (let size = 0; count < this.#runs.length && size < maxBytes; count++) {
      const { slab, start, end, rest = [], cost } = this.#runs[count]!;
      socket.write(slab.subarray(start, end));
      for (const part of rest) socket.write(part);
      size += end - start + sizeOf(rest);
      this.#backlog -= cost;
    }
    socket.uncork();
    const written = this.#runs.splice(0, count);
    if (this.#runs.length === 0) this.discard();
    if (socket.writableNeedDrain) this.#writing = written;
  }

  static readonly #flushAll = (): void => {
    const due = Outbox.#due;
    Outbox.#due = [];
    for (const outbox of due) outbox.#flush();
  };

  static #review(): void {
    const counted = new Set<Buffer | Parts>();
    const once = (memory: Buffer | Parts, size: number): number =>
      counted.size < counted.add(memory).size ? size : 0;
    let stalledBytes = 0;
    // The clients that have been stalled longest are dropped first.
    for (const [outbox, since] of [...Outbox.#blocked].reverse()) {
      const stalledMs = performance.now() - since;
      if (stalledMs < STALLED_AFTER_MS) continue;
      for (const { slab, rest = [] } of [...outbox.#writing, ...outbox.#runs]) {
        stalledBytes += once(slab, SLAB_BYTES) + once(rest, sizeOf(rest));
      }
      if (stalledBytes > MAX_STALLED_BYTES) outbox.#webSocket.terminate();
      else if (stalledMs > PEER_LIMITS.writeTimeoutMs) outbox.#evict();
    }
  }
}
