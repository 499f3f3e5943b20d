import { randomUUID } from 'node:crypto';
import { isManagedBy, lockOwner } from '#access/ownership';
import { type Actor, requireScope, requireWholeFleet } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import { oldestFirst, pageOf, type PageQuery } from '#api/pages';
import type { FiringList, FiringView, ScheduleList, ScheduleView } from '#api/schedules';
import { recordEvent } from '#events/log';
import { type Db, transact, type Tx } from '#store/database';
import { isUuid, NOW, storable } from '#store/values';
import {
  addFiring,
  audited,
  calendarOf,
  pause,
  runningFiring,
  type Schedule,
  viewFiring,
} from './records.ts';
import { kindOf, ownerEnded, presentOwner, requireRights } from './rights.ts';

type Found = Schedule & { owner: string | null; now: Date };

function selectSchedules(db: Db | Tx, actor: Actor) {
  return db
    .selectFrom('schedules')
    .selectAll()
    .select((row) => [
      row.selectFrom('tokens').select('name').whereRef('id', '=', 'schedules.owner_id').as('owner'),
      NOW.as('now'),
    ])
    .where(isManagedBy(actor, 'schedules.owner_id'));
}

/** By id or by name. In a transaction, it also locks them. */
export function findSchedules(db: Db | Tx, actor: Actor, given: string): Promise<Found[]> {
  return selectSchedules(db, actor)
    .where(isUuid(given) ? 'id' : 'name', '=', storable(given))
    .$if(db.isTransaction, (found) => found.forNoKeyUpdate())
    .execute();
}

async function requireSchedule(db: Db | Tx, actor: Actor, given: string): Promise<Found> {
  const [schedule, another] = await findSchedules(db, actor, given);
  const next = '`drover schedule list` shows the ids.';
  if (!schedule) throw new DroverError('not_found', 'There is no such schedule.', next);
  if (another) throw new DroverError('conflict', `Several schedules are named ${given}.`, next);
  return schedule;
}

async function viewAll(db: Db | Tx, schedules: Found[]): Promise<ScheduleView[]> {
  if (schedules.length === 0) return [];
  const ids = schedules.map(({ id }) => id);
  const newest = await db
    .selectFrom('schedule_firings')
    .distinctOn('schedule_id')
    .selectAll()
    .where('schedule_id', 'in', ids)
    .orderBy('schedule_id')
    .orderBy('serial', 'desc')
    .execute();
  const lastFirings = new Map(newest.map((firing) => [firing.schedule_id, viewFiring(firing)]));
  return schedules.map(({ id, action, at, next_at, paused_because, ...schedule }) => ({
    id,
    name: schedule.name ?? undefined,
    kind: kindOf(action),
    action,
    cron: schedule.cron ?? undefined,
    at: at ? timestamp(at) : undefined,
    timeZone: schedule.time_zone,
    graceSec: schedule.grace_sec,
    state: !next_at ? 'done' : paused_because === null ? 'active' : 'paused',
    pausedBecause: (next_at && paused_because) ?? undefined,
    nextAt: next_at && paused_because === null ? timestamp(next_at) : undefined,
    ownerId: schedule.owner_id ?? undefined,
    owner: schedule.owner ?? undefined,
    createdAt: timestamp(schedule.created_at),
    lastFiring: lastFirings.get(id),
  }));
}

export async function viewSchedule(db: Db | Tx, actor: Actor, id: string): Promise<ScheduleView> {
  requireScope(actor, 'read');
  const [view] = await viewAll(db, [await requireSchedule(db, actor, id)]);
  return view!;
}

export async function listSchedules(db: Db, actor: Actor, query: PageQuery): Promise<ScheduleList> {
  requireScope(actor, 'read');
  const rows = await selectSchedules(db, actor).execute();
  const { items, nextCursor } = pageOf(rows, oldestFirst, query);
  return { schedules: await viewAll(db, items), nextCursor };
}

