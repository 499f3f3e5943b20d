// Schedules and their firings as rows, for callers that have checked the actor.
import { randomUUID } from 'node:crypto';
import type { Selectable } from 'kysely';
import { type Actor, SYSTEM } from '#api/actor';
import { timestamp } from '#api/common';
import type { ErrorCode } from '#api/error';
import type { FiringState, FiringView } from '#api/schedules';
import { recordEvent } from '#events/log';
import type { Tx } from '#store/database';
import type { Database } from '#store/schema';
import { NOW, storable } from '#store/values';
import { Calendar } from './calendar.ts';
import { kindOf, presentOwner } from './rights.ts';

const FIRINGS_KEPT = 200;
const MAX_MESSAGE_CHARS = 2000;

export type Schedule = Selectable<Database['schedules']>;
export type Firing = Selectable<Database['schedule_firings']>;

export interface Outcome {
  state: Exclude<FiringState, 'running'>;
  message: string;
  errorCode?: ErrorCode;
}

export function calendarOf({
  id,
  cron,
  time_zone,
}: Pick<Schedule, 'id' | 'cron' | 'time_zone'>): Calendar | undefined {
  return cron === null ? undefined : new Calendar(cron, time_zone, id);
}

export function shortened(message: string): string {
  return storable(message.slice(0, MAX_MESSAGE_CHARS));
}

/** For the event log, whose readers are not shown a prompt, or hosts outside their selector. */
export function audited({ id, name, action }: Schedule): object {
  return { id, name: name ?? undefined, kind: kindOf(action) };
}

export function viewFiring(firing: Firing): FiringView {
  const { id, state, manual, finished_at, progress } = firing;
  return {
    id,
    scheduleId: firing.schedule_id,
    state,
    dueAt: timestamp(firing.due_at),
    manual,
    startedAt: timestamp(firing.created_at),
    finishedAt: finished_at ? timestamp(finished_at) : undefined,
    message: firing.message ?? undefined,
    errorCode: firing.error_code ?? undefined,
    session: progress.session,
    turnId: progress.turnId,
    rolloutId: progress.rolloutId,
  };
}

/** The event is recorded under the owner's name, so that an owner with a selector sees it. */
async function recordFiring(tx: Tx, schedule: Schedule, firing: Firing, by?: Actor): Promise<void> {
  const { id: firingId, state, dueAt, manual, errorCode } = viewFiring(firing);
  const actor = by ?? (await presentOwner(tx, schedule)) ?? SYSTEM;
  const verbs = { running: 'fired', missed: 'missed', skipped: 'skipped' } as const;
  await recordEvent(
    tx,
    { requestId: firingId, ...actor },
    {
      type: `schedule.${state in verbs ? verbs[state as keyof typeof verbs] : 'finished'}`,
      data: { ...audited(schedule), firingId, state, dueAt, manual, errorCode },
    },
  );
}

export function runningFiring(tx: Tx, { id }: Schedule): Promise<Firing | undefined> {
  return tx
    .selectFrom('schedule_firings')
    .selectAll()
    .where('schedule_id', '=', id)
    .where('state', '=', 'running')
    .executeTakeFirst();
}

/** Without an outcome, the firing waits for a worker to run it. Each time gets at most one firing. */
export async function addFiring(
  tx: Tx,
  schedule: Schedule,
  dueAt: Date,
  { outcome, askedBy, id = randomUUID() }: { outcome?: Outcome; askedBy?: Actor; id?: string } = {},
): Promise<void> {
  const firing = await tx
    .insertInto('schedule_firings')
    .values({
      id,
      schedule_id: schedule.id,
      due_at: dueAt,
      manual: askedBy !== undefined,
      state: outcome?.state ?? 'running',
      message: outcome?.message,
      error_code: outcome?.errorCode,
      created_at: NOW,
      finished_at: outcome && NOW,
    })
    .onConflict((conflict) => conflict.doNothing())
    .returningAll()
    .executeTakeFirst();
  if (!firing) return;
  await recordFiring(tx, schedule, firing, askedBy);
  const oldest = tx
    .selectFrom('schedule_firings')
    .select('id')
    .where('schedule_id', '=', schedule.id)
    .where('state', '<>', 'running')
    .orderBy('serial', 'desc')
    .offset(FIRINGS_KEPT);
  await tx.deleteFrom('schedule_firings').where('id', 'in', oldest).execute();
}

/** Does nothing if another worker has claimed the firing since. */
export async function finishFiring(
  tx: Tx,
  schedule: Schedule,
  { id, claims }: Firing,
  { state, message, errorCode }: Outcome,
): Promise<void> {
  const finished = await tx
    .updateTable('schedule_firings')
    .set({ state, message: shortened(message), error_code: errorCode ?? null, finished_at: NOW })
    .where((row) => row.and({ id, claims, state: 'running' }))
    .returningAll()
    .executeTakeFirst();
  if (finished) await recordFiring(tx, schedule, finished);
}

export async function pause(tx: Tx, actor: Actor, schedule: Schedule, why: string): Promise<void> {
  if (schedule.paused_because !== null || schedule.next_at === null) return;
  await tx
    .updateTable('schedules')
    .set({ paused_because: why })
    .where('id', '=', schedule.id)
    .execute();
  await recordEvent(tx, actor, { type: 'schedule.paused', data: { ...audited(schedule), why } });
}

/** Paused because the original installation may have fired them since the backup, or may still be running. */
export async function pauseRestoredSchedules(tx: Tx): Promise<number> {
  const schedules = await tx.selectFrom('schedules').selectAll().execute();
  for (const schedule of schedules) {
    await pause(tx, SYSTEM, schedule, 'Drover was restored from a backup.');
    const running = await runningFiring(tx, schedule);
    if (!running) continue;
    await finishFiring(tx, schedule, running, {
      state: 'unknown',
      errorCode: 'outcome_unknown',
      message: 'Drover was restored from a backup that was taken during this firing.',
    });
  }
  return schedules.filter(({ next_at }) => next_at !== null).length;
}
