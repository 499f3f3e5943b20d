import { PageQuery } from '#api/pages';
import {
  CreateScheduleBody,
  FiringList,
  FiringView,
  ScheduleList,
  ScheduleParams,
  ScheduleView,
} from '#api/schedules';
import { createSchedule } from '#automation/schedules/create';
import {
  deleteSchedule,
  listFirings,
  listSchedules,
  pauseSchedule,
  resumeSchedule,
  runSchedule,
  takeOverSchedule,
  viewSchedule,
} from '#automation/schedules/registry';
import type { Services } from '#controller/services';
import { type Api, described, REPEATABLE } from './api.ts';

/** A write needs `read` and the scope of the schedule's action, which only its rule can know. */
export function scheduleRoutes(api: Api, { fleet: { db } }: Pick<Services, 'fleet'>): void {
  const onSchedule = { params: ScheduleParams, response: { 200: ScheduleView } };

  api.get(
    '/schedules',
    {
      schema: {
        ...described('listSchedules', 'List the schedules that this token manages', 'read'),
        querystring: PageQuery,
        response: { 200: ScheduleList },
      },
    },
    ({ actor, query }) => listSchedules(db, actor, query),
  );

  api.post(
    '/schedules',
    {
      config: REPEATABLE,
      schema: {
        ...described('createSchedule', 'Schedule an action, with read and its scope', 'any'),
        body: CreateScheduleBody,
        response: { 201: ScheduleView },
      },
    },
    async ({ actor, body, retryId }, reply) =>
      reply.code(201).send(await createSchedule(db, actor, body, retryId)),
  );

  api.get(
    '/schedules/:id',
    { schema: { ...described('getSchedule', 'Show a schedule', 'read'), ...onSchedule } },
    ({ actor, params }) => viewSchedule(db, actor, params.id),
  );

  api.get(
    '/schedules/:id/firings',
    {
      schema: {
        ...described('listFirings', "List a schedule's history", 'read'),
        params: ScheduleParams,
        querystring: PageQuery,
        response: { 200: FiringList },
      },
    },
    ({ actor, params, query }) => listFirings(db, actor, params.id, query),
  );

  api.post(
    '/schedules/:id/run',
    {
      config: REPEATABLE,
      schema: {
        ...described('runSchedule', "Fire a schedule now, with read and its action's scope", 'any'),
        params: ScheduleParams,
        response: { 202: FiringView },
      },
    },
    async ({ actor, params, retryId }, reply) =>
      reply.code(202).send(await runSchedule(db, actor, params.id, retryId)),
  );

  api.post(
    '/schedules/:id/pause',
    {
      config: REPEATABLE,
      schema: {
        ...described('pauseSchedule', "Pause a schedule, with read and its action's scope", 'any'),
        ...onSchedule,
      },
    },
    ({ actor, params }) => pauseSchedule(db, actor, params.id),
  );

  api.post(
    '/schedules/:id/resume',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'resumeSchedule',
          "Resume a schedule, with read and its action's scope",
          'any',
        ),
        ...onSchedule,
      },
    },
    ({ actor, params }) => resumeSchedule(db, actor, params.id),
  );

  api.post(
    '/schedules/:id/take-over',
    {
      config: REPEATABLE,
      schema: {
        ...described('takeOverSchedule', "Become a schedule's owner", 'admin', 'whole fleet'),
        ...onSchedule,
      },
    },
    ({ actor, params }) => takeOverSchedule(db, actor, params.id),
  );

  api.delete(
    '/schedules/:id',
    {
      schema: {
        ...described(
          'deleteSchedule',
          "Delete a schedule, with read and its action's scope",
          'any',
        ),
        ...onSchedule,
      },
    },
    ({ actor, params }) => deleteSchedule(db, actor, params.id),
  );
}
