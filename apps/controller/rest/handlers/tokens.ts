import {
  createToken,
  getToken,
  listTokens,
  reinstateToken,
  revokeToken,
  rotateToken,
  takeOverToken,
} from '#access/token-admin';
import { TOKENS_TOPIC } from '#access/token-rechecker';
import type { TOKEN_ROUTES } from '#api/routes/tokens';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { sessionsOfToken } from '#sessions/token-sessions';

export function tokenHandlers(services: Services): Handlers<typeof TOKEN_ROUTES> {
  const { db, wakeups } = services;
  const announce = (): void => wakeups.publish(TOKENS_TOPIC);
  return {
    'POST /v1/tokens': ({ actor, body, retryId }) => createToken(db, actor, body, retryId),
    'GET /v1/tokens': ({ actor, query }) => listTokens(db, actor, query),
    'GET /v1/tokens/{id}': ({ actor, params }) => getToken(db, actor, params.id),
    'DELETE /v1/tokens/{id}': async ({ actor, params, query }) => {
      const token = await revokeToken(db, actor, params.id).finally(announce);
      return { ...token, ...(await sessionsOfToken(services, actor, token.id, query)) };
    },
    'POST /v1/tokens/{id}/rotate': ({ actor, params, body }) =>
      rotateToken(db, actor, params.id, body.overlapSec).finally(announce),
    'POST /v1/tokens/{id}/reinstate': ({ actor, params }) => reinstateToken(db, actor, params.id),
    'POST /v1/tokens/{id}/take-over': ({ actor, params }) => takeOverToken(db, actor, params.id),
  };
}
