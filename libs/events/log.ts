import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import type { EventType } from '#api/event-types';
import type { Db, Tx } from '#store/database';
import { DAY_MS, fromNow, json } from '#store/values';

const PRUNE_BATCH = 10_000;

export interface NewEvent {
  type: EventType;
  /** Decides who sees the event. A change to several hosts is therefore recorded once for each. */
  host?: string;
  /** Must not hold a secret or name another host, because this is also the audit log. */
  data?: object;
}

/**
 * Takes the transaction that makes the change, so that neither commits without the other. The
 * commit gives the event its position: see `place_event` in the migrations. Returns the row's id.
 */
export async function recordEvent(tx: Tx, actor: Actor, event: NewEvent): Promise<number> {
  const { id } = await tx
    .insertInto('events')
    .values({
      type: event.type,
      host: event.host,
      actor: actor.name,
      token_id: actor.token?.id,
      request_id: actor.requestId,
      data: json(event.data ?? {}),
    })
    .returning('id')
    .executeTakeFirstOrThrow();
  return id;
}

/**
 * Takes events off the old end only, so that the oldest position tells which cursors have expired.
 * The newest event stays, because the next position is counted from it.
 */
export async function pruneEvents(db: Db, retentionDays: number): Promise<void> {
  await sql`
    with oldest as (select id, position, at from events order by position limit ${PRUNE_BATCH})
    delete from events where position < least(
      (select max(position) from oldest),
      (select min(position) from oldest where at >= ${fromNow(-retentionDays * DAY_MS)} or exists (
        select from webhook_deliveries where event_id = oldest.id and state = 'pending')))
  `.execute(db);
}
