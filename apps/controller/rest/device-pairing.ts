import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { claimPairing } from '#access/pairing';
import { CLOSED, patterned } from '#api/common';
import { DroverError } from '#api/error';
import type { Services } from '#controller/services';
import type { Api } from './api.ts';
import { sendProblem, toProblem, writeProblem } from './problems.ts';

const MAX_BODY_BYTES = 1024;
const BODY_TIMEOUT_MS = 5_000;

const ClaimBody = Type.Object(
  {
    invitation: patterned('^[0-9a-f]{48}$', 'takes 48 lowercase hex digits'),
    publicKey: patterned('^[0-9a-f]{64}$', 'takes 64 lowercase hex digits'),
    client: patterned('^[ -~]{1,48}$', 'takes 1 to 48 printable ASCII characters'),
  },
  CLOSED,
);

function sendTimeout(reply: FastifyReply): void {
  const message = `The body did not arrive within ${BODY_TIMEOUT_MS / 1000} s.`;
  const problem = toProblem(
    new DroverError('timed_out', message, 'Try again.'),
    reply.request.id,
    408,
  );
  writeProblem(reply.header('connection', 'close'), problem);
}

function errorHandler(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  if (error.statusCode !== 413) return sendProblem(error, request, reply);
  const message = `A claim may be at most ${MAX_BODY_BYTES} bytes.`;
  sendProblem(new DroverError('too_large', message, 'Send less.'), request, reply);
}

/** Where a device that has no token yet polls for one. */
export function devicePairingRoute(app: Api, { db }: Pick<Services, 'db'>): void {
  app.post(
    '/api/device-pairing',
    {
      schema: { body: ClaimBody },
      bodyLimit: MAX_BODY_BYTES,
      errorHandler,
      async onRequest({ headers, raw }, reply) {
        reply.header('cache-control', 'no-store');
        if (headers.origin !== undefined) {
          const next = 'Claim the invitation from the device itself.';
          throw new DroverError('forbidden', 'A web page may not claim an invitation.', next);
        }
        const timer = setTimeout(() => {
          if (!raw.complete && !reply.sent) sendTimeout(reply);
        }, BODY_TIMEOUT_MS);
        reply.raw.once('close', () => clearTimeout(timer));
      },
    },
    ({ body }) => claimPairing(db, body),
  );
}
