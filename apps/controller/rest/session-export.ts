import type { FastifyReply } from 'fastify';
import { Type } from 'typebox';
import { readerOf } from '#access/share-secrets';
import { DroverError } from '#api/error';
import { SessionParams } from '#api/sessions';
import { ExportQuery, SessionExport, SHARED_REF } from '#api/shares';
import { Places } from '#controller/entrance/places';
import type { Services } from '#controller/services';
import { exportSession } from '#sessions/export';
import { locate } from '#sessions/sessions';
import { type Api, described, OPEN_TO_SHARES } from './api.ts';
import { beginStream, untilDrained, whileAllowed } from './streams.ts';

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

export function exportRoute(api: Api, services: Services): void {
  const places = new Places('exports', { each: 8, all: 32 });
  api.get(
    '/sessions/:ref/export',
    {
      exposeHeadRoute: false,
      config: OPEN_TO_SHARES,
      schema: {
        ...described('exportSession', "Stream a session's whole transcript", 'read'),
        description: `A share link's secret works too, with \`${SHARED_REF}\` as the ref.`,
        params: SessionParams,
        querystring: ExportQuery,
        response: {
          200: {
            description: 'The transcript. A failure after its start cuts the connection.',
            content: {
              'application/json': { schema: SessionExport },
              'text/markdown': { schema: Type.String() },
            },
          },
        },
      },
    },
    async ({ actor, params, query: { format = 'json' } }, reply) => {
      const given = (params.ref === SHARED_REF && actor.share?.ref) || params.ref;
      const { host, ref } = await locate(services, readerOf(actor, given), given);
      const signal = whileAllowed(services, reply, host);
      const leave = places.take(actor);
      try {
        const pieces = await exportSession(services.relay, actor, { ref, format, signal });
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
    },
  );
}
