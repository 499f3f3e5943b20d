import { TOKENS_TOPIC } from '#access/token-rechecker';
import type { SHARE_ROUTES } from '#api/routes/shares';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { resolveSession } from '#sessions/names';
import { createShare, getShare, listShares, reinstateShare, revokeShare } from '#sessions/shares';
import { exportHandler } from './session-export.ts';

export function shareHandlers(services: Services): Handlers<typeof SHARE_ROUTES> {
  const { db, wakeups } = services;
  return {
    'GET /v1/sessions/{ref}/export': exportHandler(services),
    'POST /v1/sessions/{ref}/shares': ({ actor, params, body, retryId, raw }) => {
      const baseUrl = services.authenticator.baseUrlFor(raw);
      return createShare(services, actor, { ...params, ...body, baseUrl, id: retryId });
    },
    'GET /v1/shares': async ({ actor, query }) => {
      const ref = query.ref && (await resolveSession(services, actor, query.ref));
      return listShares(db, actor, { ...query, ref });
    },
    'GET /v1/shares/{id}': ({ actor, params }) => getShare(db, actor, params.id),
    'POST /v1/shares/{id}/reinstate': ({ actor, params }) => reinstateShare(db, actor, params.id),
    'DELETE /v1/shares/{id}': ({ actor, params }) =>
      revokeShare(db, actor, params.id).finally(() => wakeups.publish(TOKENS_TOPIC)),
  };
}
