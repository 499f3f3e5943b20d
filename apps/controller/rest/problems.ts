import { randomUUID } from 'node:crypto';
import { maxHeaderSize, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import type { Problem } from '#api/common';
import { DroverError, ERRORS, internalError, invalidRequest } from '#api/error';

export const MAX_BODY_BYTES = 1024 * 1024;

export function toProblem(
  { code, message, next, data }: DroverError,
  requestId: string,
  status: number = ERRORS[code].status,
): Problem {
  return {
    type: 'about:blank',
    title: STATUS_CODES[status] ?? '',
    status,
    code,
    detail: message,
    next,
    data,
    requestId,
  };
}

/** The `Retry-After` of a problem that passes by itself. */
export function retryAfter({ status, data }: Problem): number | undefined {
  if (Number.isSafeInteger(data?.retryAfterSec)) return data?.retryAfterSec as number;
  return status === 503 || status === 429 ? 1 : undefined;
}

function classify(error: FastifyError, { log, routeOptions }: FastifyRequest): DroverError {
  if (error instanceof DroverError) return error;
  if (error.statusCode === 413) {
    return new DroverError(
      'too_large',
      `A JSON body may be at most ${routeOptions.bodyLimit} bytes.`,
      'Send less.',
    );
  }
  if (error.statusCode === 415) {
    const next = 'Send application/json, or application/octet-stream for a release.';
    return invalidRequest('This route does not take that Content-Type.', next);
  }
  if (error.code === 'ECONNRESET') return invalidRequest('The request was cut short.');
  if (error.statusCode && error.statusCode < 500) return invalidRequest(`${error.message}.`);
  log.error({ err: error }, 'a request failed');
  return internalError();
}

export function writeProblem(reply: FastifyReply, problem: Problem): void {
  reply.code(problem.status).type('application/problem+json').send(JSON.stringify(problem));
}

/** Sends every REST error. */
export function sendProblem(
  error: FastifyError,
  request: FastifyRequest,
  reply: FastifyReply,
): void {
  const problem = toProblem(classify(error, request), request.id);
  if (problem.status === 401) reply.header('www-authenticate', 'Bearer');
  const waitSec = retryAfter(problem);
  if (waitSec) reply.header('retry-after', waitSec);
  writeProblem(reply, problem);
}

/** For a request that never reaches a route. */
export function refuseSocket(socket: Duplex, error: DroverError, status?: number): void {
  const problem = toProblem(error, randomUUID(), status);
  const body = JSON.stringify(problem);
  const waitSec = retryAfter(problem);
  const head = [
    `HTTP/1.1 ${problem.status} ${problem.title}`,
    'Content-Type: application/problem+json',
    `Content-Length: ${Buffer.byteLength(body)}`,
    'Connection: close',
    ...(waitSec ? [`Retry-After: ${waitSec}`] : []),
  ];
  socket.end(`${head.join('\r\n')}\r\n\r\n${body}`, () => socket.destroy());
}

/** For what Node's HTTP parser gave up on. */
export function refuseUnreadable({ code }: NodeJS.ErrnoException, socket: Duplex): void {
  if (!socket.writable) {
    socket.destroy();
  } else if (code === 'HPE_HEADER_OVERFLOW') {
    const message = `A request's URL and headers may be at most ${maxHeaderSize} bytes.`;
    refuseSocket(
      socket,
      new DroverError('too_large', message, "Clear this site's cookies, or send less."),
      431,
    );
  } else if (code === 'ERR_HTTP_REQUEST_TIMEOUT') {
    refuseSocket(
      socket,
      invalidRequest('The request took too long to arrive.', 'Send it again.'),
      408,
    );
  } else {
    refuseSocket(
      socket,
      invalidRequest(
        'The request is not HTTP/1.1.',
        'Use an http:// address, or a TLS proxy for https://.',
      ),
    );
  }
}
