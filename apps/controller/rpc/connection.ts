import { randomUUID } from 'node:crypto';
import type { WebSocket } from 'ws';
import type { Actor } from '#api/actor';
import { DroverError, internalError, invalidRequest } from '#api/error';
import { WireCode, WireError, wireError } from '#appwire/errors';
import { type Frame, parseFrame, type RequestId } from '#appwire/frames';
import { checkProtocolVersion } from '#appwire/handshake';
import { superviseSocket } from '#appwire/peer';
import { featuresOf, type InitializeResult, isObject, LOCAL_SOURCE } from '#appwire/protocol';
import type { Services } from '#controller/services';
import manifest from '#package' with { type: 'json' };
import type { Subscriptions } from '#relay/subscriptions';
import type { Method } from './method.ts';
import { toWireError } from './wire-errors.ts';

const MAX_CALLS_IN_FLIGHT = 256;
const FEATURES = featuresOf(['threadList', 'threadTurnsList', 'turnStart', 'threadShutdown']);

type Request = Extract<Frame, { kind: 'request' }>;

export interface Caller {
  actor: Actor;
  /** Another hub's bridge, which may not manage this controller's hosts. */
  isBridge: boolean;
}

/** One client's WebSocket. */
export class Connection {
  readonly actor: Actor;
  readonly #isBridge: boolean;
  readonly #fleet: Services['fleet'];
  readonly #methods: ReadonlyMap<string, Method>;
  readonly #send: (frame: string) => void;
  readonly #subscriptions: Subscriptions;
  /** The last call for each order key that has not finished. */
  readonly #lastInOrder = new Map<string, Promise<void>>();
  readonly #inFlight = new Set<Promise<void>>();
  #optedOut: ReadonlySet<unknown> = new Set();
  #initialized = false;

  constructor(
    socket: WebSocket,
    caller: Caller,
    { fleet, relay }: Pick<Services, 'fleet' | 'relay'>,
    methods: ReadonlyMap<string, Method>,
  ) {
    this.actor = caller.actor;
    this.#isBridge = caller.isBridge;
    this.#fleet = fleet;
    this.#methods = methods;
    this.#send = superviseSocket(socket);
    this.#subscriptions = relay.subscriptionsFor(this);
    socket.on('message', (data: Buffer) => this.#receive(data.toString()));
    socket.on('close', () => this.#subscriptions.close());
  }

  notify(method: string, frame: string): void {
    if (this.#initialized && !this.#optedOut.has(method)) this.#send(frame);
  }

  /** Resolves when the calls that are running now have been answered. */
  async settled(): Promise<void> {
    await Promise.all(this.#inFlight);
  }

  #receive(text: string): void {
    let id: RequestId | null = null;
    try {
      const frame = parseFrame(text);
      if (frame.kind !== 'request') return;
      id = frame.id;
      this.#accept(frame);
    } catch (error) {
      this.#fail(id, error);
    }
  }

  #accept(request: Request): void {
    const { id, method: name } = request;
    if (name === 'ping') return this.#send(JSON.stringify({ id, result: {} }));
    if (name === 'initialize')
      return this.#send(JSON.stringify({ id, result: this.#initialize(request.params) }));
    if (!this.#initialized)
      throw wireError(WireCode.invalidRequest, 'invalidParams', 'Send "initialize" first.');

    const method = this.#find(name);
    const params = request.params ?? {};
    if (!isObject(params)) throw invalidRequest('params must be an object.');
    if (this.#inFlight.size >= MAX_CALLS_IN_FLIGHT) {
      throw new DroverError(
        'too_many_requests',
        `${MAX_CALLS_IN_FLIGHT} calls are unanswered.`,
        'Send it again later.',
        {
          clientMutationId: params.clientMutationId,
          mutationOutcome: 'notAccepted',
          retryDisposition: 'automatic',
          cause: 'queueSaturated',
        },
      );
    }

    let replied = false;
    const reply = (result: unknown): void => {
      if (!replied) this.#send(JSON.stringify({ id, result: result ?? null }));
      replied = true;
    };
    const actor = { ...this.actor, requestId: randomUUID() };
    const call = { actor, method: name, params, subscriptions: this.#subscriptions, reply };
    const key = method.orderKey?.(params);
    const earlier = key === undefined ? undefined : this.#lastInOrder.get(key);
    const running: Promise<void> = (
      earlier ? earlier.then(() => method.run(call)) : method.run(call)
    )
      .then(reply)
      .catch((error: unknown) => this.#fail(id, error))
      .finally(() => {
        this.#inFlight.delete(running);
        if (key !== undefined && this.#lastInOrder.get(key) === running)
          this.#lastInOrder.delete(key);
      });
    this.#inFlight.add(running);
    if (key !== undefined) this.#lastInOrder.set(key, running);
  }

  #find(name: string): Method {
    if (name === 'evener/host/running') {
      throw new DroverError(
        'action_unavailable',
        'Drover is a controller, not a host.',
        'Ask /readyz.',
      );
    }
    const method = this.#methods.get(name);
    if (!method) {
      const message = `Drover does not serve ${JSON.stringify(name.slice(0, 200))}.`;
      throw wireError(WireCode.methodNotFound, 'methodNotFound', message);
    }
    if (this.#isBridge && name.startsWith('evener/host/')) {
      throw invalidRequest(
        "Another hub's bridge may not manage hosts.",
        'Connect to Drover directly.',
      );
    }
    return method;
  }

  #initialize(params: unknown): InitializeResult {
    const { protocolVersion } = this.#fleet;
    if (this.#initialized)
      throw wireError(WireCode.invalidRequest, 'invalidParams', 'Already initialized.');
    checkProtocolVersion(params, protocolVersion);
    const { capabilities } = params as {
      capabilities?: { optOutNotificationMethods?: unknown } | null;
    };
    const optedOut = capabilities?.optOutNotificationMethods;
    this.#optedOut = new Set(Array.isArray(optedOut) ? optedOut.slice(0, 1000) : []);
    this.#initialized = true;
    // Evener's client refuses a result with any other key.
    const serverInfo = {
      name: 'drover',
      version: manifest.version,
      buildVersion: manifest.version,
    };
    return { serverInfo, protocolVersion, sourceId: LOCAL_SOURCE, features: FEATURES };
  }

  /** A host's own errors pass through unchanged. */
  #fail(id: RequestId | null, cause: unknown): void {
    const known = cause instanceof WireError || cause instanceof DroverError;
    if (!known) this.#fleet.log.error({ err: cause }, 'a call failed');
    const error = known ? cause : internalError();
    this.#send(
      JSON.stringify({ id, error: error instanceof DroverError ? toWireError(error) : error }),
    );
  }
}
