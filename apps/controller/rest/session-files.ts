import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';

import { DroverError, hasCode, invalidRequest } from '#api/error';
import { NoReply, WireCode, WireError } from '#appwire/errors';
import type { Services } from '#controller/services';
import { InconsistentFile } from '#relay/files';
import { SharedImages } from '#sessions/shared-images';
import type { Api } from './api.ts';
import { sendProblem, toProblem, writeProblem } from './problems.ts';
import { requireCaller } from './sign-in.ts';

/** A file that has a NUL this early is not text. */
const SNIFF_BYTES = 8 * 1024;

/** The bytes are a host's. Whatever they hold, a browser must not run them on this origin. */
const INERT = {
  'x-content-type-options': 'nosniff',
  'content-security-policy': "default-src 'none'; sandbox",
  vary: 'Authorization, Cookie',
};

const FileQuery = Type.Object({
  session: Type.Optional(Type.String({ maxLength: 1024 })),
  path: Type.Optional(Type.String({ maxLength: 4096 })),
  format: Type.Optional(Type.String({ maxLength: 64 })),
});

type Kind = 'image' | 'document';

function missing(what: string): DroverError {
  return new DroverError(
    'not_found',
    `There is no such ${what}.`,
    'Check the session and the path.',
  );
}

function hostRefusal(error: WireError, kind: Kind): [number, DroverError] {
  const said = `The host said: ${error.message.slice(0, 500)}.`;
  if (error.info === 'resourceNotFound') return [404, missing(kind)];
  if (kind === 'document' && error.info === 'pathOutsideSession') {
    return [403, new DroverError('forbidden', said, "Name a file inside the session's directory.")];
  }
  if (kind === 'document' && error.code === WireCode.methodNotFound) {
    return [
      501,
      new DroverError(
        'host_unsupported',
        "This host's hub serves no documents.",
        'Deploy a newer one.',
      ),
    ];
  }
  if (kind === 'image' && error.code === WireCode.invalidParams) return [400, invalidRequest(said)];
  return [503, new DroverError('hub_unavailable', said, 'Try again.')];
}

/** The statuses that Evener's clients expect here. Undefined where the usual one is right. */
function failureOf(error: unknown, kind: Kind): [number, DroverError] | undefined {
  if (error instanceof WireError) return hostRefusal(error, kind);
  if (error instanceof InconsistentFile) {
    const message = `The host sent a bad ${kind}: ${error.message}.`;
    return [502, new DroverError('hub_unavailable', message, "Check that host's hub.")];
  }
  if (error instanceof NoReply) {
    return [
      503,
      new DroverError(
        'hub_unavailable',
        `The host did not answer: ${error.message}.`,
        'Try again.',
      ),
    ];
  }
  const isCallers = hasCode(
    error,
    'invalid_request',
    'unauthenticated',
    'forbidden',
    'not_found',
    'host_not_found',
  );
  const isRateLimited = error instanceof DroverError && error.data?.retryAfterSec !== undefined;
  return error instanceof DroverError && !isCallers && !isRateLimited ? [503, error] : undefined;
}

function optionsFor(kind: Kind): { errorHandler: typeof sendProblem } {
  return {
    errorHandler(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
      const [status, cause] = failureOf(error, kind) ?? [];
      if (!status || !cause) return sendProblem(error, request, reply);
      writeProblem(reply.headers(INERT), toProblem(cause, request.id, status));
    },
  };
}

function sendFile(
  reply: FastifyReply,
  data: Buffer,
  type: string,
  caching: string,
  hash?: string,
): FastifyReply {
  // A copy in a cache would outlive the link that fetched it.
  if (reply.request.actor.share) caching = 'private, no-cache';
  // A shared cache must never store a renewed cookie with the file.
  reply.headers({ ...INERT, 'cache-control': caching }).removeHeader('set-cookie');
  if (!hash) return reply.type(type).send(data);
  const etag = `"${hash}"`;
  const held = (reply.request.headers['if-none-match'] ?? '').split(',');
  const isHeld = held.some((tag) => [etag, `W/${etag}`, '*'].includes(tag.trim()));
  reply.header('etag', etag);
  return isHeld ? reply.code(304).send() : reply.type(type).send(data);
}

/** Images and documents of sessions, at the paths where a hub serves its own. */
export function sessionFileRoutes(app: Api, services: Services): void {
  const { files } = services.relay;
  const shared = new SharedImages(services.relay);
  const onRequest = requireCaller(services);
  const config = { access: { admitsShares: true } } as const;
  const byPath = { querystring: FileQuery };
  const byHash = { params: Type.Object({ ref: Type.String(), sha: Type.String() }) };

  app.get(
    '/s/:ref/images/:sha',
    { schema: byHash, onRequest, config, ...optionsFor('image') },
    async (request, reply) => {
      const { actor } = request;
      const { ref, sha } = request.params;
      if (!/^[\da-f]{64}$/.test(sha)) throw missing('image');
      const { data, mediaType } = await (actor.share ? shared : files).image(actor, ref, { sha });
      return sendFile(reply, data, mediaType, 'public, max-age=86400, immutable', sha);
    },
  );

  app.get(
    '/doc/image',
    { schema: byPath, onRequest, config, ...optionsFor('image') },
    async (request, reply) => {
      const { actor } = request;
      const { session = '', path } = request.query;
      if (!path) throw missing('image');
      const { data, mediaType, sha } = await (actor.share ? shared : files).image(actor, session, {
        path,
      });
      return sendFile(reply, data, mediaType, 'private, max-age=60', sha);
    },
  );

  app.get(
    '/doc/file',
    { schema: byPath, onRequest, ...optionsFor('document') },
    async (request, reply) => {
      const { actor } = request;
      const { session = '', path, format } = request.query;
      if (format !== 'raw')
        throw invalidRequest('A document is served only raw.', 'Add format=raw.');
      if (!path) throw missing('document');
      const { data, totalSize, revision, modifiedAt } = await files.document(actor, session, path);
      if (modifiedAt) reply.header('x-doc-modified-at', modifiedAt);
      if (totalSize > data.length)
        reply.headers({ 'x-doc-truncated': 'true', 'x-doc-total-size': totalSize });
      const isText = !data.subarray(0, SNIFF_BYTES).includes(0);
      const type = isText ? 'text/plain; charset=utf-8' : 'application/octet-stream';
      return sendFile(reply, data, type, 'private, no-cache', revision);
    },
  );
}
