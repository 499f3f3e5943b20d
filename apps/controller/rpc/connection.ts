import { randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { beyondShare } from '#access/share-secrets';
import type { Actor } from '#api/actor';
import { DroverError, explain, internalError, invalidRequest, toWireError } from '#api/error';
import { readEnvelope } from '#appwire/envelope';
import { WireCode, WireError, wireError } from '#appwire/errors';
import { type FrameWork, Intake } from '#appwire/intake';
import type { Members } from '#appwire/members';
import { pack, type Packet } from '#appwire/packet';
import { keepAlive, TRY_AGAIN_LATER } from '#appwire/peer';
import type { InitializeResult } from '#appwire/protocol';
import { RelayedError } from '#appwire/raw-client';
import { encode, type Parts, small } from '#appwire/splice';
import type { Services } from '#controller/services';
import type { Channel } from '#navigation/announcer';
import { backpressure } from '#relay/failures';
import type { Subscriptions } from '#relay/subscriptions';
import { handshake } from './handshake.ts';
import { MAX_DEPTH, membersOf, type Method, type MethodTable, notServed } from './method.ts';
import { Outbox } from './outbox.ts';

const MAX_CALLS_IN_FLIGHT = 256;
const MAX_OPT_OUTS = 1000;
const CONTROL_HEADER_BYTES = 6;
const UNSUPPORTED_DATA = 1003;

const [ID, RESULT, ERROR] = ['{"id":', ',"result":', ',"error":'].map((text) =>
  Buffer.from(text),
) as [Buffer, Buffer, Buffer];
const [CLOSE, NO_ID, EMPTY] = [Buffer.from('}'), encode(null), encode({})];

export interface Caller {
  actor: Actor;
  /** Another hub's bridge, which may not manage this controller's hosts. */
  isBridge: boolean;
  /** Absent for a caller that may not read. */
  navigation?: Channel;
}

/** One client's WebSocket. */
export class Connection {
  readonly actor: Actor;
  readonly #isBridge: boolean;
  readonly #navigation: Channel | undefined;
  readonly #replica: Pick<Services, 'log' | 'protocolVersion'>;
  readonly #methods: MethodTable;
  readonly #outbox: Outbox;
  readonly #subscriptions: Subscriptions;
  /** The last call for each order key that has not finished. */
  readonly #lastInOrder = new Map<string, Promise<void>>();
  readonly #inFlight = new Set<Promise<void>>();
  #optedOut: ReadonlySet<unknown> | undefined;
  #initialized = false;
  #isExpelled = false;
  #calls = 0;

  constructor(
    webSocket: WebSocket,
    socket: Duplex,
    caller: Caller,
    { log, protocolVersion, relay, traffic }: Services,
    methods: MethodTable,
  ) {
    this.actor = caller.actor;
    this.#isBridge = caller.isBridge;
    this.#navigation = caller.navigation;
    this.#replica = { log, protocolVersion };
    this.#methods = methods;
    this.#outbox = new Outbox(webSocket, socket, traffic);
    this.#subscriptions = relay.subscriptionsFor({ notify: this.#deliver.bind(this) });

    const intake = new Intake({
      sender: 'client',
      pause: () => webSocket.pause(),
      resume: () => webSocket.resume(),
      fail: (error) => {
        intake.close();
        this.close(TRY_AGAIN_LATER, explain(error).slice(0, 100));
      },
    });
    // ws reports a message only when it is complete, so its size so far is measured on the socket.
    let arriving = 0;
    socket.prependListener('data', (chunk: Buffer) => intake.arriving((arriving += chunk.length)));
    // Keepalives are not part of any message.
    webSocket.on('pong', (data) => (arriving -= data.length + CONTROL_HEADER_BYTES));
    webSocket.on('ping', (data) => {
      arriving -= data.length + CONTROL_HEADER_BYTES;
      this.#outbox.pong(data);
    });
    webSocket.on('message', (data: Buffer, isBinary) => {
      arriving = 0;
      traffic.framesReceived += 1;
      // ws has checked that text is UTF-8, and nothing has checked binary.
      if (isBinary) this.close(UNSUPPORTED_DATA, 'AppWire frames are text');
      else intake.arrived(data.length, this.#receive(data));
    });
    webSocket.on('close', () => {
      intake.close();
      this.#subscriptions.close();
      this.#outbox.discard();
    });
    keepAlive(webSocket, () => intake.isBusy || this.#outbox.isBusy);
  }

  /** For notifications that are not about a followed session. A share link never gets these. */
  notify(method: string, packet: Packet): void {
    if (!this.actor.share) this.#deliver(method, packet);
  }

  #deliver(method: string, packet: Packet): void {
    if (this.#initialized && !this.#optedOut?.has(method)) this.#outbox.send(packet);
  }

  /** Resolves when the calls that are running now have been answered. */
  async settled(): Promise<void> {
    await Promise.all(this.#inFlight);
  }

  close(code: number, reason: string): void {
    this.#outbox.close(code, reason);
  }

  orphaned(): void {
    this.close(TRY_AGAIN_LATER, 'navigation has a new generation');
  }

  /** Closes, and runs nothing more that the client has sent or goes on sending. */
  expel(code: number, reason: string): void {
    this.#isExpelled = true;
    this.#subscriptions.close();
    this.close(code, reason);
  }

  keepFollowing(isVisible: (host: string) => boolean): void {
    this.#subscriptions.keepOnly(isVisible);
  }

  *#receive(bytes: Buffer): FrameWork {
    let id = NO_ID;
    try {
      const frame = yield* readEnvelope(bytes, MAX_DEPTH);
      if (frame.kind !== 'request' || this.#isExpelled) return;
      id = frame.id;
      const { method: name, params } = frame;
      if (name === 'ping') return this.#answer(id, RESULT, [EMPTY]);
      if (name === 'initialize')
        return this.#answer(id, RESULT, [encode(this.#initialize(small(params)))]);
      const method = this.#find(name);
      return this.#start(id, name, method, yield* membersOf(params));
    } catch (error) {
      this.#fail(id, error);
    }
  }

  #start(id: Buffer, name: string, method: Method, params: Members): Promise<void> {
    if (this.#inFlight.size >= MAX_CALLS_IN_FLIGHT) {
      throw backpressure(`${MAX_CALLS_IN_FLIGHT} calls are unanswered.`, params);
    }
    let replied = false;
    const call = {
      actor: { ...this.actor, requestId: randomUUID() },
      method: name,
      params,
      sequence: ++this.#calls,
      subscriptions: this.#subscriptions,
      isExpelled: () => this.#isExpelled,
      reply: (result: Parts): void => {
        replied = true;
        this.#answer(id, RESULT, result);
      },
    };
    const key = method.orderKey?.(params);
    const earlier = key === undefined ? undefined : this.#lastInOrder.get(key);
    const run = (): Promise<void> => (this.#isExpelled ? Promise.resolve() : method.run(call));
    const running: Promise<void> = (earlier ? earlier.then(run) : run())
      .catch((error: unknown) => {
        if (!replied) this.#fail(id, error);
      })
      .finally(() => {
        this.#inFlight.delete(running);
        if (key !== undefined && this.#lastInOrder.get(key) === running)
          this.#lastInOrder.delete(key);
      });
    this.#inFlight.add(running);
    if (key !== undefined) this.#lastInOrder.set(key, running);
    return running;
  }

  #find(name: string): Method {
    if (!this.#initialized)
      throw wireError(WireCode.invalidRequest, 'invalidParams', 'Send "initialize" first.');
    const method = this.#methods.get(name);
    if (!method) throw this.actor.share ? beyondShare() : notServed(name);
    if (this.#isBridge && name.startsWith('evener/host/') && name !== 'evener/host/running') {
      throw invalidRequest(
        "Another hub's bridge may not manage hosts.",
        'Connect to Drover directly.',
      );
    }
    return method;
  }

  #initialize(params: unknown): InitializeResult {
    if (this.#initialized)
      throw wireError(WireCode.invalidRequest, 'invalidParams', 'Already initialized.');
    const result = handshake(this.actor, params, this.#replica.protocolVersion, this.#navigation);
    const { capabilities } = params as {
      capabilities?: { optOutNotificationMethods?: unknown } | null;
    };
    const optedOut = capabilities?.optOutNotificationMethods;
    if (Array.isArray(optedOut)) this.#optedOut = new Set(optedOut.slice(0, MAX_OPT_OUTS));
    this.#initialized = true;
    return result;
  }

  #answer(id: Buffer, member: Buffer, value: Parts): void {
    this.#outbox.send(pack([ID, id, member, ...value, CLOSE]));
  }

  #fail(id: Buffer, cause: unknown): void {
    if (cause instanceof RelayedError) return this.#answer(id, ERROR, [cause.text]);
    const known = cause instanceof WireError || cause instanceof DroverError;
    if (!known) this.#replica.log.error({ err: cause }, 'a call failed');
    const error = known ? cause : internalError();
    this.#answer(id, ERROR, [encode(error instanceof DroverError ? toWireError(error) : error)]);
  }
}
