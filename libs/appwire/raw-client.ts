import { AppWireClient, type Outcome, type Transport } from './client.ts';
import { readEnvelope } from './envelope.ts';
import { type NoReply, WireCode, WireError, wireError } from './errors.ts';
import { invalidFrame } from './frames.ts';
import type { TakeLine } from './line-intake.ts';
import { isObject, MAX_FRAME_BYTES } from './protocol.ts';
import { parseBounded, type Parts, pick, shapeOf, sizeOf, small } from './splice.ts';
import type { Work } from './work.ts';

const MAX_PARAMS_BYTES = MAX_FRAME_BYTES - 1024;
const CLOSE = Buffer.from('}');
const ERROR_FIELDS = shapeOf({ code: 'code', message: 'message', data: 'data' });

export interface RawTransport extends Transport {
  sendParts(frame: Parts): void;
}

/** A peer's error, with the text that it came as. */
export class RelayedError extends WireError {
  constructor(
    body: ConstructorParameters<typeof WireError>[0],
    readonly text: Buffer,
  ) {
    super(body);
  }
}

/** Exactly one of the two runs. No later frame is read until `onResult` has ended. */
export interface RawCall {
  onResult(result: Buffer): Work | void;
  onError(error: WireError | NoReply): void;
}

export type RawListener = (method: string, params: Buffer | undefined, frame: Buffer) => Work;

/** A client for a peer that is not trusted. It parses only what is asked for, and only so much. */
export class RawClient extends AppWireClient {
  /** Takes the notifications, unparsed, in place of `onNotification`'s listeners. */
  rawListener: RawListener | undefined;
  /** Sees each line first, before keys are masked in it. */
  shortcut: { take: TakeLine } | undefined;
  readonly #transport: RawTransport;
  readonly #rawCalls = new Map<unknown, RawCall>();

  constructor(transport: RawTransport) {
    super(transport);
    this.#transport = transport;
  }

  callRaw(method: string, params: Parts, call: RawCall, timeoutMs: number): void {
    if (sizeOf(params) > MAX_PARAMS_BYTES) {
      // Sending it would end the connection, for everyone who shares it.
      const message = `params may be at most ${MAX_PARAMS_BYTES} bytes; send less`;
      return call.onError(wireError(WireCode.invalidParams, 'invalidParams', message));
    }
    let id: number | undefined = undefined;
    const settle = (outcome: Outcome): void => {
      this.#rawCalls.delete(id);
      if ('error' in outcome) call.onError(outcome.error);
    };
    id = this.expectAnswer(method, settle, timeoutMs);
    if (id === undefined) return;
    this.#rawCalls.set(id, call);
    const head = Buffer.from(`{"id":${id},"method":${JSON.stringify(method)},"params":`);
    this.#transport.sendParts([head, ...params, CLOSE]);
  }

  requestRaw(method: string, params: Parts, timeoutMs: number): Promise<Buffer> {
    return new Promise((onResult, onError) => {
      this.callRaw(method, params, { onResult, onError }, timeoutMs);
    });
  }

  /** Throws on a malformed frame; the transport's owner then closes the connection. */
  *receiveRaw(bytes: Buffer): Work {
    if (!this.isOpen) return;
    const frame = yield* readEnvelope(bytes);
    if (!this.isOpen || frame.kind === 'request') return;
    if (frame.kind === 'notification') {
      const { method, params } = frame;
      if (this.rawListener) return yield* this.rawListener(method, params, bytes);
      if (!this.hasListeners) return;
      const parsed = params ? yield* tryParse(params) : { result: undefined };
      if ('result' in parsed) this.announce(method, parsed.result, params);
      return;
    }

    const id = small(frame.id);
    if (frame.kind === 'error') return this.answer(id, { error: yield* readError(frame.error) });
    const call = this.#rawCalls.get(id);
    if (!call) return this.answer(id, yield* tryParse(frame.result));
    this.answer(id, { result: undefined });
    const work = call.onResult(frame.result);
    if (work) yield* work;
  }
}

function* tryParse(value: Buffer): Work<Outcome> {
  try {
    return { result: yield* parseBounded(value) };
  } catch (error) {
    const message = `the hub's answer cannot be read: ${(error as Error).message}`;
    return { error: wireError(WireCode.internal, 'internal', message) };
  }
}

export function* readError(text: Buffer): Work<RelayedError> {
  const found = yield* pick(text, ERROR_FIELDS);
  const [code, message, data] = [small(found.code), small(found.message), small(found.data)];
  if (typeof code !== 'number') throw invalidFrame('its error has no code');
  return new RelayedError(
    {
      code,
      message: typeof message === 'string' ? message : '',
      data: isObject(data) ? data : undefined,
    },
    text,
  );
}
