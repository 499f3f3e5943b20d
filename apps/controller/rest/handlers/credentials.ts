import { DroverError } from '#api/error';
import { pageOf } from '#api/pages';
import type { CREDENTIAL_ROUTES } from '#api/routes/credentials';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';

export function credentialHandlers({
  vault,
  credentials,
}: Services): Handlers<typeof CREDENTIAL_ROUTES> {
  return {
    'GET /v1/credentials': async ({ actor, query }) => {
      const { items, nextCursor } = pageOf(
        await vault.list(actor),
        ({ provider }) => provider,
        query,
      );
      return { credentials: items, nextCursor };
    },
    'PUT /v1/credentials/{provider}': ({ actor, params, body }) =>
      vault.set(actor, params.provider, body.value, body),
    'DELETE /v1/credentials/{provider}': async ({ actor, params, query }, reply) => {
      const hosts = await credentials.clear(actor, params.provider);
      if (hosts) return query.report ? { hosts } : reply.code(204).send(null);
      throw new DroverError(
        'not_found',
        'The vault has no such key.',
        'See `drover credential list`.',
      );
    },
    'POST /v1/credentials/{provider}/reinstate': ({ actor, params }) =>
      vault.reinstate(actor, params.provider),
    'POST /v1/credentials/{provider}/revoke': async ({ actor, params, body }) => ({
      hosts: await credentials.revoke(actor, params.provider, body),
    }),
    'POST /v1/credential-pushes': ({ actor, body }) => credentials.push(actor, body),
    'GET /v1/credential-status': async ({ actor, query }) => {
      const { items, nextCursor } = pageOf(
        await credentials.status(actor),
        ({ provider, host }) => `${provider} ${host}`,
        query,
      );
      return { statuses: items, nextCursor };
    },
  };
}
