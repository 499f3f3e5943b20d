import { once } from 'node:events';
import type { OutgoingHttpHeaders } from 'node:http';
import type { FastifyReply } from 'fastify';
import { canSee } from '#api/actor';
import { DroverError } from '#api/error';
import { ConnectionLimiter } from '#controller/auth/connection-limiter';
import type { Services } from '#controller/services';
import { hostNotFound } from '#hosts/hosts';

const HEARTBEAT_MS = 15_000;
const STALL_MS = 30_000;

type Guards = Pick<Services, 'tokenRechecker' | 'hostCache' | 'draining'>;

const heldOpen = new ConnectionLimiter('streams and waits', { each: 5_000, all: 10_000 });

/**
 * For an answer that stays open. It aborts when the caller leaves, its token ends, `host` leaves
 * its selector or the replica stops. The reason is a DroverError, unless the caller left.
 */
export function whileAllowed(
  { tokenRechecker, hostCache, draining }: Guards,
  reply: FastifyReply,
  host?: string,
): AbortSignal {
  const { actor, releaseCall } = reply.request;
  releaseCall?.();
  if (reply.raw.destroyed) return AbortSignal.abort();
  if (draining.signal.aborted) return draining.signal;
  const givePlaceBack = heldOpen.take(actor);
  const allowed = new AbortController();
  const onDrain = (): void => allowed.abort(draining.signal.reason);
  draining.signal.addEventListener('abort', onDrain);
  const stops = [
    givePlaceBack,
    () => draining.signal.removeEventListener('abort', onDrain),
    tokenRechecker.watch(actor, (reason) => allowed.abort(reason)),
    hostCache.onRefresh(() => {
      if (host === undefined || canSee(actor, hostCache.get(host)?.labels ?? {})) return;
      allowed.abort(hostNotFound(host));
    }),
  ];
  reply.raw.once('close', () => {
    for (const stop of stops) stop();
    allowed.abort();
  });
  return allowed.signal;
}

/** Takes the response from Fastify, with the headers that its hooks have set. */
export function beginStream(reply: FastifyReply, contentType: string): FastifyReply['raw'] {
  reply.hijack();
  const headers = {
    ...(reply.getHeaders() as OutgoingHttpHeaders),
    'content-type': contentType,
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
    // nginx would hold the stream back.
    'x-accel-buffering': 'no',
  };
  reply.raw.writeHead(200, headers).flushHeaders();
  return reply.raw;
}

/** Drops a reader that takes nothing for `stallMs`. */
export async function untilDrained(
  response: FastifyReply['raw'],
  stallMs: number,
  signal: AbortSignal,
): Promise<void> {
  const timer = setTimeout(() => response.destroy(), stallMs).unref();
  await once(response, 'drain', { signal });
  clearTimeout(timer);
}

export interface ServerEvent {
  id?: string;
  /** One line, and never a host's text. */
  event?: string;
  /** JSON text. An event without it only moves the reader's `Last-Event-ID`. */
  data?: string;
}

function frame({ id, event, data }: ServerEvent): string {
  const lines = [
    ...(id === undefined ? [] : [`id: ${id}`]),
    ...(event === undefined ? [] : [`event: ${event}`]),
    ...(data?.split(/\r\n?|\n/).map((line) => `data: ${line}`) ?? []),
  ];
  return `${lines.join('\n')}\n\n`;
}

/**
 * Sends server-sent events until `events` ends, which it must when `signal` aborts. A DroverError
 * from either goes out as a last `error` event. A reader that takes nothing for 30 s is dropped.
 */
export async function sendEvents(
  reply: FastifyReply,
  signal: AbortSignal,
  events: AsyncIterable<ServerEvent>,
): Promise<void> {
  const response = beginStream(reply, 'text/event-stream');
  response.write(':\n\n');
  const heartbeat = setInterval(() => response.write(':\n\n'), HEARTBEAT_MS);

  try {
    for await (const event of events) {
      signal.throwIfAborted();
      if (!response.write(frame(event))) await untilDrained(response, STALL_MS, signal);
    }
    signal.throwIfAborted();
  } catch (error) {
    const cause: unknown = signal.aborted ? signal.reason : error;
    if (cause instanceof DroverError) {
      response.write(frame({ event: 'error', data: JSON.stringify(cause) }));
    } else if (!signal.aborted) {
      reply.log.error({ err: error }, 'a stream failed');
      // A clean end would make the stream look complete.
      response.destroy();
    }
  } finally {
    clearInterval(heartbeat);
    response.end();
  }
}
