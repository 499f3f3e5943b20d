import { DroverError, hasCode } from '#api/error';
import type { Method } from '#api/routes/route';
import { isObject } from '#appwire/protocol';
import { notDrover, refusalOf, type Server, ServerUnreachable } from './errors.ts';
import { randomId } from './random-id.ts';
import { retry } from './retry.ts';
import {
  type Input,
  type ListField,
  methodOf,
  type Parts,
  pathOf,
  type ReadRoute,
  type Reply,
  type Route,
} from './routes.ts';
import { type ServerEvent, serverEvents } from './server-events.ts';
import { fetchTransport, type HttpResponse, type Transport, type Upload } from './transport.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
/** Long enough for a load balancer to choose another replica, and short enough not to keep anyone waiting. */
const READ_RETRY_MS = 2000;
const MAX_PAGES = 1000;
const MAX_REPLY_LENGTH = 64 * 1024 * 1024;

/** For calls that answer only when a job on a host has finished. */
export const HOST_WORK = { timeoutMs: 15 * 60_000 };

export interface ClientOptions extends Server {
  /** Without one, a browser sends its cookie. */
  token?: string;
  transport?: Transport;
  /** Called when a call has been retried for long enough to be noticed. */
  onDelay?: (message: string) => void;
  /** Makes the error for a 401, for a caller that knows where its token came from. */
  tokenRefused?: (why: string) => DroverError;
}

export interface CallOptions {
  /** For each attempt, the reading of its reply included. */
  timeoutMs?: number;
  signal?: AbortSignal;
  upload?: Upload;
  /** Retries a read for as long as a write, if the server was reachable before. */
  keepTrying?: boolean;
  /** The default is a new key for each call. */
  idempotencyKey?: string;
  /** For a POST that is safe to run twice. It is sent without a key, since a replayed answer would lack its secrets. */
  isHarmless?: boolean;
  /** An error status that comes with the route's usual reply, and so is not thrown. */
  acceptedStatus?: number;
}

export interface SendOptions extends CallOptions {
  /** The text of a JSON body. */
  json?: string;
  accept?: string;
}

/** A route that needs no input may be called without any. */
type Arguments<Of extends Route> =
  [Input<Of> & CallOptions] | (object extends Input<Of> ? [] : never);

function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

async function* decoded(chunks: HttpResponse['body']): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  for await (const chunk of chunks) yield decoder.decode(chunk, { stream: true });
}

function isOutage(error: unknown): boolean {
  return error instanceof ServerUnreachable || hasCode(error, 'store_unavailable');
}

/** Calls `/v1`, from Node or a browser. It throws only DroverErrors. */
export class Client {
  #wasReached = false;

  constructor(readonly options: ClientOptions) {}

