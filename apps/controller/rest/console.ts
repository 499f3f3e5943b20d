import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { CONSOLE_PAGES } from '#api/console-pages';
import { isVisit } from '#controller/auth/authenticator';
import type { Services } from '#controller/services';
import { requireCaller } from './sign-in.ts';

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self' data: blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** The console's files hold no data, so they need no token. */
export async function consoleRoutes(
  app: FastifyInstance,
  services: Pick<Services, 'authenticator'>,
  consoleDir: URL,
): Promise<void> {
  const root = fileURLToPath(consoleDir);
  app.addHook('onRequest', async (_request, reply) => {
    reply.headers({
      'content-security-policy': POLICY,
      'x-content-type-options': 'nosniff',
      'referrer-policy': 'same-origin',
    });
  });
  await app.register(fastifyStatic, {
    root: `${root}assets`,
    prefix: '/assets/',
    index: false,
    preCompressed: true,
    // Each name holds a hash of its content.
    immutable: true,
    maxAge: '1y',
  });

  // npm gives every packed file one date, so neither that nor a tag made of it tells versions apart.
  const uncached = { cacheControl: false, etag: false, lastModified: false };
  const page = ({ raw }: FastifyRequest, reply: FastifyReply): FastifyReply => {
    if (isVisit(raw)) reply.header('set-cookie', services.authenticator.renew(raw));
    return reply.header('cache-control', 'no-store').sendFile('index.html', root, uncached);
  };

  const admit = requireCaller(services);
  const ifTokenGiven: typeof admit = async (request, reply) =>
    'token' in (request.query as object) ? admit(request, reply) : undefined;
  // Evener's web client fetches `/` to learn whether it is signed in, and expects 401 if not.
  const unlessVisited: typeof admit = (request, reply) =>
    (isVisit(request.raw) ? ifTokenGiven : admit)(request, reply);
  app.get('/', { onRequest: unlessVisited }, page);
  for (const name of CONSOLE_PAGES) {
    app.get(`/${name}`, { onRequest: ifTokenGiven }, page);
    app.get(`/${name}/*`, { onRequest: ifTokenGiven }, page);
  }
}
