import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request as httpRequest } from 'node:http';
import type { Readable } from 'node:stream';
import type { Problem } from '#api/common';
import { DroverError, hasCode, invalidRequest } from '#api/error';
import { splitLines } from '#appwire/lines';
import { isObject } from '#appwire/protocol';
import type { Routes } from './routes.generated.ts';
import { retryAfter, rideOut, tooManyRequests } from './ride-out.ts';
import { authorization, findTarget, ServerAway, type Target, tokenRefused } from './target.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_PAGES = 1000;
const MAX_REPLY_BYTES = 64 * 1024 * 1024;
/** What a load balancer says for a replica that is not there. */
const GATEWAY_STATUSES = [502, 503, 504];

/** For calls that answer only when a job on a host has finished. */
export const HOST_WORK = { timeoutMs: 15 * 60_000 };

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export interface CallOptions {
  params?: Record<string, string>;
  query?: Record<string, string | number | boolean | undefined>;
  body?: object;
  /** `open` is called for each attempt. */
  upload?: { open: () => Readable; size: number };
  timeoutMs?: number;
  /** For an answer that is text, and may go on for a long time. */
  onLine?: (line: string) => void;
  /** The same for text whose lines may be too long to hold. The answer waits for each call. */
  onText?: (text: string) => Promise<void>;
  /** The media type to ask for, where a route has several. */
  accept?: string;
  /** Whether to try again while a server that was there is away. The default is: for a write. */
  persist?: boolean;
  /** The default is a new key for each call. */
  idempotencyKey?: string;
  /** For a POST that may as well run twice. It gets no key, and so never a replay without secrets. */
  isHarmless?: boolean;
}

interface Call extends CallOptions {
  /** JSON that is sent as it is. The reply is then its text too. */
  verbatim?: string;
}

export type Route = keyof Routes;
export type Reply<Of extends Route> = Routes[Of] extends { reply: infer Given } ? Given : void;
export type Input<Of extends Route> = Omit<Routes[Of], 'reply'> &
  Omit<CallOptions, 'params' | 'query' | 'body'>;
type ListRoute = Extract<Route, `GET ${string}`>;
/** A route that needs no input may be called without any. */
type InputArgument<Of extends Route> = object extends Input<Of> ? [Input<Of>?] : [Input<Of>];

/** Keeps a value to exactly one segment of a path. */
function segmentOf(value = ''): string {
  if (!/^\.{0,2}$/.test(value)) return encodeURIComponent(value);
  throw invalidRequest(`"${value}" is not a name or an id.`);
}

function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Calls `/v1`. It uses node:http because fetch gives up on any answer that takes five minutes. */
export class Rest {
  #wasReached = false;

  constructor(readonly target: Target) {}

  static async connect(): Promise<Rest> {
    return new Rest(await findTarget());
  }

  /** Calls a route of openapi.json, as in `request('GET /v1/hosts/{name}', { params: { name } })`. */
  request<Of extends Route>(route: Of, ...[input]: InputArgument<Of>): Promise<Reply<Of>> {
    return this.#send(route, (input ?? {}) as CallOptions) as Promise<Reply<Of>>;
  }

  /** Sends and returns JSON as text, in which a 64-bit integer stays exact. */
  verbatim(route: Route, json: string, options: CallOptions): Promise<string> {
    return this.#send(route, { ...options, verbatim: json }) as Promise<string>;
  }

