import { randomBytes, randomUUID } from 'node:crypto';
import { type Selectable, sql } from 'kysely';
import { isManagedBy, lockOwner } from '#access/ownership';
import { narrowedSelector } from '#access/token-admin';
import { IS_KEPT_TOKEN, IS_LIVE_TOKEN } from '#access/tokens';
import { type Actor, hasScope, requireScope, requireWholeFleet, SYSTEM } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import { typesMatching } from '#api/event-types';
import { formatSelector } from '#api/labels';
import { oldestFirst, pageOf, type PageQuery } from '#api/pages';
import {
  type CreateWebhookBody,
  DEFAULT_SECRET_OVERLAP_SEC,
  type IssuedWebhook,
  type UpdateWebhookBody,
  type WebhookList,
  type WebhookView,
} from '#api/webhooks';
import { HEAD } from '#events/cursor';
import { recordEvent } from '#events/log';
import { type Db, transact, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import { fromNow, isUuid, json, NOW } from '#store/values';
import type { Webhooks } from './context.ts';
import { MAX_WEBHOOKS } from './limits.ts';

/** Keeps a non-admin token from using up the limit for everyone. */
const MAX_WEBHOOKS_PER_FAMILY = 50;

/** For a query that has `webhooks`. One ends with its owner, in the same commit. */
const IS_KEPT_WEBHOOK = sql<boolean>`exists (
  select from tokens where tokens.id = webhooks.owner_id and ${IS_KEPT_TOKEN})`;

/** Nothing is sent while its owner is suspended. */
export const IS_LIVE_WEBHOOK = sql<boolean>`exists (
  select from tokens where tokens.id = webhooks.owner_id and ${IS_LIVE_TOKEN})`;

export const IS_IN_OVERLAP = sql<boolean>`coalesce(webhooks.overlap_ends_at > ${NOW}, false)`;

export const PENDING_COUNT = sql<number>`(select count(*) from webhook_deliveries
  where webhook_id = webhooks.id and state = 'pending')`;

export type Webhook = Selectable<Database['webhooks']> & {
  live: boolean;
  overlap: boolean;
  pending: number;
};

export function secretsPurpose(id: string): string {
  return `webhook ${id}`;
}

function mintSecret(): string {
  return `whsec_${randomBytes(32).toString('base64')}`;
}

function selectWebhooks(db: Db | Tx, actor: Actor) {
  return db
    .selectFrom('webhooks')
    .selectAll()
    .select([IS_LIVE_WEBHOOK.as('live'), IS_IN_OVERLAP.as('overlap'), PENDING_COUNT.as('pending')])
    .where(IS_KEPT_WEBHOOK)
    .where(isManagedBy(actor, 'webhooks.owner_id'));
}

function viewWebhook(webhook: Webhook): WebhookView {
  const { id, url, description, types, paused, pending, overlap, overlap_ends_at } = webhook;
  return {
    id,
    url,
    description,
    types,
    selector: formatSelector(webhook.selector),
    paused,
    suspended: webhook.live ? undefined : true,
    ownerId: webhook.owner_id,
    pending,
    createdAt: timestamp(webhook.created_at),
    overlapEndsAt: overlap && overlap_ends_at ? timestamp(overlap_ends_at) : undefined,
  };
}

/** For the event log. A path or a query may hold the receiver's secret, so it stays out. */
export function audited({ id, url }: Pick<Webhook, 'id' | 'url'>): { id: string; origin: string } {
  return { id, origin: new URL(url).origin };
}

/** A webhook reads the event log and makes Drover send requests, so it needs more than the `read` scope. */
export function requireWebhookRights(actor: Actor): void {
  requireScope(actor, 'hosts:operate');
  requireScope(actor, 'read');
}

/** In a transaction, it also locks the webhook. */
export async function requireWebhook(db: Db | Tx, actor: Actor, id: string): Promise<Webhook> {
  const query = selectWebhooks(db, actor)
    .where('id', '=', id)
    .$if(db.isTransaction, (found) => found.forNoKeyUpdate());
  const webhook = isUuid(id) && (await query.executeTakeFirst());
  if (webhook) return webhook;
  throw new DroverError('not_found', 'There is no such webhook.', 'See `drover webhook list`.');
}

function checkTypes(given: readonly string[]): string[] {
  const types = [...new Set(given.map((type) => type.trim()))];
  for (const type of types) typesMatching(type);
  return types;
}

export async function getWebhook(db: Db, actor: Actor, id: string): Promise<WebhookView> {
  requireScope(actor, 'read');
  return viewWebhook(await requireWebhook(db, actor, id));
}

/** Oldest first. */
export async function listWebhooks(db: Db, actor: Actor, query: PageQuery): Promise<WebhookList> {
  requireScope(actor, 'read');
  const rows = await selectWebhooks(db, actor).execute();
  const { items, nextCursor } = pageOf(rows, oldestFirst, query);
  return { webhooks: items.map(viewWebhook), nextCursor };
}

/** Deletes the webhooks whose owners have ended, and with them their secrets. */
export async function dropEndedWebhooks(tx: Tx): Promise<void> {
  const ended = await tx
    .deleteFrom('webhooks')
    .where(sql<boolean>`not ${IS_KEPT_WEBHOOK}`)
    .returning(['id', 'url', 'owner_id'])
    .execute();
  for (const webhook of ended) {
    const data = { ...audited(webhook), endedWithToken: webhook.owner_id };
    await recordEvent(tx, SYSTEM, { type: 'webhook.removed', data });
  }
}

async function makeRoom(tx: Tx, actor: Actor): Promise<void> {
  await dropEndedWebhooks(tx);
  const isOfFamily = sql`coalesce(rate_key, tokens.id) = ${actor.token?.rateKey ?? null}`;
  const { all, family } = await tx
    .selectFrom('webhooks')
    .innerJoin('tokens', 'tokens.id', 'webhooks.owner_id')
    .select(sql<number>`count(*)`.as('all'))
    .select(sql<number>`count(*) filter (where ${isOfFamily})`.as('family'))
    .executeTakeFirstOrThrow();
  const full = (holder: string, limit: number): DroverError =>
    new DroverError('conflict', `${holder} holds ${limit} webhooks.`, 'Remove one.');
  if (all >= MAX_WEBHOOKS) throw full('Drover', MAX_WEBHOOKS);
  if (family >= MAX_WEBHOOKS_PER_FAMILY && !hasScope(actor, 'admin')) {
    throw full("This token's family", MAX_WEBHOOKS_PER_FAMILY);
  }
}

/** A second call with the same `id` finds the first one's webhook, and has no secret to show. */
export async function createWebhook(
  { db, sealer, guard }: Webhooks,
  actor: Actor,
  request: CreateWebhookBody,
  id: string = randomUUID(),
): Promise<IssuedWebhook> {
  requireWebhookRights(actor);
  const types = checkTypes(request.types ?? ['*']);
  const selector = narrowedSelector(actor, request.selector);
  const [url, secret] = [await guard.check(request.url), mintSecret()];
  return transact(db, async (tx) => {
    const owner = await lockOwner(tx, actor);
    const [earlier] = await selectWebhooks(tx, actor).where('id', '=', id).execute();
    if (earlier) return viewWebhook(earlier);
    await makeRoom(tx, actor);
    await tx
      .insertInto('webhooks')
      .values({
        id,
        url,
        types,
        owner_id: owner.id,
        description: request.description ?? '',
        selector: json(selector),
        sealed_secrets: sealer.seal(secretsPurpose(id), secret),
        position: HEAD,
      })
      .execute();
    const view = viewWebhook(await requireWebhook(tx, actor, id));
    const data = { ...audited(view), types, selector: view.selector };
    await recordEvent(tx, actor, { type: 'webhook.created', data });
    return { ...view, secret };
  });
}

/** A new URL also gets the deliveries that are pending. */
export async function updateWebhook(
  { db, guard }: Webhooks,
  actor: Actor,
  id: string,
  request: UpdateWebhookBody,
): Promise<WebhookView> {
  requireWebhookRights(actor);
  const change = { ...request, types: request.types && checkTypes(request.types) };
  if (request.url !== undefined) change.url = await guard.check(request.url);
  return transact(db, async (tx) => {
    const before = await requireWebhook(tx, actor, id);
    if (Object.keys(request).length === 0) return viewWebhook(before);
    await tx.updateTable('webhooks').set(change).where('id', '=', id).execute();
    const view = viewWebhook(await requireWebhook(tx, actor, id));
    const data = { ...audited(view), types: view.types, paused: view.paused };
    await recordEvent(tx, actor, { type: 'webhook.updated', data });
    return view;
  });
}

export function rotateWebhook(
  { db, sealer }: Webhooks,
  actor: Actor,
  given: string,
  overlapSec: number = DEFAULT_SECRET_OVERLAP_SEC,
): Promise<IssuedWebhook> {
  requireWebhookRights(actor);
  const secret = mintSecret();
  return transact(db, async (tx) => {
    const { id, sealed_secrets } = await requireWebhook(tx, actor, given);
    const [old] = sealer.open(secretsPurpose(id), sealed_secrets).split(' ');
    await tx
      .updateTable('webhooks')
      .set({
        sealed_secrets: sealer.seal(secretsPurpose(id), `${secret} ${old}`),
        overlap_ends_at: fromNow(overlapSec * 1000),
      })
      .where('id', '=', id)
      .execute();
    const view = viewWebhook(await requireWebhook(tx, actor, id));
    const data = { ...audited(view), overlapEndsAt: view.overlapEndsAt };
    await recordEvent(tx, actor, { type: 'webhook.rotated', data });
    return { ...view, secret };
  });
}

/** Makes the admin its owner, so that it outlives the token that created it. It keeps its selector. */
export function takeOverWebhook(db: Db, actor: Actor, id: string): Promise<WebhookView> {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Taking over a webhook');
  return transact(db, async (tx) => {
    const { id: owner_id } = await lockOwner(tx, actor);
    const webhook = await requireWebhook(tx, actor, id);
    await tx.updateTable('webhooks').set({ owner_id }).where('id', '=', id).execute();
    const data = { ...audited(webhook), formerOwnerId: webhook.owner_id };
    await recordEvent(tx, actor, { type: 'webhook.taken_over', data });
    return viewWebhook({ ...webhook, owner_id, live: true });
  });
}

export function removeWebhook(db: Db, actor: Actor, id: string): Promise<WebhookView> {
  requireWebhookRights(actor);
  return transact(db, async (tx) => {
    const webhook = await requireWebhook(tx, actor, id);
    await tx.deleteFrom('webhooks').where('id', '=', id).execute();
    await recordEvent(tx, actor, { type: 'webhook.removed', data: audited(webhook) });
    return viewWebhook(webhook);
  });
}
