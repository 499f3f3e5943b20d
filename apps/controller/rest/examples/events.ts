import { EARLIER, type Examples, NOW, OPERATION_ID, REQUEST_ID, TOKEN_ID } from './example.ts';

const EVENT = {
  id: '1042-9f2c41d7',
  type: 'operation.finished',
  timestamp: '2026-03-02T09:15:04.211Z',
  host: 'build',
  operationId: OPERATION_ID,
  actor: 'ci',
  tokenId: TOKEN_ID,
  requestId: REQUEST_ID,
  data: { state: 'complete', ok: true, message: 'build runs 1.5.0.' },
};

export const EVENTS: Examples = {
  listEvents: {
    reply: { events: [EVENT], resumeCursor: EVENT.id },
    text: `id: ${EVENT.id}\nevent: ${EVENT.type}\ndata: ${JSON.stringify(EVENT)}\n\n`,
  },
  getTrace: {
    params: { id: '7' },
    reply: {
      timeline: [
        {
          timestamp: '2026-03-02T09:15:02.870Z',
          progress: { host: 'build', operationId: OPERATION_ID, message: 'Restarting the hub.' },
        },
        { timestamp: EVENT.timestamp, event: EVENT },
      ],
      truncated: false,
    },
  },
};

const WANTED = { url: 'https://ci.example.com/hooks/drover', types: ['operation.finished'] };
const WEBHOOK = {
  id: 'b3e1f0c4-72aa-4d19-9c5e-08f6a2d7e541',
  ...WANTED,
  description: '',
  selector: 'env=dev',
  paused: false,
  ownerId: TOKEN_ID,
  pending: 0,
  createdAt: EARLIER,
};
const DELIVERY = {
  id: '4a8d9c12-e5b7-4f03-a6c1-7d20b9e3f588',
  state: 'delivered',
  event: EVENT,
  attempts: [{ at: NOW, ms: 42, status: 204 }],
  attemptCount: 1,
  createdAt: NOW,
};
const PING = {
  ...EVENT,
  type: 'webhook.pinged',
  host: undefined,
  operationId: undefined,
  data: {},
};
const ON_WEBHOOK = { params: { id: WEBHOOK.id } };

export const WEBHOOKS: Examples = {
  createWebhook: { body: WANTED, reply: { ...WEBHOOK, secret: 'whsec_…' } },
  listWebhooks: { reply: { webhooks: [WEBHOOK] } },
  getWebhook: { ...ON_WEBHOOK, reply: WEBHOOK },
  updateWebhook: { ...ON_WEBHOOK, body: { paused: true }, reply: { ...WEBHOOK, paused: true } },
  removeWebhook: { ...ON_WEBHOOK, reply: WEBHOOK },
  rotateWebhook: {
    ...ON_WEBHOOK,
    body: { overlapSec: 600 },
    reply: { ...WEBHOOK, overlapEndsAt: '2026-03-02T09:25:04Z', secret: 'whsec_…' },
  },
  takeOverWebhook: { ...ON_WEBHOOK, reply: WEBHOOK },
  pingWebhook: { ...ON_WEBHOOK, reply: { ...DELIVERY, event: PING } },
  listDeliveries: { ...ON_WEBHOOK, reply: { deliveries: [DELIVERY] } },
  redeliver: {
    params: { id: WEBHOOK.id, deliveryId: DELIVERY.id },
    reply: { ...DELIVERY, state: 'pending', nextAttemptAt: NOW },
  },
  redeliverFailed: { ...ON_WEBHOOK, reply: { queued: 12 } },
};
