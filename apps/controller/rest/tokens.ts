import {
  createToken,
  getToken,
  listTokens,
  reinstateToken,
  revokeToken,
  rotateToken,
  takeOverToken,
} from '#access/token-admin';
import {
  CreateTokenBody,
  IssuedToken,
  RevokedToken,
  RevokeTokenQuery,
  RotateTokenBody,
  TokenList,
  TokenParams,
  TokenQuery,
  TokenView,
} from '#api/tokens';
import type { Services } from '#controller/services';
import { Topic } from '#fleet/context';
import { sessionsOfToken } from '#sessions/token-sessions';
import { type Api, described, REPEATABLE } from './api.ts';

export function tokenRoutes(api: Api, services: Services): void {
  const { db, wakeups } = services.fleet;
  const onToken = { params: TokenParams, response: { 200: TokenView } };
  const announce = (): void => wakeups.publish(Topic.tokens);

  api.post(
    '/tokens',
    {
      config: { retry: { repeatable: true, secrets: ['token'] } },
      schema: {
        ...described('createToken', "Make a token with at most the caller's rights", 'any'),
        body: CreateTokenBody,
        response: { 201: IssuedToken },
      },
    },
    async ({ actor, body, retryId }, reply) =>
      reply.code(201).send(await createToken(db, actor, body, retryId)),
  );

  api.get(
    '/tokens',
    {
      schema: {
        ...described('listTokens', 'List the tokens that the caller manages', 'any'),
        querystring: TokenQuery,
        response: { 200: TokenList },
      },
    },
    ({ actor, query }) => listTokens(db, actor, query),
  );

  api.get(
    '/tokens/:id',
    { schema: { ...described('getToken', 'Show a token', 'any'), ...onToken } },
    ({ actor, params }) => getToken(db, actor, params.id),
  );

  api.post(
    '/tokens/:id/rotate',
    {
      config: { retry: { secrets: ['token'] } },
      schema: {
        ...described('rotateToken', 'Give a token a new secret', 'any'),
        params: TokenParams,
        body: RotateTokenBody,
        response: { 200: IssuedToken },
      },
    },
    ({ actor, params, body }) =>
      rotateToken(db, actor, params.id, body.overlapSec).finally(announce),
  );

  api.post(
    '/tokens/:id/reinstate',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'reinstateToken',
          'Let a token work again after a restore',
          'admin',
          'whole fleet',
        ),
        ...onToken,
      },
    },
    ({ actor, params }) => reinstateToken(db, actor, params.id),
  );

  api.post(
    '/tokens/:id/take-over',
    {
      config: REPEATABLE,
      schema: {
        ...described('takeOverToken', "Become a token's owner", 'admin', 'whole fleet'),
        ...onToken,
      },
    },
    ({ actor, params }) => takeOverToken(db, actor, params.id),
  );

  api.delete(
    '/tokens/:id',
    {
      schema: {
        ...described('revokeToken', 'End a token and all it created', 'any'),
        params: TokenParams,
        querystring: RevokeTokenQuery,
        response: { 200: RevokedToken },
      },
    },
    async ({ actor, params, query }) => {
      const token = await revokeToken(db, actor, params.id).finally(announce);
      return { ...token, ...(await sessionsOfToken(services, actor, token.id, query)) };
    },
  );
}