  /** Calls a route, as in `request('GET /v1/hosts/{name}', { params: { name } })`. */
  async request<Of extends Route>(route: Of, ...[input]: Arguments<Of>): Promise<Reply<Of>> {
    return (await this.#call(route, (input ?? {}) as Parts)).reply as Reply<Of>;
  }

  /** Sends and returns JSON as text, in which a 64-bit integer stays exact. */
  async requestVerbatim(route: Route, json: string, options: CallOptions): Promise<string> {
    return (await this.#call(route, { ...options, json })).text;
  }

  /** Every item of a list, however many pages it takes. */
  async list<Of extends ReadRoute, Field extends ListField<Of>>(
    route: Of,
    field: Field,
    ...[input]: Arguments<Of>
  ): Promise<Reply<Of>[Field]> {
    const given = input as Parts | undefined;
    const items: unknown[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const query = { ...given?.query, ...(cursor && { cursor }) };
      const page = (await this.#call(route, { ...given, query })).reply as Reply<Of>;
      items.push(...(page[field] as unknown[]));
      cursor = (page as { nextCursor?: string }).nextCursor;
      if (!cursor) return items as Reply<Of>[Field];
    }
    throw notDrover(this.options, `a list of over ${MAX_PAGES} pages`);
  }

  /** A reply that is text, as it arrives. It is not retried once it has begun. */
  text<Of extends ReadRoute>(route: Of, ...[input]: Arguments<Of>): AsyncGenerator<string> {
    return this.#stream(route, (input ?? {}) as Parts);
  }

  /** Server-sent events, heartbeats included. A stream is not reopened once it has begun. */
  events<Of extends ReadRoute>(route: Of, ...[input]: Arguments<Of>): AsyncGenerator<ServerEvent> {
    return serverEvents(this.#stream(route, { ...(input as Parts), accept: 'text/event-stream' }));
  }

  /**
   * One attempt at any path. It resolves when a successful response begins, and the connection is
   * held until the body has been read or abandoned.
   */
  async send(method: Method, path: string, options: SendOptions = {}): Promise<HttpResponse> {
    const { json, upload, idempotencyKey, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    const { url, transport = fetchTransport, tokenRefused } = this.options;
    const isWrite = idempotencyKey !== undefined;
    const stop = new AbortController();
    let [wasSent, hasTimedOut] = [false, false];
    const timer = setTimeout(() => {
      hasTimedOut = true;
      stop.abort();
    }, timeoutMs);
    const close = (): void => {
      clearTimeout(timer);
      options.signal?.removeEventListener('abort', close);
      stop.abort();
    };
    options.signal?.addEventListener('abort', close);
    if (options.signal?.aborted) close();

    const fail = (error: unknown): never => {
      close();
      if (error instanceof DroverError) throw error;
      if (options.signal?.aborted) throw new DroverError('cancelled', 'It was cancelled.', '');
      const { code, message } = error as { code?: unknown; message: string };
      const cause = typeof code === 'string' ? code : message;
      const why = hasTimedOut ? `waited ${timeoutMs / 1000} s` : cause;
      throw new ServerUnreachable(this.options, why, wasSent && isWrite);
    };
    const response = await transport({
      method,
      url: url + path,
      headers: this.#headers(options),
      body: upload ?? json,
      signal: stop.signal,
      onSent: () => void (this.#wasReached = wasSent = true),
    }).catch(fail);
    const body = (async function* (): AsyncGenerator<Uint8Array> {
      try {
        yield* response.body;
      } catch (error) {
        fail(error);
      } finally {
        close();
      }
    })();

    if (response.status < 300 || response.status === options.acceptedStatus)
      return { ...response, body };
    const problem = jsonOrNothing(await this.#readAll(body));
    const error = refusalOf(this.options, response, problem, isWrite);
    throw error.code === 'unauthenticated' && tokenRefused ? tokenRefused(error.message) : error;
  }

  /** The same, read to its end. `reply` is undefined for a 204. */
  async sendAndRead(
    method: Method,
    path: string,
    options: SendOptions = {},
  ): Promise<{ text: string; reply: unknown }> {
    const { status, body } = await this.send(method, path, options);
    const text = await this.#readAll(body);
    const reply = jsonOrNothing(text);
    if (status === 204 || isObject(reply)) return { text, reply };
    throw notDrover(this.options, `HTTP ${status}`);
  }

  #headers({ json, upload, accept, idempotencyKey }: SendOptions): Record<string, string> {
    const { token } = this.options;
    return {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(accept && { accept }),
      ...(idempotencyKey !== undefined && { 'idempotency-key': idempotencyKey }),
      ...(json && { 'content-type': 'application/json' }),
      ...(upload && { 'content-type': 'application/octet-stream' }),
    };
  }

  async #readAll(body: HttpResponse['body']): Promise<string> {
    let whole = '';
    for await (const text of decoded(body)) {
      whole += text;
      if (whole.length > MAX_REPLY_LENGTH) throw notDrover(this.options, 'over 64 MiB');
    }
    return whole;
  }

  async *#stream(route: Route, call: Parts & SendOptions): AsyncGenerator<string> {
    const path = pathOf(route, call);
    const { body } = await this.#withRetries(() => this.send('GET', path, call), call);
    yield* decoded(body);
  }

  /** Every attempt at a write carries one key, so the server acts on at most one of them. */
  #call(route: Route, call: Parts & SendOptions): Promise<{ text: string; reply: unknown }> {
    const [method, path] = [methodOf(route), pathOf(route, call)];
    const isWrite = method !== 'GET' && !call.isHarmless;
    const options = {
      json: call.body === undefined ? undefined : JSON.stringify(call.body),
      keepTrying: method !== 'GET',
      ...call,
      idempotencyKey: isWrite ? (call.idempotencyKey ?? randomId()) : undefined,
    };
    return this.#withRetries(() => this.sendAndRead(method, path, options), options);
  }

  /** The one retry policy. A server that was never reached is not waited for. */
  async #withRetries<Result>(
    send: () => Promise<Result>,
    { keepTrying, signal, timeoutMs = DEFAULT_TIMEOUT_MS }: CallOptions,
  ): Promise<Result> {
    const start = performance.now();
    let inDoubt: unknown;
    const attempt = (): Promise<Result> =>
      send().catch((error: unknown) => {
        if (hasCode(error, 'outcome_unknown')) inDoubt = error;
        throw error;
      });
    const shouldRetry = (error: unknown): boolean => {
      if (hasCode(error, 'too_many_requests')) return true;
      const hasTime = keepTrying || performance.now() - start < READ_RETRY_MS;
      return hasTime && this.#wasReached && isOutage(error);
    };
    const options = { signal, onDelay: this.options.onDelay };
    try {
      return await retry(
        () => retry(attempt, shouldRetry, options),
        (error) => hasCode(error, 'request_in_progress'),
        { ...options, forMs: timeoutMs },
      );
    } catch (error) {
      // An earlier attempt may have run, even if the last one certainly did not.
      throw inDoubt && shouldRetry(error) ? inDoubt : error;
    }
  }
}
