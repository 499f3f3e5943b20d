import { type Static, Type } from 'typebox';
import { CLOSED, DAY_SEC, patterned, Timestamp } from './common.ts';
import { EventView } from './events.ts';
import { LabelSet, Selector, SelectorFilter } from './label-schemas.ts';
import { NextCursor, pageFields } from './pages.ts';

export const DEFAULT_SECRET_OVERLAP_SEC = DAY_SEC;
export const DEFAULT_DELIVERY_PAGE = 50;

const WebhookId = Type.String({ examples: ['b3e1f0c4-72aa-4d19-9c5e-08f6a2d7e541'] });
const DeliveryId = Type.String({
  description: 'The webhook-id header of every attempt',
  examples: ['4a8d9c12-e5b7-4f03-a6c1-7d20b9e3f588'],
});
const Url = Type.String({ maxLength: 2048, examples: ['https://ci.example.com/hooks/drover'] });
const Types = Type.Array(Type.String({ maxLength: 80 }), {
  minItems: 1,
  maxItems: 100,
  description: 'Types of event. host.* is every type about hosts, and * is all.',
  examples: [['operation.finished', 'host.*']],
});
const Description = patterned('^\\P{C}{0,200}$', 'takes one line of up to 200 characters');

export const CreateWebhookBody = Type.Object(
  {
    url: Url,
    types: Type.Optional(Types),
    selector: Type.Optional(
      Type.Union([Selector, LabelSet], { description: "Added to the caller's own selector" }),
    ),
    description: Type.Optional(Description),
  },
  {
    ...CLOSED,
    examples: [{ url: 'https://ci.example.com/hooks/drover', types: ['operation.finished'] }],
  },
);
export type CreateWebhookBody = Static<typeof CreateWebhookBody>;

export const UpdateWebhookBody = Type.Object(
  {
    url: Type.Optional(Url),
    types: Type.Optional(Types),
    description: Type.Optional(Description),
    paused: Type.Optional(Type.Boolean({ description: 'Events wait while it is paused' })),
  },
  { ...CLOSED, examples: [{ paused: true }] },
);
export type UpdateWebhookBody = Static<typeof UpdateWebhookBody>;

export const RotateWebhookBody = Type.Object(
  {
    overlapSec: Type.Optional(
      Type.Integer({
        minimum: 0,
        maximum: 30 * DAY_SEC,
        description: `How long the old secret also signs. Default: ${DEFAULT_SECRET_OVERLAP_SEC}`,
        examples: [3600],
      }),
    ),
  },
  CLOSED,
);

const webhookFields = {
  id: WebhookId,
  url: Url,
  description: Type.String({ examples: ['Tells CI about deploys'] }),
  types: Types,
  selector: SelectorFilter,
  paused: Type.Boolean(),
  suspended: Type.Optional(
    Type.Boolean({ description: 'Events wait, because a restore has suspended its token' }),
  ),
  ownerId: Type.String({
    description: 'The token with which it ends',
    examples: ['6f1c2a7e-3b9d-4c55-8e0a-d41b7c9f2e63'],
  }),
  pending: Type.Integer({ description: 'Deliveries that wait for an attempt' }),
  createdAt: Timestamp,
  overlapEndsAt: Type.Optional(
    Type.String({ description: 'Until when the secret from before a rotation also signs' }),
  ),
};

export const WebhookView = Type.Object(webhookFields);
export type WebhookView = Static<typeof WebhookView>;

export const IssuedWebhook = Type.Object({
  ...webhookFields,
  secret: Type.Optional(
    Type.String({ description: 'Shown once: a replay lacks it', examples: ['whsec_…'] }),
  ),
});
export type IssuedWebhook = Static<typeof IssuedWebhook>;

export const WebhookQuery = Type.Object(pageFields, CLOSED);
export const WebhookList = Type.Object({
  webhooks: Type.Array(WebhookView),
  nextCursor: NextCursor,
});
export type WebhookList = Static<typeof WebhookList>;

export const WebhookParams = Type.Object({ id: WebhookId });
export const DeliveryParams = Type.Object({ id: WebhookId, deliveryId: DeliveryId });

export const Attempt = Type.Object({
  at: Timestamp,
  ms: Type.Integer({ examples: [42] }),
  status: Type.Optional(Type.Integer({ description: 'Absent without an answer', examples: [204] })),
  error: Type.Optional(Type.String({ description: 'Absent on success' })),
});
export type Attempt = Static<typeof Attempt>;

const DeliveryState = Type.Enum(['pending', 'delivered', 'failed']);

export const DeliveryView = Type.Object({
  id: DeliveryId,
  state: DeliveryState,
  event: EventView,
  attempts: Type.Array(Attempt, { description: 'The latest 10, oldest first' }),
  attemptCount: Type.Integer(),
  nextAttemptAt: Type.Optional(Timestamp),
  createdAt: Timestamp,
});
export type DeliveryView = Static<typeof DeliveryView>;

export const DeliveryQuery = Type.Object(
  {
    state: Type.Optional(DeliveryState),
    limit: Type.Optional(
      Type.Integer({ minimum: 1, maximum: 200, description: `Default: ${DEFAULT_DELIVERY_PAGE}` }),
    ),
    cursor: Type.Optional(patterned('^\\d{1,15}$', "must be the previous page's nextCursor")),
  },
  CLOSED,
);
export type DeliveryQuery = Static<typeof DeliveryQuery>;

export const DeliveryList = Type.Object({
  deliveries: Type.Array(DeliveryView, { description: 'Newest first' }),
  nextCursor: NextCursor,
});
export type DeliveryList = Static<typeof DeliveryList>;

export const Redelivered = Type.Object({ queued: Type.Integer({ examples: [12] }) });
