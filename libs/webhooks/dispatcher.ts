import { sql } from 'kysely';
import { HEAD } from '#events/cursor';
import { HOST_LABELS } from '#events/read';
import { type Timer, wake } from '#work/worker';
import type { Webhooks } from './context.ts';
import { deadlineFromNow, MAX_PENDING } from './deliveries.ts';
import { IS_LIVE_WEBHOOK, PENDING_COUNT } from './registry.ts';

const WEBHOOKS_PER_PASS = 100;
const EVENTS_PER_PASS = 200;
const MAX_PASSES = 50;

const IS_BEHIND = sql<boolean>`position < ${HEAD} and not paused and ${IS_LIVE_WEBHOOK}
  and ${PENDING_COUNT} < ${MAX_PENDING}`;

/**
 * Turns new events into deliveries and moves each webhook's position past them, in one statement.
 * So an event makes one delivery, whichever replica dies. False when there was nothing to do.
 */
async function fanOut(webhooks: Webhooks): Promise<boolean> {
  const { numAffectedRows } = await sql`
    with behind as (
      select id, types, selector, position as passed, least(${HEAD},
        greatest(position, (select min(position) - 1 from events)) + ${EVENTS_PER_PASS}) as upto
      from webhooks where ${IS_BEHIND}
      order by position limit ${WEBHOOKS_PER_PASS} for no key update skip locked
    ), made as (
      insert into webhook_deliveries (webhook_id, event_id, deadline)
      select behind.id, events.id, ${deadlineFromNow(webhooks)}
      from behind cross join lateral (
        select * from events where position > passed and position <= upto
        order by position limit ${EVENTS_PER_PASS}) events
      where behind.types && array['*', split_part(events.type, '.', 1) || '.*', events.type]
        and (behind.selector = '{}' or ${HOST_LABELS} @> behind.selector)
        and not (events.type like 'webhook.%' and events.data ->> 'id' = behind.id::text)
      order by events.position
    )
    update webhooks set position = upto from behind where webhooks.id = behind.id
  `.execute(webhooks.db);
  return Boolean(numAffectedRows);
}

export function fanOutTimer(webhooks: Webhooks): Timer {
  return {
    name: 'deliveries',
    when: sql`exists (select from webhooks where ${IS_BEHIND})`,
    async run() {
      for (let pass = 0; pass < MAX_PASSES && (await fanOut(webhooks)); pass++);
      wake(webhooks.wakeups, 'webhooks');
    },
  };
}
