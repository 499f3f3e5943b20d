import { sql } from 'kysely';
import { SYSTEM } from '#api/actor';
import { recordEvent } from '#events/log';
import { viewEvent } from '#events/read';
import { transact } from '#store/database';
import { fromNow, json, NOW } from '#store/values';
import type { Row } from '#work/lease';
import { defineQueue, type Queue } from '#work/queue';
import { deliveryTopic, type Webhooks } from './context.ts';
import { AT_ONCE, IS_STILL_IN_SELECTOR } from './deliveries.ts';
import { MAX_WEBHOOKS } from './limits.ts';
import { type Outcome, post } from './post.ts';
import { audited, IS_IN_OVERLAP, IS_LIVE_WEBHOOK, secretsPurpose } from './registry.ts';

const FIRST_WAIT_MS = 1_000;
const LONGEST_WAIT_MS = 60 * 60_000;
const KEPT_ATTEMPTS = 10;
const GONE = 410;

/** For a query that has `webhook_deliveries` and `webhooks`. */
const IS_DUE = sql<boolean>`(state = 'pending'
  and due_at <= case when webhooks.paused then ${AT_ONCE} else now() end)`;

/** Doubles with each failure, plus up to a quarter so that retries do not come in step. */
export function retryWaitMs(earlierFailures: number, askedMs = 0): number {
  const own = FIRST_WAIT_MS * 2 ** earlierFailures * (1 + Math.random() / 4);
  return Math.min(Math.max(own, askedMs), LONGEST_WAIT_MS);
}

/** Read afresh for each attempt, so that a revoke, a relabel or an edit holds from the next one. */
function nextDue({ db }: Webhooks, { id, claims }: Row<'webhooks'>) {
  return db
    .selectFrom('webhook_deliveries as delivery')
    .innerJoin('webhooks', 'webhooks.id', 'delivery.webhook_id')
    .innerJoin('events', 'events.id', 'delivery.event_id')
    .selectAll('events')
    .select(['delivery.id as delivery_id', 'webhook_id', 'round', 'failures'])
    .select(['url', 'sealed_secrets', IS_IN_OVERLAP.as('overlap')])
    .select([IS_STILL_IN_SELECTOR.as('in_selector'), NOW.as('now')])
    .where('webhook_id', '=', id)
    .where('claims', '=', claims)
    .where(IS_LIVE_WEBHOOK)
    .where(IS_DUE)
    .orderBy('due_at')
    .orderBy('serial')
    .limit(1)
    .executeTakeFirst();
}

type Due = NonNullable<Awaited<ReturnType<typeof nextDue>>>;

async function record({ db }: Webhooks, due: Due, { waitMs, ...attempt }: Outcome): Promise<void> {
  const next = fromNow(retryWaitMs(due.failures, waitMs));
  const state = attempt.error
    ? sql`case when deadline <= ${NOW} then 'failed' else 'pending' end`
    : sql`'delivered'`;
  // A redelivery, or a success by the worker that took over the lease, overrides this attempt.
  const isCurrent = sql`(round = ${due.round} and state = 'pending')`;
  await sql`update webhook_deliveries set
      attempts = (case when jsonb_array_length(attempts) >= ${KEPT_ATTEMPTS}
        then attempts - 0 else attempts end) || ${json([attempt])}::jsonb,
      attempt_count = attempt_count + 1,
      failures = case when ${isCurrent} then failures + 1 else failures end,
      due_at = case when ${isCurrent} then least(${next}, deadline) else due_at end,
      state = case when ${isCurrent} then ${state} else state end
    where id = ${due.delivery_id}`.execute(db);
}

/** 410 is how an endpoint says that it wants no more. */
function pauseGone({ db }: Webhooks, { webhook_id: id, url }: Due): Promise<void> {
  return transact(db, async (tx) => {
    const { numUpdatedRows } = await tx
      .updateTable('webhooks')
      .set({ paused: true })
      .where((where) => where.and({ id, url, paused: false }))
      .executeTakeFirstOrThrow();
    const data = { ...audited({ id, url }), paused: true, status: GONE };
    if (numUpdatedRows > 0) await recordEvent(tx, SYSTEM, { type: 'webhook.updated', data });
  });
}

async function attempt(webhooks: Webhooks, due: Due, stopping: AbortSignal): Promise<void> {
  const { db, sealer, wakeups } = webhooks;
  const { delivery_id: id, url } = due;
  if (!due.in_selector) {
    await db.deleteFrom('webhook_deliveries').where('id', '=', id).execute();
    return;
  }
  const secrets = sealer
    .open(secretsPurpose(due.webhook_id), due.sealed_secrets)
    .split(' ', due.overlap ? 2 : 1);
  const body = JSON.stringify(viewEvent(due));
  const outcome = await post(webhooks, { id, url, body, secrets, now: due.now }, stopping);
  if (outcome.status === GONE) await pauseGone(webhooks, due);
  await record(webhooks, due, outcome);
  wakeups.publish(deliveryTopic(id));
}

/** The lease is on the webhook, so its deliveries go one at a time. */
export function webhookQueue(webhooks: Webhooks): Queue {
  return defineQueue({
    name: 'webhooks',
    concurrency: MAX_WEBHOOKS,
    table: { name: 'webhooks', key: ['id'], dueAt: 'lease_expires_at', epoch: 'claims' },
    isReady: sql`${IS_LIVE_WEBHOOK}
      and exists (select from webhook_deliveries where webhook_id = webhooks.id and ${IS_DUE})`,
    async run({ row, signal, draining }) {
      while (!draining.aborted) {
        const due = await nextDue(webhooks, row);
        if (!due) return;
        await attempt(webhooks, due, signal);
      }
    },
  });
}
