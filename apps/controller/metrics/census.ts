// What Postgres says of the whole installation, so every replica reports the same.
import { type RawBuilder, sql } from 'kysely';
import type { Db } from '#store/database';
import { NOW } from '#store/values';

export const OUTCOMES = ['complete', 'failed', 'rolled_back', 'interrupted'] as const;

/** For each queue, since when each entry has been ready for a worker. */
const WAITING: Record<string, RawBuilder<unknown>> = {
  jobs: sql`select lease_expires_at as since from jobs
    where outcome is null and lease_expires_at <= now() and deadline > now()`,
  operations: sql`select expires_at as since from gates
    where operation_id is not null and expires_at <= now()`,
  webhooks: sql`select due_at as since from webhook_deliveries
    join webhooks on webhooks.id = webhook_id
    where state = 'pending' and due_at <= now() and not paused`,
};

export interface Backlog {
  queue: string;
  depth: number;
  ageSec: number;
}

export async function measureQueues(db: Db): Promise<Backlog[]> {
  const queues = Object.entries(WAITING).map(
    ([queue, waiting]) => sql`select ${sql.lit(queue)} as queue, count(*) as depth,
      coalesce(extract(epoch from now() - min(since)), 0)::float as "ageSec" from (${waiting}) w`,
  );
  return (await sql<Backlog>`${sql.join(queues, sql` union all `)}`.execute(db)).rows;
}

export function takeCensus(
  db: Db,
): Promise<Record<'replicas' | 'workers' | 'remnants' | 'unfinished', number>> {
  const count = (rows: RawBuilder<unknown>): RawBuilder<number> =>
    sql`(select count(*) from ${rows})`;
  return db
    .selectNoFrom([
      count(sql`replicas where expires_at > ${NOW}`).as('replicas'),
      count(sql`replicas where expires_at > ${NOW} and watches`).as('workers'),
      count(sql`remnants where cleared_at is null and opens_at <= ${NOW}`).as('remnants'),
      count(sql`gates where operation_id is not null`).as('unfinished'),
    ])
    .executeTakeFirstOrThrow();
}

export async function newestPosition(db: Db): Promise<number> {
  const { position } = await db
    .selectFrom('events')
    .select(sql<number>`coalesce(max(position), 0)`.as('position'))
    .executeTakeFirstOrThrow();
  return position;
}

/** From the event log, so that an operation counts even if its worker dies before a scrape. */
export function operationsFinishedAfter(
  db: Db,
  position: number,
): Promise<{ outcome: string; count: number; last: number }[]> {
  return db
    .selectFrom('events')
    .select([
      sql<string>`case when data ->> 'rolledBack' = 'true' then 'rolled_back'
        else data ->> 'state' end`.as('outcome'),
      sql<number>`count(*)`.as('count'),
      sql<number>`max(position)`.as('last'),
    ])
    .where('type', '=', 'operation.finished')
    .where('position', '>', position)
    .groupBy('outcome')
    .execute();
}
