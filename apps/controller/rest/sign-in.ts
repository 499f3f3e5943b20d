import type { FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { requireScope, requireWholeFleet } from '#api/actor';
import { CLOSED } from '#api/common';
import type { Services } from '#controller/services';
import type { Api } from './api.ts';

/** Stands for this origin, whatever its name is. */
const HERE = 'http://drover.invalid';

type SignInServices = Pick<Services, 'authenticator'>;

/** Keeps a redirect on this origin. `//host`, `/\host` and `/.//host` all lead a browser to another site. */
function localPath(given: string): string {
  const url = given.startsWith('/') && URL.canParse(given, HERE) && new URL(given, HERE);
  const isLocal = url && url.origin === HERE && !url.pathname.startsWith('//');
  return isLocal ? url.pathname + url.search + url.hash : '/';
}

async function signIn(
  { authenticator }: SignInServices,
  reply: FastifyReply,
  token: string,
  next: string,
): Promise<FastifyReply> {
  reply.headers({ 'cache-control': 'no-store', 'referrer-policy': 'no-referrer' });
  reply.header('set-cookie', await authenticator.signIn(reply.request.raw, token));
  return reply.redirect(localPath(next));
}

/** An `onRequest` hook that sets `request.actor`, and checks it against the route's access rule. */
export function requireCaller(
  services: SignInServices,
): (request: FastifyRequest, reply: FastifyReply) => Promise<FastifyReply | undefined> {
  return async (request, reply) => {
    const { token } = request.query as { token?: unknown };
    if (request.method === 'GET' && typeof token === 'string') {
      const url = new URL(request.url, HERE);
      url.searchParams.delete('token');
      return signIn(services, reply, token, url.pathname + url.search);
    }
    const { scope = 'any', wholeFleet, admitsShares } = request.routeOptions.config.access ?? {};
    const { actor, cookies } = await (admitsShares
      ? services.authenticator.admitShareToo(request.raw)
      : services.authenticator.admit(request.raw));
    request.actor = { ...actor, requestId: request.id };
    if (cookies.length > 0) reply.header('set-cookie', cookies);
    if (actor.share) return undefined;

    if (scope !== 'any') requireScope(actor, scope);
    if (wholeFleet) requireWholeFleet(actor, 'This call');
    return undefined;
  };
}

export function signInRoutes(app: Api, services: SignInServices): void {
  const params = Type.Object({ token: Type.String() });
  const querystring = Type.Object({ next: Type.Optional(Type.String()) });
  app.get('/auth/:token', { schema: { params, querystring } }, (request, reply) =>
    signIn(services, reply, request.params.token, request.query.next ?? '/'),
  );

  // The console's form, which keeps the token out of the address bar and of a proxy's log.
  const body = Type.Object({ token: Type.String({ maxLength: 1024 }) }, CLOSED);
  app.post('/auth', { schema: { body } }, async (request, reply) => {
    services.authenticator.requireOwnOrigin(request.raw);
    reply.header(
      'set-cookie',
      await services.authenticator.signIn(request.raw, request.body.token),
    );
    return reply.code(204).send();
  });

  app.delete('/auth', async (request, reply) => {
    services.authenticator.requireOwnOrigin(request.raw);
    return reply
      .header('set-cookie', await services.authenticator.signOut(request.raw))
      .code(204)
      .send();
  });
}
