import { randomBytes } from 'node:crypto';
import { get } from 'node:http';
import type { Socket } from 'node:net';
import { APPWIRE_VERSION } from '#appwire/protocol';
import * as frames from './frames.ts';

const DEADLINE_MS = 30_000;

export interface Endpoint {
  url: string;
  token: string;
}

/** What the clients of one measurement must each receive, burst after burst. */
export class Expectation {
  /** Built from the first delta, once that has been parsed and found right. */
  bytes: Buffer | undefined;

  constructor(
    readonly ref: string,
    readonly burstFrames: number,
  ) {}
}

/**
 * An AppWire client on a bare socket. Parsing each frame would make it slower than what it
 * measures, so it compares whole runs of deltas with the bytes that they must be.
 */
export class BenchClient {
  deltas = 0;
  #expected: Expectation | undefined;
  #unread: Buffer = Buffer.alloc(0);
  #nextId = 1;
  #failure: Error | undefined;
  readonly #results = new Map<number, unknown>();
  readonly #waiters = new Set<() => void>();

  private constructor(private readonly socket: Socket) {
    socket.setNoDelay(true).setTimeout(0);
    socket.on('data', (chunk) => this.#guarded(() => this.#receive(chunk)));
    socket.on('error', (error) => this.#fail(error));
    socket.on('close', () => this.#fail(new Error('the connection was closed')));
  }

  static async connect({ url, token }: Endpoint): Promise<BenchClient> {
    const headers = {
      authorization: `Bearer ${token}`,
      connection: 'Upgrade',
      upgrade: 'websocket',
      'sec-websocket-version': '13',
      'sec-websocket-key': randomBytes(16).toString('base64'),
    };
    const client = await new Promise<BenchClient>((resolve, reject) => {
      const request = get(`${url}/rpc`, { headers, agent: false, timeout: DEADLINE_MS });
      request.on('upgrade', (_response, socket) => resolve(new BenchClient(socket)));
      request.on('response', ({ statusCode }) => request.destroy(new Error(`HTTP ${statusCode}`)));
      request.on('timeout', () => request.destroy(new Error(`${url} does not answer`)));
      request.on('error', reject);
    });
    const clientInfo = { name: 'bench', version: '1' };
    await client.call('initialize', { protocolVersion: APPWIRE_VERSION, clientInfo });
    return client;
  }

  async call<Result>(method: string, params: object): Promise<Result> {
    const id = this.#nextId++;
    this.socket.write(
      frames.encodeFrame(frames.TEXT, JSON.stringify({ id, method, params }), true),
    );
    await this.#until(`an answer to ${method}`, () => this.#results.has(id));
    const result = this.#results.get(id);
    this.#results.delete(id);
    return result as Result;
  }

  async subscribe(expected: Expectation): Promise<void> {
    this.#expected = expected;
    await this.call('thread/read', { ref: expected.ref, includeTurns: true, subscribe: true });
  }

  received(count: number): Promise<void> {
    return this.#until(`delta ${count}`, () => this.deltas >= count);
  }

  close(): void {
    this.socket.destroy();
  }

  #until(what: string, isMet: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const late = (): void => this.#fail(new Error(`no ${what} within ${DEADLINE_MS / 1000} s`));
      const timer = setTimeout(late, DEADLINE_MS);
      const check = (): void => {
        if (!this.#failure && !isMet()) return;
        clearTimeout(timer);
        this.#waiters.delete(check);
        if (this.#failure) reject(this.#failure);
        else resolve();
      };
      this.#waiters.add(check);
      check();
    });
  }

  #guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#failure ??= error as Error;
    }
    for (const check of this.#waiters) check();
  }

  #fail(error: Error): void {
    this.#guarded(() => (this.#failure ??= error));
  }

  #receive(chunk: Buffer): void {
    const bytes = this.#unread.length > 0 ? Buffer.concat([this.#unread, chunk]) : chunk;
    let offset = 0;
    for (;;) {
      const matched = this.#matchDeltas(bytes, offset);
      offset += matched;
      if (matched > 0) continue;
      const frame = frames.decodeFrame(bytes, offset);
      if (!frame) break;
      offset = frame.end;
      this.#handle(frame.opcode, frame.payload);
    }
    this.#unread = bytes.subarray(offset);
  }

  /** How many bytes from `offset` are exactly the next deltas. */
  #matchDeltas(bytes: Buffer, offset: number): number {
    if (!this.#expected?.bytes) return 0;
    const { bytes: burst, burstFrames } = this.#expected;
    const size = burst.length / burstFrames;
    const next = this.deltas % burstFrames;
    const count = Math.min(Math.floor((bytes.length - offset) / size), burstFrames - next);
    const end = offset + count * size;
    if (bytes.compare(burst, next * size, (next + count) * size, offset, end) !== 0) return 0;
    this.deltas += count;
    return end - offset;
  }

  #handle(opcode: number, payload: Buffer): void {
    if (opcode === frames.PING) {
      return void this.socket.write(frames.encodeFrame(frames.PONG, payload, true));
    }
    if (opcode === frames.CLOSE) throw new Error(`closed: ${payload.toString('utf8', 2)}`);
    const text = payload.toString();
    const { id, method, params, result, error } = JSON.parse(text);
    if (error) throw new Error(`refused: ${JSON.stringify(error)}`);
    if (id !== undefined) this.#results.set(id, result);
    if (method !== 'overlay/delta') return;

    const expected = this.#expected;
    const isNext =
      expected !== undefined &&
      params.ref === expected.ref &&
      params.key === frames.STREAM_KEY &&
      params.delta === frames.deltaText(this.deltas % expected.burstFrames);
    if (!isNext) throw new Error(`after ${this.deltas} deltas, a client got ${text}`);
    expected.bytes ??= frames.encodeBurst(text, expected.burstFrames);
    this.deltas += 1;
  }
}
