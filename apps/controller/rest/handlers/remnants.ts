import type { REMNANT_ROUTES } from '#api/routes/remnants';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { listRemnants } from '#hosts/remnants';
import { recoverTeardown, retryTeardown } from '#hosts/teardown';

export function remnantHandlers(services: Services): Handlers<typeof REMNANT_ROUTES> {
  const { db } = services;
  return {
    'GET /v1/remnants': ({ actor, query }) => listRemnants(db, actor, query),
    'POST /v1/remnants/{id}/retry': ({ actor, params }) =>
      retryTeardown(services, actor, params.id),
    'POST /v1/remnants/{id}/recover': ({ actor, params, body }) =>
      recoverTeardown(db, actor, params.id, body),
  };
}
