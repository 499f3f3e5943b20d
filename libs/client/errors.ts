// Turns what went wrong with an HTTP request into Drover's one error type.
import type { Problem } from '#api/common';
import { DroverError, invalidRequest } from '#api/error';
import { isObject } from '#appwire/protocol';
import type { HttpResponse } from './transport.ts';

/** What a load balancer says for a replica that is not there. */
const GATEWAY_STATUSES = [502, 503, 504];

export interface Server {
  /** The URL of a replica, or of a load balancer in front of several. Without a final slash. */
  url: string;
  /** Next steps that depend on how the caller configured the server's address. */
  advice?: { unreachable: string; notDrover: string };
}

/** The server could not be reached, or went away before it answered. */
export class ServerUnreachable extends DroverError {
  constructor({ url, advice }: Server, cause: string, mayHaveActed: boolean = false) {
    super(
      mayHaveActed ? 'outcome_unknown' : 'store_unavailable',
      `No answer from Drover at ${url} (${cause}).`,
      mayHaveActed
        ? 'The request may have taken effect. Check that before you repeat it.'
        : (advice?.unreachable ?? 'Check your connection.'),
    );
  }
}

export function notDrover({ url, advice }: Server, what: string): DroverError {
  const next = advice?.notDrover ?? 'Check the proxy in front of Drover.';
  return invalidRequest(`The answer from ${url} is not Drover's (${what}).`, next);
}

/** Reads `Retry-After`, which a proxy may give as a date. */
function secondsOf(retryAfter: string = ''): { retryAfterSec?: number } {
  const seconds = /^\d+$/.test(retryAfter)
    ? Number(retryAfter)
    : (Date.parse(retryAfter) - Date.now()) / 1000;
  return seconds > 0 ? { retryAfterSec: Math.ceil(seconds) } : {};
}

/** For a 429 whose body is not at hand, or not Drover's. */
export function tooManyRequests({ url }: Server, retryAfter: string | undefined): DroverError {
  const { retryAfterSec = 1 } = secondsOf(retryAfter);
  const message = `Drover at ${url} has had too many requests.`;
  const next = `Try again in ${retryAfterSec} s.`;
  return new DroverError('too_many_requests', message, next, { retryAfterSec });
}

/** The error that a response stands for. `body` is undefined if it was not JSON. */
export function refusalOf(
  server: Server,
  { status, header }: Omit<HttpResponse, 'body'>,
  body: unknown,
  isWrite: boolean,
): DroverError {
  if (isObject(body) && typeof body.detail === 'string' && typeof body.next === 'string') {
    const { code, detail, next, data, requestId } = body as Problem;
    if (code === 'timed_out' && isWrite) return new DroverError('outcome_unknown', detail, next);
    const where = code === 'internal' ? ` Look for request ${requestId}.` : '';
    const wait = secondsOf(header('retry-after'));
    return new DroverError(code, detail, next + where, { ...data, ...wait });
  }
  if (status === 429) return tooManyRequests(server, header('retry-after'));
  if (!GATEWAY_STATUSES.includes(status)) return notDrover(server, `HTTP ${status}`);
  return new ServerUnreachable(server, `HTTP ${status}`, isWrite);
}