export async function listFirings(
  db: Db,
  actor: Actor,
  given: string,
  query: PageQuery,
): Promise<FiringList> {
  requireScope(actor, 'read');
  const { id } = await requireSchedule(db, actor, given);
  const rows = await db
    .selectFrom('schedule_firings')
    .selectAll()
    .where('schedule_id', '=', id)
    .execute();
  const newestFirst = ({ serial }: { serial: number }): string =>
    String(Number.MAX_SAFE_INTEGER - serial);
  const { items, nextCursor } = pageOf(rows, newestFirst, query);
  return { firings: items.map(viewFiring), nextCursor };
}

function change<Result>(
  db: Db,
  actor: Actor,
  given: string,
  apply: (tx: Tx, schedule: Found) => Promise<Result>,
): Promise<Result> {
  requireScope(actor, 'read');
  return transact(db, async (tx) => {
    const schedule = await requireSchedule(tx, actor, given);
    requireRights(actor, schedule.action);
    return apply(tx, schedule);
  });
}

/** A firing that is running carries on. */
export function pauseSchedule(db: Db, actor: Actor, given: string): Promise<ScheduleView> {
  return change(db, actor, given, async (tx, schedule) => {
    await pause(tx, actor, schedule, `${actor.name} paused it.`);
    return viewSchedule(tx, actor, schedule.id);
  });
}

/** The times that passed during the pause do not fire. */
export function resumeSchedule(db: Db, actor: Actor, given: string): Promise<ScheduleView> {
  return change(db, actor, given, async (tx, schedule) => {
    const { id, at, now, next_at, paused_because } = schedule;
    if (paused_because === null || next_at === null) return viewSchedule(tx, actor, id);
    if (!(await presentOwner(tx, schedule))) throw ownerEnded();
    const hasPassed = at !== null && at <= now;
    const next = hasPassed ? null : (calendarOf(schedule)?.after(now) ?? at);
    await tx
      .updateTable('schedules')
      .set({ paused_because: null, next_at: next })
      .where('id', '=', id)
      .execute();
    await recordEvent(tx, actor, { type: 'schedule.resumed', data: audited(schedule) });
    const outcome = { state: 'missed', message: 'The schedule was paused at its time.' } as const;
    if (hasPassed) await addFiring(tx, schedule, at, { outcome });
    return viewSchedule(tx, actor, id);
  });
}

/** Fires it now, even if it is paused or done. A second call with the same `id` finds that firing. */
export function runSchedule(
  db: Db,
  actor: Actor,
  given: string,
  id: string = randomUUID(),
): Promise<FiringView> {
  return change(db, actor, given, async (tx, schedule) => {
    const asked = tx.selectFrom('schedule_firings').selectAll().where('id', '=', id);
    const earlier = await asked.executeTakeFirst();
    if (earlier) return viewFiring(earlier);
    if (!(await presentOwner(tx, schedule))) throw ownerEnded();
    if (await runningFiring(tx, schedule)) {
      const next = 'Wait for it; `drover schedule history` shows it.';
      throw new DroverError('conflict', 'A firing of this schedule is still running.', next);
    }
    await addFiring(tx, schedule, schedule.now, { askedBy: actor, id });
    return viewFiring(await asked.executeTakeFirstOrThrow());
  });
}

/** Its history goes with it. A turn or rollout that it has started carries on. */
export function deleteSchedule(db: Db, actor: Actor, given: string): Promise<ScheduleView> {
  return change(db, actor, given, async (tx, schedule) => {
    const view = await viewSchedule(tx, actor, schedule.id);
    await tx.deleteFrom('schedules').where('id', '=', schedule.id).execute();
    await recordEvent(tx, actor, { type: 'schedule.deleted', data: audited(schedule) });
    return view;
  });
}

/** Makes the admin its owner, so that it outlives its creator. It keeps the creator's selector. */
export function takeOverSchedule(db: Db, actor: Actor, given: string): Promise<ScheduleView> {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Taking over a schedule');
  return transact(db, async (tx) => {
    const { id: owner_id } = await lockOwner(tx, actor);
    const schedule = await requireSchedule(tx, actor, given);
    await tx.updateTable('schedules').set({ owner_id }).where('id', '=', schedule.id).execute();
    const data = { ...audited(schedule), formerOwnerId: schedule.owner_id ?? undefined };
    await recordEvent(tx, actor, { type: 'schedule.taken_over', data });
    return viewSchedule(tx, actor, schedule.id);
  });
}
