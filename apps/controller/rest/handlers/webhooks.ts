import type { WEBHOOK_ROUTES } from '#api/routes/webhooks';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { listDeliveries, ping, redeliver, redeliverFailed } from '#webhooks/deliveries';
import {
  createWebhook,
  getWebhook,
  listWebhooks,
  removeWebhook,
  rotateWebhook,
  takeOverWebhook,
  updateWebhook,
} from '#webhooks/registry';

export function webhookHandlers({ webhooks }: Services): Handlers<typeof WEBHOOK_ROUTES> {
  const { db } = webhooks;
  return {
    'POST /v1/webhooks': ({ actor, body, retryId }) =>
      createWebhook(webhooks, actor, body, retryId),
    'GET /v1/webhooks': ({ actor, query }) => listWebhooks(db, actor, query),
    'GET /v1/webhooks/{id}': ({ actor, params }) => getWebhook(db, actor, params.id),
    'PATCH /v1/webhooks/{id}': ({ actor, params, body }) =>
      updateWebhook(webhooks, actor, params.id, body),
    'DELETE /v1/webhooks/{id}': ({ actor, params }) => removeWebhook(db, actor, params.id),
    'POST /v1/webhooks/{id}/rotate': ({ actor, params, body }) =>
      rotateWebhook(webhooks, actor, params.id, body.overlapSec),
    'POST /v1/webhooks/{id}/take-over': ({ actor, params }) =>
      takeOverWebhook(db, actor, params.id),
    'POST /v1/webhooks/{id}/ping': ({ actor, params, retryId }) =>
      ping(webhooks, actor, params.id, retryId),
    'GET /v1/webhooks/{id}/deliveries': ({ actor, params, query }) =>
      listDeliveries(db, actor, params.id, query),
    'POST /v1/webhooks/{id}/deliveries/{deliveryId}/redeliver': ({ actor, params }) =>
      redeliver(webhooks, actor, params.id, params.deliveryId),
    'POST /v1/webhooks/{id}/redeliver': async ({ actor, params }) => ({
      queued: await redeliverFailed(webhooks, actor, params.id),
    }),
  };
}
