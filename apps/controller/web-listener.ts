// Evener's web client expects to own its origin, so a build of it gets a listener of its own.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import fastifyStatic from '@fastify/static';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { DroverError, explain, hasCode } from '#api/error';
import type { Api } from './rest/api.ts';
import { devicePairingRoute } from './rest/device-pairing.ts';
import { emptyApp } from './rest/empty-app.ts';
import { healthRoutes } from './rest/health.ts';
import { sendProblem } from './rest/problems.ts';
import { sessionFileRoutes } from './rest/session-files.ts';
import { requireCaller, signInRoutes } from './rest/sign-in.ts';
import type { Services } from './services.ts';
import type { WebSettings } from './settings.ts';

/** The same content security policy that a hub gives that client. */
const POLICY = [
  "default-src 'self'",
  "script-src 'self' 'unsafe-inline'",
  "style-src 'self' 'unsafe-inline' https://fonts.googleapis.com",
  "font-src 'self' https://fonts.gstatic.com",
  "img-src 'self' data: blob: https:",
  "base-uri 'self'",
  "form-action 'self'",
  "frame-ancestors 'self'",
].join('; ');

/** The client moves a pane into this page. The app shell would start a second client there. */
const POPOUT = '<!doctype html><meta charset="utf-8"><title>Evener</title><body></body>';
const HTML = 'text/html; charset=utf-8';
const NOT_A_PAGE = /^(v1|api|rpc|metrics|openapi\.json)(\/|$)/;

function errorHandler(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  if (!hasCode(error, 'unauthenticated')) return sendProblem(error, request, reply);
  const next = 'Open /auth/TOKEN at this address; `drover token create` makes a token.';
  sendProblem(new DroverError(error.code, error.message, next), request, reply);
}

/** Read for each request, so that a new build needs no restart. The client takes 503 for "not built". */
function readShell(root: string): Promise<Buffer> {
  return readFile(join(root, 'index.html')).catch(() => {
    const next = "Put a build of Evener's web client there.";
    throw new DroverError('store_unavailable', 'DROVER_WEB_DIR has no readable index.html.', next);
  });
}

async function pageRoutes(app: Api, services: Services, root: string): Promise<void> {
  const onRequest = requireCaller(services);
  await app.register(fastifyStatic, {
    root,
    serve: false,
    cacheControl: false,
    dotfiles: 'ignore',
  });
  app.setErrorHandler(errorHandler);
  app.addHook('onRequest', async (_request, reply) => {
    reply.headers({ 'content-security-policy': POLICY, 'x-content-type-options': 'nosniff' });
  });
  const rest = ({ params }: FastifyRequest): string => (params as { '*': string })['*'];
  const caching = (reply: FastifyReply, rule: string): FastifyReply =>
    reply.header('cache-control', rule);

  app.get('/webassets/*', { onRequest }, (request, reply) =>
    reply.sendFile(rest(request), join(root, 'webassets'), {
      cacheControl: true,
      immutable: true,
      maxAge: '1y',
    }),
  );
  // A phone fetches a home screen's icons without the cookie.
  app.get('/assets/:name', (request, reply) => {
    const { name } = request.params as { name: string };
    if (!/^icon[\w.-]*$/.test(name)) return reply.callNotFound();
    return caching(reply, 'no-cache').sendFile(name, join(root, 'assets'));
  });
  app.get('/manifest.webmanifest', { onRequest }, (_request, reply) =>
    caching(reply, 'no-store').sendFile('manifest.webmanifest'),
  );
  app.get('/popout.html', { onRequest }, (_request, reply) =>
    caching(reply, 'no-store').type(HTML).send(POPOUT),
  );
  app.get('/*', { onRequest }, async (request, reply) => {
    if (NOT_A_PAGE.test(rest(request))) return reply.callNotFound();
    const shell = await readShell(root);
    return caching(reply, 'no-store').type(HTML).send(shell);
  });
}

/** Not yet listening. Its sockets are handed to `main`, which serves `/rpc` for both. */
export async function buildWebApp(
  main: Api,
  services: Services,
  { dir, listen }: WebSettings,
  log: Logger,
): Promise<Api> {
  await readShell(dir).catch((error: unknown) => log.warn({ dir }, explain(error)));
  const app = emptyApp(services, log, 'The API and the console are on DROVER_LISTEN.');
  app.server.on('upgrade', (request, socket, head) =>
    main.server.emit('upgrade', request, socket, head),
  );
  // A shared cache must never store a renewed cookie with a bundle.
  app.addHook('onSend', async (_request, reply) => {
    if (String(reply.getHeader('cache-control')).startsWith('public'))
      reply.removeHeader('set-cookie');
  });
  healthRoutes(app, services, { ...services.settings, listen });
  signInRoutes(app, services);
  devicePairingRoute(app, services);
  sessionFileRoutes(app, services);
  await app.register((pages: Api) => pageRoutes(pages, services, dir));
  return app;
}
