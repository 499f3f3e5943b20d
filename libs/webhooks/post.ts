import { once } from 'node:events';
import { type IncomingMessage, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { LookupFunction } from 'node:net';
import { Webhook } from 'standardwebhooks';
import { timestamp } from '#api/common';
import { explain } from '#api/error';
import type { Attempt } from '#api/webhooks';
import manifest from '#package' with { type: 'json' };
import type { Webhooks } from './context.ts';
import type { TargetGuard } from './target.ts';

const MAX_ERROR_CHARS = 500;

export interface Message {
  id: string;
  url: string;
  body: string;
  secrets: readonly string[];
  /** On the database's clock. */
  now: Date;
}

export interface Outcome extends Attempt {
  /** The endpoint's Retry-After. */
  waitMs?: number;
}

/** Reads the answer's head and hangs up: its body is neither waited for nor kept. */
async function exchange(
  guard: TargetGuard,
  { id, url: href, body, secrets, now }: Message,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const url = new URL(href);
  const addresses = await guard.addressesOf(url, signal);
  // The socket gets the addresses that were checked, so the name cannot change in between.
  const lookup: LookupFunction = (_name, { all }, done) =>
    process.nextTick(() =>
      all ? done(null, addresses) : done(null, addresses[0]?.address ?? '', addresses[0]?.family),
    );
  const headers = {
    'content-type': 'application/json',
    'user-agent': `Drover/${manifest.version}`,
    'webhook-id': id,
    'webhook-timestamp': Math.floor(now.getTime() / 1000),
    'webhook-signature': secrets.map((secret) => new Webhook(secret).sign(id, now, body)).join(' '),
  };
  const open = url.protocol === 'https:' ? httpsRequest : httpRequest;
  const request = open(url, { method: 'POST', headers, lookup, signal, agent: false });
  try {
    request.on('error', () => {}).end(body);
    return ((await once(request, 'response', { signal })) as [IncomingMessage])[0];
  } finally {
    request.destroy();
  }
}

function complaintAbout(status: number): string | undefined {
  if (status >= 200 && status < 300) return undefined;
  const isRedirect = status >= 300 && status < 400;
  return `The endpoint answered ${status}${isRedirect ? ', and Drover follows no redirect' : ''}.`;
}

function waitAskedFor(
  { headers: { 'retry-after': asked = '' } }: IncomingMessage,
  now: Date,
): number {
  return (/^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - now.getTime()) || 0;
}

/** Makes one attempt. It throws only when `stopping` aborts. */
export async function post(
  { guard, policy: { timeoutMs } }: Pick<Webhooks, 'guard' | 'policy'>,
  message: Message,
  stopping: AbortSignal,
): Promise<Outcome> {
  const [at, started] = [timestamp(message.now), performance.now()];
  const timed = (): Attempt => ({ at, ms: Math.round(performance.now() - started) });
  const ending = new AbortController();
  const end = (): void => ending.abort();
  const timer = setTimeout(end, timeoutMs);
  stopping.addEventListener('abort', end);
  try {
    const response = await exchange(guard, message, ending.signal);
    const status = response.statusCode ?? 0;
    return {
      ...timed(),
      status,
      error: complaintAbout(status),
      waitMs: waitAskedFor(response, message.now),
    };
  } catch (error) {
    stopping.throwIfAborted();
    // When every address of a name fails, the error has no message of its own.
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
    const text = ending.signal.aborted ? `No answer in ${timeoutMs / 1000} s.` : explain(cause);
    return { ...timed(), error: text.trim().slice(0, MAX_ERROR_CHARS) };
  } finally {
    clearTimeout(timer);
    stopping.removeEventListener('abort', end);
  }
}
