import { SessionParams } from '#api/sessions';
import {
  CreateShareBody,
  IssuedShare,
  ShareList,
  ShareParams,
  ShareQuery,
  ShareView,
} from '#api/shares';
import type { Services } from '#controller/services';
import { resolveSession } from '#sessions/names';
import { Topic } from '#fleet/context';
import { createShare, getShare, listShares, reinstateShare, revokeShare } from '#sessions/shares';
import { type Api, described, OPEN_TO_SHARES, REPEATABLE } from './api.ts';

export function shareRoutes(api: Api, services: Services): void {
  const { db, wakeups } = services.fleet;
  const onShare = { params: ShareParams, response: { 200: ShareView } };

  api.post(
    '/sessions/:ref/shares',
    {
      config: { retry: { repeatable: true, secrets: ['url', 'secret'] } },
      schema: {
        ...described('createShare', 'Make a read-only link to a session', 'sessions:write'),
        description: 'It needs the `read` scope as well.',
        params: SessionParams,
        body: CreateShareBody,
        response: { 201: IssuedShare },
      },
    },
    async ({ actor, params, body, retryId, raw }, reply) => {
      const baseUrl = services.entrance.baseUrlFor(raw);
      const share = await createShare(services, actor, {
        ...params,
        ...body,
        baseUrl,
        id: retryId,
      });
      return reply.code(201).send(share);
    },
  );

  api.get(
    '/shares',
    {
      schema: {
        ...described('listShares', 'List the share links that the caller manages', 'read'),
        querystring: ShareQuery,
        response: { 200: ShareList },
      },
    },
    async ({ actor, query }) => {
      const ref = query.ref && (await resolveSession(services, actor, query.ref));
      return listShares(db, actor, { ...query, ref });
    },
  );

  api.get(
    '/shares/:id',
    {
      config: OPEN_TO_SHARES,
      schema: { ...described('getShare', 'Show a share link', 'read'), ...onShare },
    },
    ({ actor, params }) => getShare(db, actor, params.id),
  );

  api.post(
    '/shares/:id/reinstate',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'reinstateShare',
          'Let a link work again after a restore',
          'admin',
          'whole fleet',
        ),
        ...onShare,
      },
    },
    ({ actor, params }) => reinstateShare(db, actor, params.id),
  );

  api.delete(
    '/shares/:id',
    { schema: { ...described('revokeShare', 'End a share link', 'sessions:write'), ...onShare } },
    async ({ actor, params }) =>
      revokeShare(db, actor, params.id).finally(() => wakeups.publish(Topic.tokens)),
  );
}
