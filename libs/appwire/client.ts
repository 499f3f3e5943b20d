import { NoReply, type WireError } from './errors.ts';
import { parseFrame } from './frames.ts';
import { APPWIRE_VERSION, type InitializeResult } from './protocol.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_PENDING_CALLS = 4096;

export interface Transport {
  send(frame: string): void;
  close(): void;
}

export type Outcome = { result: unknown } | { error: WireError | NoReply };
/** `text` is the unparsed params, if the client keeps them. */
export type NotificationListener = (method: string, params: unknown, text?: Buffer) => void;

/** The calling side of one connection. Its transport's owner feeds `receive` and calls `close`. */
export class AppWireClient {
  /** Resolves with the reason once the connection has ended. */
  readonly closed: Promise<string>;
  readonly #transport: Transport;
  readonly #pending = new Map<unknown, (outcome: Outcome) => void>();
  readonly #listeners = new Set<NotificationListener>();
  #announceClosed!: (reason: string) => void;
  #closeReason: string | undefined;
  #nextId = 1;

  constructor(transport: Transport) {
    this.#transport = transport;
    this.closed = new Promise((resolve) => (this.#announceClosed = resolve));
  }

  get isOpen(): boolean {
    return this.#closeReason === undefined;
  }

  get pendingCalls(): number {
    return this.#pending.size;
  }

  async initialize(
    clientInfo: { name: string; version: string },
    protocolVersion: string = APPWIRE_VERSION,
  ): Promise<InitializeResult> {
    const result = await this.request<InitializeResult>('initialize', {
      protocolVersion,
      clientInfo,
      capabilities: { experimentalApi: false },
    });
    if (this.isOpen) this.#transport.send(JSON.stringify({ method: 'initialized', params: {} }));
    return result;
  }

  request<Result = unknown>(method: string, params: unknown, timeoutMs?: number): Promise<Result> {
    return new Promise((resolve, reject) => {
      const settle = (outcome: Outcome): void =>
        'error' in outcome ? reject(outcome.error) : resolve(outcome.result as Result);
      this.call(method, params, settle, timeoutMs);
    });
  }

  /** Like `request`, but `settle` runs before the next frame is read, which a promise would not. */
  call(
    method: string,
    params: unknown,
    settle: (outcome: Outcome) => void,
    timeoutMs: number = DEFAULT_TIMEOUT_MS,
  ): void {
    const id = this.expectAnswer(method, settle, timeoutMs);
    if (id !== undefined) this.#transport.send(JSON.stringify({ id, method, params }));
  }

  /** Returns the function that stops listening. */
  onNotification(listener: NotificationListener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Throws on a malformed frame; the transport's owner then closes the connection. */
  receive(text: string): void {
    if (!this.isOpen) return;
    const frame = parseFrame(text);
    if (frame.kind === 'notification') this.announce(frame.method, frame.params);
    else if (frame.kind === 'result') this.answer(frame.id, { result: frame.result });
    else if (frame.kind === 'error') this.answer(frame.id, { error: frame.error });
  }

  /** Closes the transport and fails every unanswered call with `NoReply`. */
  close(reason: string = 'the connection was closed'): void {
    if (!this.isOpen) return;
    this.#closeReason = reason;
    this.#transport.close();
    for (const finish of this.#pending.values()) {
      finish({ error: new NoReply('closed', true, reason) });
    }
    this.#announceClosed(reason);
  }

  protected get hasListeners(): boolean {
    return this.#listeners.size > 0;
  }

  /** Returns the id to send the call under, or settles it at once if it cannot be sent. */
  protected expectAnswer(
    method: string,
    settle: (outcome: Outcome) => void,
    timeoutMs: number,
  ): number | undefined {
    if (this.#closeReason !== undefined || this.#pending.size >= MAX_PENDING_CALLS) {
      const why = this.#closeReason ?? `${MAX_PENDING_CALLS} calls are already unanswered`;
      settle({ error: new NoReply(this.isOpen ? 'saturated' : 'closed', false, why) });
      return undefined;
    }
    const id = this.#nextId++;
    const finish = (outcome: Outcome): void => {
      clearTimeout(timer);
      this.#pending.delete(id);
      settle(outcome);
    };
    const timer = setTimeout(() => {
      const why = `no answer to ${method} within ${timeoutMs / 1000} s`;
      finish({ error: new NoReply('timeout', true, why) });
    }, timeoutMs);
    this.#pending.set(id, finish);
    return id;
  }

  protected answer(id: unknown, outcome: Outcome): void {
    this.#pending.get(id)?.(outcome);
  }

  protected announce(method: string, params: unknown, text?: Buffer): void {
    for (const listener of this.#listeners) listener(method, params, text);
  }
}
