import type { FastifyReply } from 'fastify';
import { readerOf } from '#access/share-secrets';
import { SHARED_REF } from '#api/constants';
import { DroverError } from '#api/error';
import type { Routes } from '#api/routes/index';
import { ConnectionLimiter } from '#controller/auth/connection-limiter';
import type { Handler } from '#controller/rest/serve';
import { beginStream, untilDrained, whileAllowed } from '#controller/rest/streams';
import type { Services } from '#controller/services';
import { exportSession } from '#sessions/export';
import { currentTime } from '#store/values';
import { locate } from '#sessions/sessions';

const STALL_MS = 60_000;
const FILES = {
  json: { type: 'application/json', extension: 'json' },
  markdown: { type: 'text/markdown; charset=utf-8', extension: 'md' },
};

/** Once the answer has begun, cutting it short is the only way to say that it failed. */
async function sendWhole(
  reply: FastifyReply,
  type: string,
  pieces: AsyncIterable<string>,
  signal: AbortSignal,
): Promise<void> {
  const response = beginStream(reply, type);
  signal.addEventListener('abort', () => response.writableEnded || response.destroy());
  try {
    for await (const piece of pieces) {
      signal.throwIfAborted();
      if (!response.write(piece)) await untilDrained(response, STALL_MS, signal);
    }
    response.end();
  } catch (err) {
    response.destroy();
    if (signal.aborted) return;
    reply.log[err instanceof DroverError ? 'warn' : 'error']({ err }, 'an export was cut short');
  }
}

export function exportHandler(
  services: Services,
): Handler<Routes['GET /v1/sessions/{ref}/export']> {
  const limiter = new ConnectionLimiter('exports', { each: 8, all: 32 });
  return async ({ actor, params, query: { format = 'json' } }, reply) => {
    const given = (params.ref === SHARED_REF && actor.share?.ref) || params.ref;
    const { host, ref } = await locate(services, readerOf(actor, given), given);
    const signal = whileAllowed(services, reply, host);
    const leave = limiter.take(actor);
    try {
      const now = await currentTime(services.db);
      const pieces = await exportSession(services.relay, actor, { ref, format, now, signal });
      const { type, extension } = FILES[format];
      const name = `${ref.replace(':', '-')}.${extension}`;
      reply.header('content-disposition', `attachment; filename="${name}"`);
      await sendWhole(reply, type, pieces, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
      if (signal.reason instanceof DroverError) throw signal.reason;
    } finally {
      leave();
    }
  };
}
