import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { type Actor, requireScope } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import {
  DEFAULT_DELIVERY_PAGE,
  type DeliveryList,
  type DeliveryQuery,
  type DeliveryView,
} from '#api/webhooks';
import { recordEvent } from '#events/log';
import { HOST_LABELS, viewEvent } from '#events/read';
import { type Db, transact, type Tx } from '#store/database';
import { DAY_MS, fromNow, isUuid, NOW } from '#store/values';
import { deliveryTopic, type Webhooks } from './context.ts';
import {
  audited,
  dropEndedWebhooks,
  requireWebhook,
  requireWebhookRights,
  type Webhook,
} from './registry.ts';

/** Beyond this, a webhook's events wait in the log. */
export const MAX_PENDING = 10_000;
const PRUNE_BATCH = 10_000;
const PING_SLACK_MS = 5_000;

/** A `due_at` for a delivery that someone is waiting for. It goes first, even while the webhook is paused. */
export const AT_ONCE = sql<Date>`'epoch'::timestamptz`;

/** For a query that has `events` and `webhooks`. A relabel may have taken the host away since. */
export const IS_STILL_IN_SELECTOR = sql<boolean>`(events.host is null
  or coalesce(${HOST_LABELS}, '{}') @> webhooks.selector)`;

export function deadlineFromNow({ policy }: Pick<Webhooks, 'policy'>): ReturnType<typeof fromNow> {
  return fromNow(policy.retryHours * 60 * 60_000);
}

function selectDeliveries(db: Db | Tx, webhookId: string) {
  return db
    .selectFrom('webhook_deliveries as delivery')
    .innerJoin('events', 'events.id', 'delivery.event_id')
    .innerJoin('webhooks', 'webhooks.id', 'delivery.webhook_id')
    .where('webhook_id', '=', webhookId)
    .where(IS_STILL_IN_SELECTOR);
}

type Selection = ReturnType<typeof selectDeliveries>;

async function read(query: Selection): Promise<{ serial: number; view: DeliveryView }[]> {
  const rows = await query
    .selectAll('events')
    .select(['delivery.id as delivery_id', 'serial', 'state', 'attempts', 'attempt_count'])
    .select(['delivery.created_at', sql<Date>`greatest(due_at, ${NOW})`.as('due_at')])
    .execute();
  return rows.map((row) => ({
    serial: row.serial,
    view: {
      id: row.delivery_id,
      state: row.state,
      event: viewEvent(row),
      attempts: row.attempts,
      attemptCount: row.attempt_count,
      nextAttemptAt: row.state === 'pending' ? timestamp(row.due_at) : undefined,
      createdAt: timestamp(row.created_at),
    },
  }));
}

async function requireDelivery(db: Db | Tx, webhookId: string, id: string): Promise<DeliveryView> {
  const query = selectDeliveries(db, webhookId).where('delivery.id', '=', id);
  const [found] = isUuid(id) ? await read(query) : [];
  if (found) return found.view;
  const next = `See \`drover webhook deliveries ${webhookId}\`.`;
  throw new DroverError('not_found', 'This webhook has no such delivery.', next);
}

export async function listDeliveries(
  db: Db,
  actor: Actor,
  webhookId: string,
  { state, cursor, limit = DEFAULT_DELIVERY_PAGE }: DeliveryQuery,
): Promise<DeliveryList> {
  requireScope(actor, 'read');
  let query = selectDeliveries(db, (await requireWebhook(db, actor, webhookId)).id);
  if (state) query = query.where('state', '=', state);
  if (cursor) query = query.where('serial', '<', Number(cursor));
  const rows = await read(query.orderBy('serial', 'desc').limit(limit + 1));
  return {
    deliveries: rows.slice(0, limit).map(({ view }) => view),
    nextCursor: rows.length > limit ? String(rows[limit - 1]?.serial) : undefined,
  };
}

/** Only speeds up the delivery. If this fails, a worker still finds the webhook at its next tick. */
function nudge({ queue }: Webhooks, { id, claims }: Webhook): void {
  queue.offer(id, claims).catch(() => {});
}

