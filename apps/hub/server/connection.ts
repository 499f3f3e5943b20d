import type { WebSocket } from 'ws';
import { NoReply, WireCode, type WireError, wireError } from '#appwire/errors';
import { type Frame, parseFrame, type RequestId } from '#appwire/frames';
import { checkProtocolVersion } from '#appwire/handshake';
import { superviseSocket } from '#appwire/peer';
import {
  APPWIRE_VERSION,
  featuresOf,
  type InitializeResult,
  isObject,
  LOCAL_SOURCE,
} from '#appwire/protocol';
import { BUILD_VERSION } from '#hub/host/build';
import { invalidParams, invalidRequest, methodNotFound, toWireError } from '#hub/refusals';
import type { Audience } from '#hub/sessions/audience';
import { Lanes } from './lanes.ts';
import type { Caller, Method } from './method.ts';

const INVALID_PAYLOAD = 1007;

const HANDSHAKE: InitializeResult = {
  serverInfo: {
    name: 'evener-hub',
    version: '0.1.0',
    buildVersion: BUILD_VERSION,
    os: process.platform,
    arch: process.arch === 'x64' ? 'amd64' : process.arch,
  },
  protocolVersion: APPWIRE_VERSION,
  sourceId: LOCAL_SOURCE,
  features: featuresOf([
    'threadList',
    'threadTurnsList',
    'turnStart',
    'threadClear',
    'threadShutdown',
    'forkFromTurn',
    'tasks',
    'modelList',
    'directoryComplete',
    'auth',
  ]),
};

/** One client of `/rpc`. */
export class Connection implements Caller {
  readonly audiences = new Set<Audience>();
  readonly openedAt = performance.now();
  readonly #lanes = new Lanes();
  readonly #send: (frame: string) => void;
  #isInitialized = false;

  constructor(
    private readonly socket: WebSocket,
    readonly isBridge: boolean,
    private readonly methods: ReadonlyMap<string, Method>,
  ) {
    this.#send = superviseSocket(socket);
    socket.on('message', (data: Buffer) => this.#receive(data.toString()));
    socket.on('close', () => this.audiences.forEach((audience) => audience.remove(this)));
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  notify(method: string, params: object): void {
    if (this.#isInitialized) this.#send(JSON.stringify({ method, params }));
  }

  #receive(text: string): void {
    let frame: Frame;
    try {
      frame = parseFrame(text);
    } catch (error) {
      return this.socket.close(INVALID_PAYLOAD, (error as Error).message);
    }
    if (frame.kind !== 'request' || !this.isOpen) return;
    const { id, method, params } = frame;
    try {
      if (method === 'initialize') return this.#initialize(id, params);
      const handle = this.#handlerOf(method);
      this.#lanes.schedule(method, params, () => this.#run(id, handle, params));
    } catch (error) {
      this.#send(JSON.stringify({ id, error: toWireError(error) }));
    }
  }

  #initialize(id: RequestId, params: unknown): void {
    if (this.#isInitialized) throw invalidRequest('this connection is already initialized');
    checkProtocolVersion(params, APPWIRE_VERSION);
    this.#isInitialized = true;
    this.#send(JSON.stringify({ id, result: HANDSHAKE }));
  }

  #handlerOf(method: string): Method {
    if (method === 'ping') return () => ({});
    if (!this.#isInitialized) throw invalidRequest('send initialize first');
    const handle = this.methods.get(method);
    if (handle) return handle;
    if (this.isBridge && method.startsWith('evener/host/')) {
      throw invalidParams('remote-originated request (origin "bridge") may not manage hosts');
    }
    throw methodNotFound(method);
  }

  async #run(id: RequestId, handle: Method, params: unknown): Promise<void> {
    let isAnswered = false;
    const answer = (outcome: object): void => {
      if (!isAnswered) this.#send(JSON.stringify({ id, ...outcome }));
      isAnswered = true;
    };
    try {
      const reply = (result: object): void => answer({ result });
      reply((await handle(params, { caller: this, reply })) ?? {});
    } catch (error) {
      answer({ error: error instanceof NoReply ? unanswered(error, params) : toWireError(error) });
    }
  }
}

/** A session's process did not answer, so a mutation may or may not have run. */
function unanswered(cause: NoReply, params: unknown): WireError {
  const message = `the session is not answering (${cause.message}); try again`;
  const clientMutationId = isObject(params) ? params.clientMutationId : undefined;
  if (!clientMutationId) return wireError(WireCode.unavailable, 'sessionUnavailable', message);
  return wireError(WireCode.internal, 'mutationOutcomeUnknown', message, {
    clientMutationId,
    mutationOutcome: 'unknown',
    retryDisposition: 'automatic',
  });
}
