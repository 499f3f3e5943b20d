// Creates a firing for each schedule that is due. It relies only on Postgres's clock and locks.
import { sql } from 'kysely';
import { SYSTEM } from '#api/actor';
import { timestamp } from '#api/common';
import { explain } from '#api/error';
import { transact, type Tx } from '#store/database';
import type { Store } from '#store/store';
import { NOW } from '#store/values';
import { type Timer, wake } from '#work/worker';
import {
  addFiring,
  calendarOf,
  type Outcome,
  pause,
  runningFiring,
  type Schedule,
} from './records.ts';
import { ownerEnded, presentOwner } from './rights.ts';

const PER_TICK = 200;
const IS_DUE = sql<boolean>`paused_because is null and next_at <= ${NOW}`;

export function tooLate({ grace_sec }: Schedule): Outcome {
  return { state: 'missed', message: `It could not begin within ${grace_sec} s of its time.` };
}

async function obstacle(tx: Tx, schedule: Schedule, lateMs: number): Promise<Outcome | undefined> {
  if (lateMs > schedule.grace_sec * 1000) return tooLate(schedule);
  const running = await runningFiring(tx, schedule);
  if (running) {
    const message = `The firing of ${timestamp(running.due_at)} was still running.`;
    return { state: 'skipped', message };
  }
  if (await presentOwner(tx, schedule)) return undefined;
  const error = ownerEnded();
  await pause(tx, SYSTEM, schedule, error.message);
  return { state: 'failed', errorCode: 'unauthenticated', message: explain(error) };
}

/** The firing and the next time commit together, so a replica's death leaves both or neither. */
async function fireOne(tx: Tx): Promise<boolean> {
  const schedule = await tx
    .selectFrom('schedules')
    .selectAll()
    .select(NOW.as('now'))
    .where(IS_DUE)
    .orderBy('next_at')
    .limit(1)
    .forNoKeyUpdate()
    .skipLocked()
    .executeTakeFirst();
  if (!schedule?.next_at) return false;
  const { next_at: first, now } = schedule;
  let due: Date, next: Date | null;
  try {
    const calendar = calendarOf(schedule);
    due = calendar?.latest(first, now) ?? first;
    next = calendar?.after(due) ?? null;
  } catch (error) {
    // For example, this Node lacks its time zone. Unless paused, it would stay first in line and block the others.
    await pause(tx, SYSTEM, schedule, `Its times cannot be worked out. ${explain(error)}`);
    return true;
  }
  if (due > first) {
    const message = `Nothing fired from this time until ${timestamp(due)}, and none of it is made up for.`;
    await addFiring(tx, schedule, first, { outcome: { state: 'missed', message } });
  }
  const outcome = await obstacle(tx, schedule, now.getTime() - due.getTime());
  await addFiring(tx, schedule, due, { outcome });
  await tx.updateTable('schedules').set({ next_at: next }).where('id', '=', schedule.id).execute();
  return true;
}

export function scheduleTimer({ db, wakeups }: Store): Timer {
  return {
    name: 'schedules',
    when: sql`exists (select from schedules where ${IS_DUE})`,
    async run() {
      for (let fired = 0; fired < PER_TICK && (await transact(db, fireOne)); fired++);
      wake(wakeups, 'firings');
    },
  };
}
