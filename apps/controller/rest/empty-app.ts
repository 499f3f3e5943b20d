import { randomUUID } from 'node:crypto';
import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox';
import {
  fastify,
  type FastifyBaseLogger,
  type FastifySchemaCompiler,
  LogController,
} from 'fastify';
import type { Logger } from 'pino';
import type { TSchema } from 'typebox';
import { Compile, type Validator } from 'typebox/compile';
import { Value } from 'typebox/value';
import { schemaError } from '#api/common';
import { DroverError } from '#api/error';
import type { Services } from '#controller/services';
import type { Api } from './api.ts';
import { checkJsonBounds } from './json-bounds.ts';
import { MAX_BODY_BYTES, refuseUnreadable, sendProblem } from './problems.ts';

const REQUEST_TIMEOUT_MS = 60 * 60_000;
const CLOSE_GRACE_MS = 8_000;

const compileValidator: FastifySchemaCompiler<TSchema> = ({ schema, httpPart = 'request' }) => {
  let compiled: Validator | undefined;
  return (given) => {
    // Compiling every route's schemas at the start would delay it.
    compiled ??= Compile(schema);
    const value = httpPart === 'body' ? given : Value.Convert(schema, given);
    return compiled.Check(value) ? { value } : { error: schemaError(schema, httpPart, value) };
  };
};

/** What every listener has: request ids, limits and error handling. `whereElse` is the next step after a 404. */
export function emptyApp(services: Services, log: Logger, whereElse: string): Api {
  const app = fastify({
    loggerInstance: log as FastifyBaseLogger,
    logController: new LogController({ disableRequestLogging: true }),
    genReqId: () => randomUUID(),
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 1024 },
    clientErrorHandler: refuseUnreadable,
    frameworkErrors: sendProblem,
  })
    .withTypeProvider<TypeBoxTypeProvider>()
    .setValidatorCompiler(compileValidator)
    .setErrorHandler(sendProblem);

  const parseJson = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>(
    'application/json',
    { parseAs: 'string' },
    (request, body, done) => {
      if (body === '') done(null, undefined);
      else checkJsonBounds(body).then(() => parseJson(request, body, done), done);
    },
  );
  app.setNotFoundHandler((request) => {
    const message = `There is no route ${request.method} ${request.url.split('?')[0]?.slice(0, 200)}.`;
    throw new DroverError('not_found', message, whereElse);
  });
  app.decorateRequest('actor');
  app.addHook('onRequest', async (request, reply) => {
    reply.header('x-request-id', request.id);
  });
  app.addHook('preClose', async () => {
    const next = 'Connect again.';
    services.draining.abort(
      new DroverError('store_unavailable', 'This replica is stopping.', next),
    );
    setTimeout(() => app.server.closeAllConnections(), CLOSE_GRACE_MS).unref();
  });
  return app;
}