  #send(route: Route, { params = {}, ...options }: Call): Promise<unknown> {
    const [method, template] = route.split(' ') as [Method, string];
    const filled = template.replace(/\{(\w+)\}/g, (_, name: string) => segmentOf(params[name]));
    return this.#persist(method, filled, options);
  }

  /** Every item of a list, however many pages it takes. */
  async list<Of extends ListRoute, Field extends Exclude<keyof Reply<Of>, 'nextCursor'>>(
    route: Of,
    field: Field,
    ...[input]: InputArgument<Of>
  ): Promise<Reply<Of>[Field]> {
    const given = input as CallOptions | undefined;
    const items: unknown[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const query = { ...given?.query, ...(cursor && { cursor }) };
      const page = (await this.#send(route, { ...given, query })) as Reply<Of>;
      items.push(...(page[field] as unknown[]));
      cursor = (page as { nextCursor?: string }).nextCursor;
      if (!cursor) return items as Reply<Of>[Field];
    }
    throw this.#notDrover(`a list of over ${MAX_PAGES} pages`);
  }

  /** Every attempt at a write carries one key, so the server acts on at most one of them. */
  async #persist(method: Method, route: string, options: Call): Promise<unknown> {
    const isWrite = method !== 'GET' && !options.isHarmless;
    const { persist = isWrite, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    const key = isWrite ? (options.idempotencyKey ?? randomUUID()) : undefined;
    let inDoubt: unknown;
    const attempt = (): Promise<unknown> =>
      this.#callOnce(method, route, options, key).catch((error: unknown) => {
        if (hasCode(error, 'outcome_unknown')) inDoubt = error;
        throw error;
      });
    const isPassing = (error: unknown): boolean =>
      hasCode(error, 'too_many_requests') ||
      (persist &&
        this.#wasReached &&
        (error instanceof ServerAway || hasCode(error, 'store_unavailable')));
    try {
      return await rideOut(
        () => rideOut(attempt, isPassing),
        (error) => hasCode(error, 'request_in_progress'),
        timeoutMs,
      );
    } catch (error) {
      // That the last attempt did nothing says nothing of an earlier one.
      throw inDoubt && isPassing(error) ? inDoubt : error;
    }
  }

  async #callOnce(method: Method, route: string, options: Call, key?: string): Promise<unknown> {
    const { query = {}, verbatim, upload, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    const body = verbatim ?? (options.body && JSON.stringify(options.body));
    const url = new URL(`${this.target.url}${route}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = {
      ...authorization(this.target),
      ...(options.accept && { accept: options.accept }),
      ...(key !== undefined && { 'idempotency-key': key }),
      ...(body && { 'content-type': 'application/json' }),
      ...(upload && {
        'content-type': 'application/octet-stream',
        'content-length': upload.size,
        // A server that hung up on a refused upload could reset the socket before its answer is read.
        connection: 'keep-alive',
      }),
    };
    const isWrite = key !== undefined;
    const signal = AbortSignal.timeout(timeoutMs);
    const open = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
    const request = open(url, { method, headers, signal, agent: false });
    let wasSent = false;
    request.on('finish', () => (this.#wasReached = wasSent = true));
    // A proxy that refuses an upload may hang up after its answer, which says more than EPIPE.
    request.on('error', () => {});
    const content = upload?.open();
    if (content) content.on('error', (error) => request.destroy(error)).pipe(request);
    else request.end(body);

    try {
      const [response] = (await once(request, 'response')) as [IncomingMessage];
      if (options.onLine && response.statusCode === 200) {
        const feed = splitLines(options.onLine, MAX_REPLY_BYTES);
        for await (const chunk of response as AsyncIterable<Buffer>) feed(chunk);
        return undefined;
      }
      if (options.onText && response.statusCode === 200) {
        for await (const text of response.setEncoding('utf8')) await options.onText(text as string);
        return undefined;
      }
      const text = await this.#readText(response);
      const reply = this.#interpret(response, isWrite, jsonOrNothing(text));
      return verbatim === undefined ? reply : text;
    } catch (error) {
      if (error instanceof DroverError) throw error;
      const { code, message } = error as NodeJS.ErrnoException;
      const cause = signal.aborted ? `waited ${timeoutMs / 1000} s` : (code ?? message);
      throw new ServerAway(this.target, cause, wasSent && isWrite);
    } finally {
      content?.destroy();
      request.destroy();
    }
  }

  async #readText(response: IncomingMessage): Promise<string> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > MAX_REPLY_BYTES) throw this.#notDrover(`over ${MAX_REPLY_BYTES} bytes`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  }

  #interpret(response: IncomingMessage, isWrite: boolean, reply: unknown): unknown {
    const status = response.statusCode ?? 0;
    if (status === 204 || (status < 300 && isObject(reply))) return reply;
    // /readyz says why in a 503 of its own.
    if (isObject(reply) && reply.status === 'unready') return reply;
    if (isObject(reply) && typeof reply.detail === 'string' && typeof reply.next === 'string') {
      const { code, detail, next, data, requestId } = reply as Problem;
      if (code === 'unauthenticated') throw tokenRefused(this.target, detail);
      if (code === 'timed_out' && isWrite) throw new DroverError('outcome_unknown', detail, next);
      const where = code === 'internal' ? ` Look for request ${requestId}.` : '';
      throw new DroverError(code, detail, next + where, { ...data, ...retryAfter(response) });
    }
    if (status === 429) throw tooManyRequests(this.target, response);
    if (!GATEWAY_STATUSES.includes(status)) throw this.#notDrover(`HTTP ${status}`);
    throw new ServerAway(this.target, `HTTP ${status}`, isWrite);
  }

  #notDrover(what: string): DroverError {
    const message = `The answer from ${this.target.url} is not Drover's (${what}).`;
    return invalidRequest(message, 'Check DROVER_URL, and any proxy in between.');
  }
}
