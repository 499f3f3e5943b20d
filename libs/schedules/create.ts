import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { lockOwner } from '#access/ownership';
import { narrowedSelector } from '#access/token-admin';
import { providerName } from '#access/vault';
import { type Actor, hasScope } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError, invalidRequest } from '#api/error';
import { bothGiven, fieldError } from '#api/field-errors';
import { parseSelector } from '#api/labels';
import {
  type CreateScheduleBody,
  DEFAULT_GRACE_SEC,
  type ScheduleAction,
  type ScheduleView,
} from '#api/schedules';
import { recordEvent } from '#events/log';
import { requireHost } from '#hosts/hosts';
import { chooseVersion, lockReleases } from '#releases/releases';
import { checkRolloutSpec } from '#rollouts/spec';
import { type Db, transact, type Tx } from '#store/database';
import { isUuid, json, NOW } from '#store/values';
import { ambiguityOf } from './ambiguity.ts';
import { Calendar, parseMoment } from './calendar.ts';
import { audited } from './records.ts';
import { findSchedules, viewSchedule } from './registry.ts';
import { requireRights, rolloutOf } from './rights.ts';
import { WallClock } from './wall-clock.ts';

const MAX_SCHEDULES = 1000;
/** Keeps a non-admin token from using up the limit for everyone. */
const MAX_SCHEDULES_PER_FAMILY = 200;

/** Finds the mistakes that would otherwise wait for the first firing. */
async function checkAction(db: Db, actor: Actor, action: ScheduleAction): Promise<void> {
  const { prompt, push } = action;
  const spec = rolloutOf(action);
  if (spec) checkRolloutSpec(actor, spec);
  if (prompt?.host !== undefined && prompt.selector !== undefined)
    throw bothGiven('action.prompt.host', 'action.prompt.selector');
  if (push?.hosts && push.selector !== undefined)
    throw bothGiven('action.push.hosts', 'action.push.selector');
  if (prompt?.text.trim() === '') throw invalidRequest('There is nothing to send.', 'Give a text.');
  if (prompt?.host !== undefined) await requireHost(db, actor, prompt.host);
  narrowedSelector(actor, parseSelector((prompt ?? push)?.selector ?? ''));
  for (const host of new Set(push?.hosts)) await requireHost(db, actor, host);
  for (const provider of push?.providers ?? []) providerName(provider);
}

function firstTime(
  { cron, at, inSec, timeZone = 'UTC' }: CreateScheduleBody,
  id: string,
  now: Date,
): Date {
  if ([cron, at, inSec].filter((when) => when !== undefined).length !== 1)
    throw fieldError(
      ['cron', 'at', 'inSec'],
      'A schedule takes exactly one of cron, at and inSec.',
    );
  const ambiguity = ambiguityOf(cron ?? null, timeZone);
  if (ambiguity) throw ambiguity;
  if (cron !== undefined) return new Calendar(cron, timeZone, id).after(now);
  const clock = new WallClock(timeZone);
  const first =
    at === undefined ? new Date(now.getTime() + (inSec ?? 0) * 1000) : parseMoment(at, clock);
  if (first > now) return first;
  const message = `${timestamp(first)} has passed: it is now ${timestamp(now)}.`;
  throw fieldError(
    'at',
    message,
    `Give a later time. One without an offset is read in ${timeZone}.`,
  );
}

/** Enforces the limits. Finished schedules are deleted to make room, oldest first, and stay in the event log. */
async function makeRoom(tx: Tx, actor: Actor): Promise<void> {
  const limits = [{ limit: MAX_SCHEDULES, among: sql<boolean>`true`, holder: 'Drover' }];
  if (!hasScope(actor, 'admin')) {
    const among = sql<boolean>`owner_id in (
      select id from tokens where coalesce(rate_key, id) = ${actor.token?.rateKey ?? null})`;
    limits.unshift({ limit: MAX_SCHEDULES_PER_FAMILY, among, holder: "This token's family" });
  }
  for (const { limit, among, holder } of limits) {
    const { count } = await tx
      .selectFrom('schedules')
      .select(sql<number>`count(*)`.as('count'))
      .where(among)
      .executeTakeFirstOrThrow();
    if (count < limit) continue;
    const { rows } = await sql`delete from schedules where id = (select id from schedules
      where ${among} and next_at is null and not exists (
        select from schedule_firings where schedule_id = schedules.id and state = 'running')
      order by at limit 1) returning id`.execute(tx);
    if (rows.length === 0)
      throw new DroverError('conflict', `${holder} holds ${limit} schedules.`, 'Delete one.');
  }
}

/** A second call with the same `id` finds the first one's schedule. */
export async function createSchedule(
  db: Db,
  actor: Actor,
  request: CreateScheduleBody,
  id: string = randomUUID(),
): Promise<ScheduleView> {
  const { name, cron, action, timeZone = 'UTC', graceSec = DEFAULT_GRACE_SEC } = request;
  requireRights(actor, action);
  if (name !== undefined && isUuid(name))
    throw fieldError('name', 'name must not look like an id.');
  await checkAction(db, actor, action);
  return transact(db, async (tx) => {
    const owner = await lockOwner(tx, actor);
    const [earlier] = await findSchedules(tx, actor, id);
    if (earlier) return viewSchedule(tx, actor, id);
    if (name !== undefined && (await findSchedules(tx, actor, name)).length > 0) {
      const message = `There is already a schedule named ${name}.`;
      throw new DroverError('conflict', message, 'Choose another name, or delete that one.');
    }
    const { now } = await tx.selectNoFrom(NOW.as('now')).executeTakeFirstOrThrow();
    const first = firstTime(request, id, now);
    if (action.rollout) {
      await lockReleases(tx);
      await chooseVersion(tx, action.rollout.release);
    }
    await makeRoom(tx, actor);
    const schedule = await tx
      .insertInto('schedules')
      .values({
        id,
        name,
        cron,
        owner_id: owner.id,
        selector: json(actor.selector),
        action: json(action),
        at: cron === undefined ? first : null,
        time_zone: timeZone,
        grace_sec: graceSec,
        next_at: first,
      })
      .returningAll()
      .executeTakeFirstOrThrow();
    const data = { ...audited(schedule), cron, timeZone, nextAt: timestamp(first) };
    await recordEvent(tx, actor, { type: 'schedule.created', data });
    return viewSchedule(tx, actor, id);
  });
}
