import type { Problem } from '#api/common';
import { DroverError, hasCode } from '#api/error';
// oxlint-disable-next-line no-restricted-imports -- Only types, generated from openapi.json.
import type { Routes } from '#cli/client/routes.generated';

const READ_TIMEOUT_MS = 60_000;
/** A write may answer only when a job on a host has finished. */
const WRITE_TIMEOUT_MS = 15 * 60_000;
const RESEND_FOR_MS = 20_000;
const RESEND_EVERY_MS = 1000;
const MAX_PAGES = 100;

export type Route = keyof Routes;
export type ReadRoute = Extract<Route, `GET ${string}`>;
export type Reply<Of extends Route> = Routes[Of] extends { reply: infer Given } ? Given : void;
export type Input<Of extends Route> = Omit<Routes[Of], 'reply'>;
export type ListField<Of extends Route> = Exclude<keyof Reply<Of>, 'nextCursor'>;

export interface Parts {
  params?: Record<string, string | number>;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
}

interface CallOptions {
  signal?: AbortSignal;
  /** Sent in place of the cookie. */
  bearer?: string;
}

/** No replica answered. */
export class Unreachable extends DroverError {
  constructor() {
    super('store_unavailable', 'Drover cannot be reached.', 'Check your connection.');
  }
}

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

export function urlOf(route: Route, { params = {}, query = {} }: Parts = {}): string {
  const path = route
    .slice(route.indexOf(' ') + 1)
    .replace(/\{(\w+)\}/g, (_, name: string) => encodeURIComponent(params[name] ?? ''));
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== '') search.set(name, String(value));
  }
  return search.size > 0 ? `${path}?${search}` : path;
}

/** The error that a refusal stands for. One that is not Drover's own comes from a proxy. */
export function refusalOf(status: number, text: string): DroverError {
  let problem: Partial<Problem> | undefined;
  try {
    problem = JSON.parse(text) as Partial<Problem>;
  } catch {
    problem = undefined;
  }
  if (problem?.code && problem.detail) {
    return new DroverError(problem.code, problem.detail, problem.next ?? '', problem.data);
  }
  if ([502, 503, 504].includes(status)) return new Unreachable();
  const next = 'Check the proxy in front of Drover.';
  return new DroverError('invalid_request', `The request was refused with HTTP ${status}.`, next);
}

/** `fetch`, which throws a DroverError for anything but success. */
export async function send(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch(() => undefined);
  if (!response) throw new Unreachable();
  if (response.ok) return response;
  throw refusalOf(response.status, await response.text().catch(() => ''));
}

async function callOnce(
  route: Route,
  parts: Parts,
  { signal, bearer }: CallOptions,
  key?: string,
): Promise<unknown> {
  const deadline = AbortSignal.timeout(key ? WRITE_TIMEOUT_MS : READ_TIMEOUT_MS);
  const response = await send(urlOf(route, parts), {
    method: route.split(' ')[0],
    headers: {
      accept: 'application/json',
      ...(parts.body !== undefined && { 'content-type': 'application/json' }),
      ...(key && { 'idempotency-key': key }),
      ...(bearer && { authorization: `Bearer ${bearer}` }),
    },
    body: parts.body === undefined ? undefined : JSON.stringify(parts.body),
    signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
  });
  if (response.status === 204) return undefined;
  return response.json().catch(() => Promise.reject(new Unreachable()));
}

/** Every attempt carries one key, so Drover acts on at most one of them. */
async function write(route: Route, parts: Parts, options: CallOptions): Promise<unknown> {
  const key = randomId();
  const deadline = Date.now() + WRITE_TIMEOUT_MS;
  let silentSince: number | undefined;
  while (Date.now() < deadline && !options.signal?.aborted) {
    try {
      return await callOnce(route, parts, options, key);
    } catch (error) {
      if (hasCode(error, 'request_in_progress')) silentSince = undefined;
      else if (!(error instanceof Unreachable)) throw error;
      else if (Date.now() - (silentSince ??= Date.now()) > RESEND_FOR_MS) break;
    }
    await pause(RESEND_EVERY_MS);
  }
  const next = 'It may have taken effect: check before you try again.';
  throw new DroverError('outcome_unknown', 'Drover did not answer.', next);
}

/** Calls a route of openapi.json, as in `api('GET /v1/hosts/{name}', { params: { name } })`. */
export function api<Of extends Route>(
  route: Of,
  input: Input<Of>,
  options: CallOptions = {},
): Promise<Reply<Of>> {
  const call = route.startsWith('GET ') ? callOnce : write;
  return call(route, input as Parts, options) as Promise<Reply<Of>>;
}

/** Every item of a list, over up to 100 pages. */
export async function apiList<Of extends ReadRoute, Field extends ListField<Of>>(
  route: Of,
  field: Field,
  input: Input<Of>,
  options: CallOptions = {},
): Promise<Reply<Of>[Field]> {
  const parts = input as Parts;
  const items: unknown[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await callOnce(route, { ...parts, query: { ...parts.query, cursor } }, options);
    items.push(...((page as Reply<Of>)[field] as unknown[]));
    cursor = (page as { nextCursor?: string }).nextCursor;
    if (!cursor) return items as Reply<Of>[Field];
  }
  throw new DroverError('too_large', `The list has over ${MAX_PAGES} pages.`, 'Narrow it.');
}