/** Sends `webhook.pinged` once. The delivery is still pending if no worker came to it in time. */
export async function ping(
  webhooks: Webhooks,
  actor: Actor,
  webhookId: string,
  id: string = randomUUID(),
): Promise<DeliveryView> {
  requireWebhookRights(actor);
  const { db, wakeups, policy } = webhooks;
  const webhook = await transact(db, async (tx) => {
    const found = await requireWebhook(tx, actor, webhookId);
    const earlier = tx.selectFrom('webhook_deliveries').select('id').where('id', '=', id);
    if (await earlier.executeTakeFirst()) return found;
    if (!found.live) {
      const next = 'Run `drover token reinstate` on that token, or `drover webhook take-over`.';
      throw new DroverError('conflict', "A restore has suspended this webhook's token.", next);
    }
    if (found.pending >= 2 * MAX_PENDING) {
      const message = `${found.pending} deliveries to this webhook are pending.`;
      throw new DroverError('conflict', message, 'Its delivery log shows how attempts end.');
    }
    const event_id = await recordEvent(tx, actor, { type: 'webhook.pinged', data: audited(found) });
    await tx
      .insertInto('webhook_deliveries')
      .values({ id, webhook_id: found.id, event_id, due_at: AT_ONCE, deadline: NOW })
      .execute();
    return found;
  });
  nudge(webhooks, webhook);
  let delivery!: DeliveryView;
  // Another attempt may be under way, and this one comes after it.
  await wakeups.until(deliveryTopic(id), 2 * policy.timeoutMs + PING_SLACK_MS, async () => {
    delivery = await requireDelivery(db, webhook.id, id);
    return delivery.state === 'pending' ? undefined : true;
  });
  return delivery;
}

function freshRound(webhooks: Webhooks) {
  const round = sql<number>`round + 1`;
  return { state: 'pending', round, failures: 0, deadline: deadlineFromNow(webhooks) } as const;
}

/** Sends it again now, with the same id and body, whatever became of it. */
export async function redeliver(
  webhooks: Webhooks,
  actor: Actor,
  webhookId: string,
  id: string,
): Promise<DeliveryView> {
  requireWebhookRights(actor);
  const { webhook, delivery } = await transact(webhooks.db, async (tx) => {
    const webhook = await requireWebhook(tx, actor, webhookId);
    await requireDelivery(tx, webhook.id, id);
    await tx
      .updateTable('webhook_deliveries')
      .set({ ...freshRound(webhooks), due_at: AT_ONCE })
      .where('id', '=', id)
      .execute();
    const data = { ...audited(webhook), deliveryId: id };
    await recordEvent(tx, actor, { type: 'webhook.redelivered', data });
    return { webhook, delivery: await requireDelivery(tx, webhook.id, id) };
  });
  nudge(webhooks, webhook);
  return delivery;
}

/** Queues the failed deliveries again, oldest first, as far as there is room. Returns how many. */
export function redeliverFailed(
  webhooks: Webhooks,
  actor: Actor,
  webhookId: string,
): Promise<number> {
  requireWebhookRights(actor);
  return transact(webhooks.db, async (tx) => {
    const webhook = await requireWebhook(tx, actor, webhookId);
    const failed = selectDeliveries(tx, webhook.id)
      .select('delivery.id')
      .where('state', '=', 'failed')
      .where('events.type', '<>', 'webhook.pinged')
      .orderBy('serial')
      .limit(Math.max(0, MAX_PENDING - webhook.pending));
    const { numUpdatedRows } = await tx
      .updateTable('webhook_deliveries')
      .set({ ...freshRound(webhooks), due_at: sql`now()` })
      .where('id', 'in', failed)
      .executeTakeFirstOrThrow();
    const data = { ...audited(webhook), count: Number(numUpdatedRows) };
    if (data.count > 0) await recordEvent(tx, actor, { type: 'webhook.redelivered', data });
    return data.count;
  });
}

export async function pruneWebhooks({ db, policy }: Webhooks): Promise<void> {
  await transact(db, dropEndedWebhooks);
  // Expires deliveries that were never attempted again, as for a paused webhook, so that their events can be pruned.
  await db
    .updateTable('webhook_deliveries')
    .set({ state: 'failed' })
    .where('state', '=', 'pending')
    .where('deadline', '<', fromNow(-DAY_MS))
    .execute();
  await sql`delete from webhook_deliveries where id in (
    select id from webhook_deliveries where state <> 'pending'
    and created_at < now() - ${policy.logDays} * interval '1 day' limit ${PRUNE_BATCH})`.execute(
    db,
  );
}
