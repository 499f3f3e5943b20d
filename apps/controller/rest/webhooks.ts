import {
  CreateWebhookBody,
  DeliveryList,
  DeliveryParams,
  DeliveryQuery,
  DeliveryView,
  IssuedWebhook,
  Redelivered,
  RotateWebhookBody,
  UpdateWebhookBody,
  WebhookList,
  WebhookParams,
  WebhookQuery,
  WebhookView,
} from '#api/webhooks';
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
import { type Api, described, REPEATABLE } from './api.ts';

const WRITE = 'hosts:operate';

export function webhookRoutes(api: Api, { webhooks }: Pick<Services, 'webhooks'>): void {
  const { db } = webhooks;
  const onWebhook = { params: WebhookParams, response: { 200: WebhookView } };

  api.post(
    '/webhooks',
    {
      config: { retry: { repeatable: true, secrets: ['secret'] } },
      schema: {
        ...described('createWebhook', 'Send events to a URL; also needs read', WRITE),
        body: CreateWebhookBody,
        response: { 201: IssuedWebhook },
      },
    },
    async ({ actor, body, retryId }, reply) =>
      reply.code(201).send(await createWebhook(webhooks, actor, body, retryId)),
  );

  api.get(
    '/webhooks',
    {
      schema: {
        ...described('listWebhooks', 'List the webhooks that the caller manages', 'read'),
        querystring: WebhookQuery,
        response: { 200: WebhookList },
      },
    },
    ({ actor, query }) => listWebhooks(db, actor, query),
  );

  api.get(
    '/webhooks/:id',
    { schema: { ...described('getWebhook', 'Show a webhook', 'read'), ...onWebhook } },
    ({ actor, params }) => getWebhook(db, actor, params.id),
  );

  api.patch(
    '/webhooks/:id',
    {
      config: REPEATABLE,
      schema: {
        ...described('updateWebhook', 'Edit, pause or resume a webhook', WRITE),
        ...onWebhook,
        body: UpdateWebhookBody,
      },
    },
    ({ actor, params, body }) => updateWebhook(webhooks, actor, params.id, body),
  );

  api.delete(
    '/webhooks/:id',
    { schema: { ...described('removeWebhook', 'Remove a webhook', WRITE), ...onWebhook } },
    ({ actor, params }) => removeWebhook(db, actor, params.id),
  );

  api.post(
    '/webhooks/:id/rotate',
    {
      config: { retry: { secrets: ['secret'] } },
      schema: {
        ...described('rotateWebhook', 'Give a webhook a new secret', WRITE),
        params: WebhookParams,
        body: RotateWebhookBody,
        response: { 200: IssuedWebhook },
      },
    },
    ({ actor, params, body }) => rotateWebhook(webhooks, actor, params.id, body.overlapSec),
  );

  api.post(
    '/webhooks/:id/take-over',
    {
      config: REPEATABLE,
      schema: {
        ...described('takeOverWebhook', "Become a webhook's owner", 'admin', 'whole fleet'),
        ...onWebhook,
      },
    },
    ({ actor, params }) => takeOverWebhook(db, actor, params.id),
  );

  api.post(
    '/webhooks/:id/ping',
    {
      config: REPEATABLE,
      schema: {
        ...described('pingWebhook', 'Send a test event, and wait for how it went', WRITE),
        params: WebhookParams,
        response: { 200: DeliveryView },
      },
    },
    ({ actor, params, retryId }) => ping(webhooks, actor, params.id, retryId),
  );

  api.get(
    '/webhooks/:id/deliveries',
    {
      schema: {
        ...described('listDeliveries', "Read a webhook's delivery log", 'read'),
        params: WebhookParams,
        querystring: DeliveryQuery,
        response: { 200: DeliveryList },
      },
    },
    ({ actor, params, query }) => listDeliveries(db, actor, params.id, query),
  );

  api.post(
    '/webhooks/:id/deliveries/:deliveryId/redeliver',
    {
      config: REPEATABLE,
      schema: {
        ...described('redeliver', 'Send a delivery again', WRITE),
        params: DeliveryParams,
        response: { 202: DeliveryView },
      },
    },
    async ({ actor, params }, reply) =>
      reply.code(202).send(await redeliver(webhooks, actor, params.id, params.deliveryId)),
  );

  api.post(
    '/webhooks/:id/redeliver',
    {
      config: REPEATABLE,
      schema: {
        ...described('redeliverFailed', 'Send every failed delivery again', WRITE),
        params: WebhookParams,
        response: { 202: Redelivered },
      },
    },
    async ({ actor, params }, reply) =>
      reply.code(202).send({ queued: await redeliverFailed(webhooks, actor, params.id) }),
  );
}
